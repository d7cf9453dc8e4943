package cmdtool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

const (
	bytesPerToken = 4
	// toolShare is about the bytes that a subcommand needs, with its common options.
	toolShare = 1450
	// envelope is the bytes that a response adds around its tools.
	envelope = 250
	// minListWait is how long a list may always wait for the help of subcommands.
	minListWait = 750 * time.Millisecond
	// A list is large past largeList bytes, or past the number of tools that some clients take.
	largeList = 80_000
	manyTools = 100
)

// everyday are names that many programs give to their everyday subcommands, the likeliest first.
var everyday = strings.Fields(`status run build test install log diff list ls ps get show commit add exec logs
	describe apply inspect create update branch view check fmt push pull images remove uninstall delete search info
	init start stop`)

// chores are the subcommands that a model has no use for.
var chores = strings.Fields(`help completion completions autocomplete complete shell-completion
	generate-shell-completion gen-completions man manpage`)

// A scope is which tools a list is to have. Its value is that of [fold.CommandKey] in the request.
type scope string

const (
	listedOnly   scope = fold.ListedOnly
	withUnlisted scope = "true" // for rules to judge
)

// isPlain reports whether the request is a client's, and not that of a stage in front.
func (s scope) isPlain() bool { return s != listedOnly && s != withUnlisted }

// Tools returns the list.
func (s source) Tools(ctx context.Context, meta string) ([]mcp.Tool, error) {
	begun, wanted := time.Now(), scope(raw.Get(meta, fold.CommandKey))
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	var list []mcp.Tool
	for _, g := range s.groups {
		tools, err := g.list(ctx, begun, wanted)
		if err != nil {
			return nil, err
		}
		list = append(list, tools...)
	}
	if !wanted.isPlain() {
		return list, nil
	}
	if size := len(raw.Marshal(list)); size > largeList || len(list) > manyTools {
		diag.Printf("the list is large: %d tools in about %d tokens; lower -budget, "+
			"or put mcp-filter in front with -only GLOB to narrow it or -fold to fold it", len(list),
			size/bytesPerToken)
	}
	return list, nil
}

func (g *group) list(ctx context.Context, begun time.Time, wanted scope) ([]mcp.Tool, error) {
	if err := loadAll(ctx, g.named); err != nil {
		return nil, err
	}
	var chosen [][]*tool
	for _, named := range g.byProgram() {
		if wanted.isPlain() {
			chosen = append(chosen, g.chooseQuickly(ctx, named, begun))
		} else {
			chosen = append(chosen, g.choose(ctx, named))
		}
	}
	// The other subcommands are read last, so that they delay no request for the listed ones.
	var read []*tool
	if wanted == withUnlisted && g.policy == nil {
		var err error
		read, err = g.readAll(ctx)
		if err != nil {
			return nil, err
		}
	}
	var list []mcp.Tool
	for _, tools := range chosen {
		list = append(list, g.define(tools, g.set.budget())...)
		if wanted == withUnlisted {
			list = append(list, g.unlisted(tools, read)...)
		}
	}
	return list, nil
}

// byProgram returns the named tools that may be called, those of each program together.
func (g *group) byProgram() [][]*tool {
	var programs [][]*tool
	for _, t := range g.named {
		at := slices.IndexFunc(programs, func(tools []*tool) bool { return tools[0].command.Path == t.command.Path })
		switch {
		case !t.admitted():
		case at < 0:
			programs = append(programs, []*tool{t})
		default:
			programs[at] = append(programs[at], t)
		}
	}
	return programs
}

// budget returns the bytes that one program's tools may take.
func (s *Set) budget() int {
	const unlimited = math.MaxInt32
	return cmp.Or(min(s.Budget, unlimited/bytesPerToken)*bytesPerToken, unlimited)
}

// chooseQuickly is [group.choose] with only a brief wait for help, so that a first list comes at once.
func (g *group) chooseQuickly(ctx context.Context, named []*tool, begun time.Time) []*tool {
	wait := minListWait
	for _, t := range named {
		if t.help != nil {
			wait = max(wait, t.help.Took*5/2)
		}
	}
	ctx, cancel := context.WithDeadline(ctx, begun.Add(wait))
	defer cancel()
	return g.choose(ctx, named)
}

// choose returns the tools to list for one program: the named ones, and as many
// common subcommands as the budget has space for.
//
// It waits for their help until ctx ends. A tool whose help is later than that is
// listed with argv alone, and the reading goes on.
func (g *group) choose(ctx context.Context, named []*tool) []*tool {
	limit := g.set.budget() / toolShare
	if g.policy != nil {
		return slices.SortedStableFunc(slices.Values(named), func(a, b *tool) int {
			return slices.Compare(a.place(), b.place())
		})
	}
	if named[0].help == nil {
		return chooseSaved(named, limit)
	}
	chosen, level := slices.Clone(named), named
	for range g.reading.Depth {
		var candidates []*tool
		for _, t := range level {
			if t.loaded() {
				candidates = append(candidates, t.common(g.reading.All)...)
			}
		}
		candidates = slices.DeleteFunc(candidates, func(t *tool) bool { return t.named })
		level = commonest(candidates, limit-len(chosen))
		_ = loadAll(ctx, level) // what is late or fails is listed unread
		level = slices.DeleteFunc(level, func(t *tool) bool { return t.loaded() && t.disowned() })
		chosen = append(chosen, level...)
	}
	return chosen
}

// place returns where each word of a loaded tool stands in its parent's help.
func (t *tool) place() []int {
	parent := t.parent()
	if parent == nil {
		return nil
	}
	at := slices.Index(parent.children, t)
	if at < 0 {
		at = len(parent.children)
	}
	return append(parent.place(), at)
}

// chooseSaved leaves out saved tools past the limit, if they can be reached through a parent's argv.
func chooseSaved(saved []*tool, limit int) []*tool {
	if len(saved) <= limit {
		return saved
	}
	var reachable, rest []*tool
	for _, t := range saved {
		if parent := t.parent(); parent != nil && parent.takesArgv() && t.takesArgv() && parent.child(t.word()) == t {
			reachable = append(reachable, t)
		} else {
			rest = append(rest, t)
		}
	}
	shallow := slices.DeleteFunc(slices.Clone(reachable), func(t *tool) bool {
		return slices.Contains(reachable, t.parent())
	})
	return append(rest, commonest(shallow, limit-len(rest))...)
}

func (t *tool) takesArgv() bool { return t.named && t.Has(toolspec.Argv) }

// commonest returns at most n of the subcommands, in their own order. It prefers
// everyday names, and then what the help lists first.
func commonest(tools []*tool, n int) []*tool {
	tools = slices.DeleteFunc(tools, func(t *tool) bool { return slices.Contains(chores, t.word()) })
	rank := func(t *tool) int {
		if at := slices.Index(everyday, t.word()); at >= 0 {
			return at
		}
		return len(everyday)
	}
	best := slices.SortedStableFunc(slices.Values(tools), func(a, b *tool) int { return rank(a) - rank(b) })
	best = best[:max(0, min(n, len(best)))]
	return slices.DeleteFunc(tools, func(t *tool) bool { return !slices.Contains(best, t) })
}

// define returns the definitions of one program's tools, in budget bytes.
func (g *group) define(tools []*tool, budget int) []mcp.Tool {
	definitions, specs := make([]mcp.Tool, len(tools)), make([]*toolspec.Spec, len(tools))
	left, parents := budget-envelope, 0
	for _, t := range tools {
		if t.named && t.hasSubcommands() {
			parents++
		}
	}
	for i, t := range tools {
		specs[i] = toolspec.Unread(t.command.Words)
		if t.loaded() {
			specs[i] = t.Spec
		}
		d := mcp.Tool{Name: t.name, Description: t.describe(specs[i]), Annotations: g.annotations()}
		if t.named && t.hasSubcommands() {
			d.Description += t.others(tools, budget/16/parents)
		}
		if !t.named || t.hasSubcommands() || t.parent() != nil && t.parent().named {
			d.Meta = json.RawMessage(raw.Object(fold.CommandKey, "true"))
		}
		definitions[i] = d
		left -= len(raw.Marshal(d))
	}
	for i, schema := range toolspec.Fit(specs, left) {
		definitions[i].InputSchema = schema
	}
	return definitions
}

// unlisted returns the definitions of the subcommands that a client reaches through
// the listed tools. Only those in read have typed properties, so that a definition
// does not depend on the calls that were made before.
func (g *group) unlisted(listed, read []*tool) []mcp.Tool {
	var definitions []mcp.Tool
	seen, isRead := map[*tool]bool{}, map[*tool]bool{}
	for _, t := range read {
		isRead[t] = true
	}
	for _, t := range listed {
		seen[t] = true
	}
	for _, parent := range read {
		if parent.command.Path != listed[0].command.Path {
			continue
		}
		for _, t := range append([]*tool{parent}, parent.children...) {
			if seen[t] {
				continue
			}
			seen[t] = true
			spec := toolspec.Unread(t.command.Words)
			if isRead[t] {
				spec = t.Spec
			}
			mark := raw.Quote(strings.TrimPrefix(t.name, t.parent().name))
			definitions = append(definitions, mcp.Tool{
				Name: t.name, Description: t.describe(spec), Annotations: g.annotations(),
				InputSchema: toolspec.Fit([]*toolspec.Spec{spec}, toolShare)[0],
				Meta:        json.RawMessage(raw.Object(fold.CommandKey, mark)),
			})
		}
	}
	return definitions
}

// describe returns the tool's description. Only a named tool says where and how it runs.
func (t *tool) describe(spec *toolspec.Spec) string {
	var how string
	switch g := t.group; {
	case !g.set.runs(g):
		how = fmt.Sprintf("Checks a call of `%s`; runs nothing.", spec.Line())
	case g.box == nil:
		how = fmt.Sprintf("Cannot run `%s`: this machine has no sandbox.", spec.Line())
	case t.named && (t.parent() == nil || !t.parent().named || !t.parent().admitted()):
		how = fmt.Sprintf("Runs `%s` in %s%s.", spec.Line(), g.box.Dir(), g.rights())
	default:
		how = fmt.Sprintf("Runs `%s`.", spec.Line())
	}
	if spec.Confidence == helptext.Low {
		how += " Low confidence: its help could not be read."
	}
	if summary := cmp.Or(spec.Description, t.summary); summary != "" {
		return strings.TrimSuffix(summary, ".") + ". " + how
	}
	return how
}

// others returns a sentence of about limit bytes that names the subcommands which are not listed, or "".
func (t *tool) others(listed []*tool, limit int) string {
	children := t.children
	if t.help == nil {
		children = slices.DeleteFunc(slices.Clone(t.group.named), func(other *tool) bool { return other.parent() != t })
	}
	var words []string
	for _, child := range children {
		if slices.Contains(listed, child) || slices.Contains(chores, child.word()) {
			continue
		}
		limit -= len(child.word()) + 1
		if limit < 0 {
			words = append(words, "...")
			break
		}
		words = append(words, child.word())
	}
	if len(words) == 0 || t.group.policy != nil {
		return ""
	}
	return " Other subcommands, through argv: " + strings.Join(words, " ")
}
