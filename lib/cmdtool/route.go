package cmdtool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// A route is the way from a tool that was called to the subcommand that its argv selects.
type route struct {
	target *tool
	before [][]string // the words before each subcommand's own
	rest   []string   // the words after the last of them
}

// route follows words down through the subcommands that are known by name. It
// stops at the first other word that is no option.
func (t *tool) route(ctx context.Context, words []string) (route, error) {
	r := route{target: t, rest: words}
	for {
		if err := r.target.load(ctx); err != nil {
			return r, err
		}
		at := r.target.skipOptions(r.rest)
		if at == len(r.rest) || r.target.child(r.rest[at]) == nil {
			return r, nil
		}
		r = route{r.target.child(r.rest[at]), append(r.before, r.rest[:at]), r.rest[at+1:]}
	}
}

// skipOptions returns the index of the first word that could be a subcommand, or len(words).
func (t *tool) skipOptions(words []string) int {
	if !t.hasSubcommands() {
		return len(words)
	}
	at := 0
	for at < len(words) {
		length, _ := t.OptionLength(words[at:])
		if length == 0 {
			break
		}
		at += length
	}
	return at
}

// resolution answers a stage in front, which asks what tools a call stands for.
// See [fold.CommandKey].
func (t *tool) resolution(ctx context.Context, arguments string) (mcp.ToolResult, error) {
	r := resolver{ctx: ctx}
	// A call whose argv cannot be read will be refused.
	if words, err := toolspec.WordsOf(arguments); err == nil {
		if err := r.follow(t, words); err != nil {
			return mcp.ToolResult{}, err
		}
	}
	names := slices.DeleteFunc(r.possible, func(name string) bool { return slices.Contains(r.path, name) })
	answer := fold.Resolution{Tool: t.name, Subcommands: append(names, r.path...)}
	return mcp.ToolResult{Content: []mcp.Content{mcp.Text(raw.Marshal(answer))}}, nil
}

// A resolver finds every subcommand that a command line could run. Rules must hold
// for each, so where a word is doubtful it errs towards more.
type resolver struct {
	ctx      context.Context
	path     []string // the tools on the likeliest reading, from the top down
	possible []string // those on other readings
	steps    int
	// configured reports that an option with a value has gone by. It may have made
	// any word an alias, as "git -c alias.x=push" does.
	configured bool
}

// maxSteps bounds the words that are looked up for one call.
const maxSteps = 16

// follow looks for a subcommand of t among words.
func (r *resolver) follow(t *tool, words []string) error {
	if err := t.load(r.ctx); err != nil || !t.hasSubcommands() {
		return err
	}
	mayBeValue := false // the word follows an option that is not understood
	for depth := len(r.path); len(words) > 0; {
		if length, sure := t.OptionLength(words); length > 0 {
			r.configured = r.configured || length > 1 || strings.Contains(words[0], "=")
			mayBeValue, words = !sure, words[length:]
			continue
		}
		r.steps++
		if r.steps > maxSteps {
			return fmt.Errorf("cannot tell which subcommand of %s this is; put it before the options", t.Line())
		}
		likeliest := r.path[:len(r.path):len(r.path)]
		found, err := r.word(t, words[0], words[1:], mayBeValue)
		if len(likeliest) > depth { // an earlier word has already been taken for the subcommand
			r.path, r.possible = likeliest, append(r.possible, r.path[len(likeliest):]...)
		}
		if err != nil || found && !mayBeValue {
			return err
		}
		mayBeValue, words = false, words[1:]
	}
	return nil
}

// word records what one word could select, and reports whether it is a subcommand.
func (r *resolver) word(t *tool, word string, rest []string, mayBeValue bool) (bool, error) {
	child, identified := t.child(word), ""
	if child == nil && t.help != nil {
		identified = t.group.reader.Identify(r.ctx, t.help, word)
		child = t.child(identified)
	}
	if child != nil {
		if identified != "" && r.configured {
			r.addSiblings(t, "", rest)
		}
		r.path = append(r.path, child.name)
		return true, r.follow(child, rest)
	}
	isArgument := identified == "" && (len(t.Operands) > 0 || mayBeValue && !r.configured)
	switch {
	case word == "": // it abbreviates nothing
	case isArgument, identified != "" && !r.configured:
		r.addSiblings(t, word, rest) // it may yet be an abbreviation
	default:
		r.addSiblings(t, "", rest)
	}
	if !isArgument {
		r.path = append(r.path, toolspec.Name(t.command.Sub(cmp.Or(identified, word)).Words))
	}
	return !isArgument, nil
}

// addSiblings records each subcommand of t that starts with prefix, and the
// subcommand of it that the next word would be.
func (r *resolver) addSiblings(t *tool, prefix string, rest []string) {
	next := slices.IndexFunc(rest, helptext.IsCommandName)
	for _, child := range t.children {
		if !strings.HasPrefix(child.word(), prefix) {
			continue
		}
		r.possible = append(r.possible, child.name)
		if next >= 0 {
			r.possible = append(r.possible, toolspec.Name(child.command.Sub(rest[next]).Words))
		}
	}
}
