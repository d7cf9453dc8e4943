package cmdtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"mcpipe/lib/app"
	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/era"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/stdio"
	"mcpipe/lib/toolserver"
)

const (
	// budget is the size in bytes, just under 16,000 tokens, past which one program's
	// tools lose descriptions.
	budget = 63_500
	// A list is large past largeList bytes, or past the number of tools that some clients take.
	largeList = 80_000
	manyTools = 100
)

const instructions = `Each tool runs one command, without a shell: no pipes, globs or quoting. ` +
	`An option is the property named after its long flag in snake_case, and a list repeats it. ` +
	`Where a value is optional, "" passes the bare flag. stdin is the input text, and cwd the folder to run in. ` +
	`PARENT_options lists the options that go before a subcommand, as "name" or "name=value". ` +
	`A tool's full help is the resource ` + helpURI + `TOOL.`

const helpURI = "mcpipe://help/"

// A tool is one command.
type tool struct {
	*toolspec.Spec
	command helprun.Command
	group   *group
	// These are nil if the tool was loaded.
	reading *helprun.Options
	model   *helptext.Command
}

// listed reports whether the client is told of the tool.
func (t *tool) listed() bool { return t.group.policy == nil || t.group.policy.Admit(t.Spec) == nil }

// listedOf returns the listed tools of the program at a path.
func (g *group) listedOf(program string) []*tool {
	return slices.DeleteFunc(slices.Clone(g.tools), func(t *tool) bool { return t.command.Path != program || !t.listed() })
}

// runs reports whether the group's calls run, or only give a preview.
func (s *Set) runs(g *group) bool {
	return !s.DryRun && (g.policy == nil || g.policy.ExecutionEnabled)
}

// Serve serves the tools on the standard streams. The handshake does not wait
// for their help to be read, and a failure to make them ends the conversation.
func (s *Set) Serve(c *app.Context, info mcp.Implementation) error {
	if err := s.openSandboxes(); err != nil {
		return err
	}
	info.Name = cmp.Or(s.name, info.Name)
	server := &toolserver.Server{Info: info, Instructions: instructions, Unknown: s.recordUnknown}
	ready := make(chan struct{})
	server.Ready = func(ctx context.Context) error {
		select {
		case <-ready:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	wait, ctx := errgroup.WithContext(c.Ctx)
	wait.Go(func() error {
		defer app.DelayCollection()()
		// With no sandbox the server carries on, so that the client hears why nothing runs.
		if err := s.Discover(ctx); err != nil && !errors.Is(err, sandbox.ErrUnavailable) {
			return err
		}
		s.offer(server)
		close(ready)
		return nil
	})
	wait.Go(func() error {
		return stdio.Serve(ctx, era.Stage(server.Open, era.Options{}), os.Stdin, os.Stdout, c.Limit())
	})
	return wait.Wait()
}

// offer gives the server its tools and their help.
func (s *Set) offer(server *toolserver.Server) {
	s.fit()
	size, count := 0, 0
	for _, t := range s.tools() {
		served := toolserver.Tool{Tool: mcp.Tool{Name: t.Name}, Hidden: !t.listed()}
		served.Run = func(ctx context.Context, call *toolserver.Call) (mcp.ToolResult, error) { return s.call(ctx, t, call) }
		if t.listed() {
			served.Description, served.InputSchema, served.Annotations = s.describe(t), t.Schema(), t.group.annotations()
			size, count = size+s.overhead(t)+len(served.InputSchema), count+1
			server.Resources = append(server.Resources, s.help(t)...)
		}
		server.Tools = append(server.Tools, served)
	}
	if size > largeList || count > manyTools {
		diag.Printf(`the list is large: %d tools in about %d tokens; name single subcommands ("git log"), `+
			`or put mcp-filter in front with -only GLOB to narrow it or -fold to fold it`, count, size/4)
	}
}

// openSandboxes fails on a bad grant. The lack of a sandbox fails each call instead.
func (s *Set) openSandboxes() error {
	var notes []string
	for _, g := range s.groups {
		if !s.runs(g) {
			continue
		}
		g.box, g.boxErr = sandbox.New(g.config)
		switch {
		case errors.Is(g.boxErr, sandbox.ErrUnavailable):
			notes = append(notes, fmt.Sprintf("nothing will run: %v", g.boxErr))
		case g.boxErr != nil:
			return g.boxErr
		default:
			notes = append(notes, g.box.Notes()...)
		}
	}
	for i, note := range notes {
		if !slices.Contains(notes[:i], note) {
			diag.Printf("%s", note)
		}
	}
	return nil
}

// fit holds the listed tools of each program to the budget.
func (s *Set) fit() {
	for _, g := range s.groups {
		for _, program := range g.config.Commands {
			tools, room := g.listedOf(program), budget
			for _, t := range tools {
				room -= s.overhead(t)
			}
			toolspec.Fit(specsOf(tools), room)
		}
	}
}

// overhead is about the size of a listed tool, less its schema.
func (s *Set) overhead(t *tool) int {
	const keysAndAnnotations = 130
	return len(t.Name) + len(s.describe(t)) + keysAndAnnotations
}

func (s *Set) describe(t *tool) string {
	g := t.group
	var how string
	switch {
	case !s.runs(g):
		how = fmt.Sprintf("Checks a call of `%s` and returns its argv; runs nothing.", t.Line())
	case g.box == nil:
		how = fmt.Sprintf("Cannot run `%s`: this machine has no sandbox.", t.Line())
	default:
		how = fmt.Sprintf("Runs `%s` in %s%s.", t.Line(), g.box.Dir(), g.rights())
	}
	if t.Confidence == helptext.Low {
		how += " Low confidence: its help could not be read."
	}
	if t.Description == "" {
		return how
	}
	return strings.TrimSuffix(t.Description, ".") + ". " + how
}

// rights says what the sandbox lets the group's commands do.
func (g *group) rights() string {
	var rights []string
	if g.box.Enforced().ReadOnly {
		rights = append(rights, "read-only")
	} else if g.box.Backend() != sandbox.None {
		rights = append(rights, "can write "+strings.Join(g.config.Write, ", "))
	}
	if g.box.Enforced().Offline {
		rights = append(rights, "offline")
	}
	if len(rights) == 0 {
		return ""
	}
	return " (" + strings.Join(rights, ", ") + ")"
}

// annotations promise only what the sandbox enforces. With the network, a
// command can change things elsewhere, so it is not read-only.
func (g *group) annotations() *mcp.Annotations {
	if g.box == nil {
		return &mcp.Annotations{ReadOnly: true}
	}
	enforced := g.box.Enforced()
	harmless := enforced.ReadOnly && enforced.Offline
	return &mcp.Annotations{ReadOnly: harmless, Destructive: !harmless, OpenWorld: !enforced.Offline}
}

// help returns the resource with a tool's full help, if it has one.
func (s *Set) help(t *tool) []toolserver.Resource {
	if t.reading == nil || s.HelpFile != "" || s.ManFile != "" {
		return nil
	}
	return []toolserver.Resource{{
		Resource: mcp.Resource{URI: helpURI + t.Name, Name: t.Name, Description: "The full help of " + t.Line(), MIMEType: "text/plain"},
		Read:     func(ctx context.Context) (string, error) { return t.group.reader.Text(ctx, t.command, *t.reading) },
	}}
}
