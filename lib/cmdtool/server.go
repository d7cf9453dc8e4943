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
	"mcpipe/lib/era"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/stdio"
	"mcpipe/lib/toolserver"
)

const instructions = `Each tool runs one command, without a shell: no pipes, globs or quoting. ` +
	`Give options and operands as properties, in order, or give all the words in argv. ` +
	`An option is the property named after its long flag in snake_case, listed or not, and a list repeats it. ` +
	`Leave out the properties that you do not use. stdin is the input text, and cwd the folder to run in. ` +
	`Any subcommand runs through its parent's argv. ` +
	`full_help lists all options of the tool, or of the subcommand in argv; further words there narrow the list.`

const helpURI = "mcpipe://help/"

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
	server := &toolserver.Server{Info: info, Instructions: instructions, Source: source{s}}
	if s.Beside != nil {
		server.Tools, server.Resources = s.Beside.Tools, s.Beside.Resources
		server.Instructions = s.Beside.Instructions + " Of the other tools: " + instructions
	}
	wait, ctx := errgroup.WithContext(c.Ctx)
	wait.Go(func() error {
		defer app.DelayCollection()()
		return s.start(ctx)
	})
	wait.Go(func() error {
		return stdio.Serve(ctx, era.Stage(server.Open, era.Options{}), os.Stdin, os.Stdout, c.Limit())
	})
	return wait.Wait()
}

// source is the Set as a [toolserver.Source].
type source struct{ *Set }

// ready waits until no policy can prove to be wrong.
func (s source) ready(ctx context.Context) error {
	select {
	case <-s.checked:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Resources returns the full help of each named command. That of any other tool can be read too.
func (s source) Resources(ctx context.Context) ([]mcp.Resource, error) {
	var resources []mcp.Resource
	for _, g := range s.groups {
		if err := loadAll(ctx, g.named); err != nil {
			return nil, err
		}
		for _, t := range g.named {
			if s.hasHelp(t) {
				resources = append(resources, mcp.Resource{
					URI: helpURI + t.name, Name: t.name, Description: "The full help of " + t.Line(),
					MIMEType: "text/plain",
				})
			}
		}
	}
	return resources, nil
}

func (s source) hasHelp(t *tool) bool {
	return t.help != nil && t.admitted() && s.HelpFile == "" && s.ManFile == ""
}

// Read returns a tool's full help, or an output that was kept.
func (s source) Read(ctx context.Context, uri string) (mcp.Contents, error) {
	name, isHelp := strings.CutPrefix(uri, helpURI)
	if !isHelp {
		return s.outputs.read(uri)
	}
	t, err := s.find(ctx, name)
	if err == nil {
		err = t.load(ctx)
	}
	if err == nil && !s.hasHelp(t) {
		err = toolserver.ErrNotFound
	}
	if err != nil {
		return mcp.Contents{}, err
	}
	text, err := t.group.reader.Text(ctx, t.help.Command)
	return mcp.Contents{URI: uri, MIMEType: "text/plain", Text: &text}, err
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
