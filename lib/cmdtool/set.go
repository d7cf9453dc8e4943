// Package cmdtool serves command-line programs as tools. Each call passes, in
// order, its schema, the policy, the mapping to argv, the sandbox and the audit.
package cmdtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/policy"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/stage/audit"
)

// Options say which commands become tools, and how they run. Just one of
// Commands, ConfigFile and SchemaFile is set.
type Options struct {
	Commands   []string // each a program, perhaps with subcommand words
	ConfigFile string
	SchemaFile string
	// HelpFile and ManFile, if either is set, stand in for the help of the one command.
	HelpFile, ManFile string
	Reading           helprun.Options

	// Sandbox has the grants of all commands. An empty Backend leaves the choice to a config.
	Sandbox   sandbox.Config
	Timeout   time.Duration // unless a config sets one
	MaxOutput int
	MaxBinary int // the bound on output that is not text
	Terminal  bool
	DryRun    bool
	AuditFile string
}

// A Set is the commands that Options name.
type Set struct {
	Options
	name   string // of the server, if a config gives one
	groups []*group
	log    *audit.Log
}

// A group is commands that share a sandbox and a policy.
type group struct {
	requests []request
	config   sandbox.Config
	policy   *policy.Policy // nil allows everything
	tools    []*tool

	reader *helprun.Reader
	box    *sandbox.Sandbox
	boxErr error // why box is nil, once the server is made
}

// A request is a command that was named, and how far to read it.
type request struct {
	helprun.Command
	helprun.Options
	tree *helprun.Tree
}

// New reads the files that o names and finds the programs. It runs nothing.
func New(o Options) (*Set, error) {
	s := &Set{Options: o}
	var err error
	if s.log, err = audit.Open(o.AuditFile); err != nil {
		return s, err
	}
	s.Sandbox.Protect = slices.DeleteFunc([]string{o.ConfigFile, o.SchemaFile, o.AuditFile}, func(path string) bool { return path == "" })
	switch {
	case o.ConfigFile != "":
		return s, s.addConfig()
	case o.SchemaFile != "":
		return s, s.addSaved()
	case o.HelpFile != "" || o.ManFile != "":
		tree, err := helprun.FromFiles(helprun.Split(o.Commands[0]), o.HelpFile, o.ManFile)
		if err != nil {
			return s, err
		}
		s.addGroup(s.Sandbox).requests = []request{{Command: tree.Command, tree: tree}}
		return s, nil
	}
	g := s.addGroup(s.Sandbox)
	for _, command := range o.Commands {
		if err := g.add(helprun.Split(command), o.Reading); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *Set) addGroup(config sandbox.Config) *group {
	g := &group{config: config}
	s.groups = append(s.groups, g)
	return g
}

func (g *group) add(words []string, o helprun.Options) error {
	c, err := g.resolve(words)
	if err == nil {
		g.requests = append(g.requests, request{Command: c, Options: o})
	}
	return err
}

// resolve finds a command, and lets the sandbox read it.
func (g *group) resolve(words []string) (helprun.Command, error) {
	c, err := helprun.Resolve(words)
	if err != nil {
		return c, err
	}
	if !slices.Contains(g.config.Commands, c.Path) {
		g.config.Commands = append(slices.Clip(g.config.Commands), c.Path)
	}
	g.config.Read = slices.Concat(g.config.Read, c.Files()[1:])
	return c, nil
}

func (s *Set) addConfig() error {
	config, err := policy.Load(s.ConfigFile)
	if err != nil {
		return err
	}
	s.name = config.ServerName
	for _, cli := range config.CLIs {
		g := s.addGroup(cli.Policy.Confine(s.Sandbox))
		g.policy = &cli.Policy
		program, reading := helprun.Split(cli.Name), cli.Reading(s.Reading)
		if err := g.add(program, reading); err != nil {
			return fmt.Errorf("%s: %w", s.ConfigFile, err)
		}
		tails, err := cli.Policy.Commands(program)
		if err != nil {
			return fmt.Errorf("%s: %w", s.ConfigFile, err)
		}
		if len(tails) == 0 {
			diag.Printf("%s has no allowed_commands, so none of its tools is listed", cli.Name)
		}
		// An allowed command is served even if its parent's help leaves it out.
		reading.Depth = 0
		for _, tail := range tails {
			if err := g.add(slices.Concat(program, tail), reading); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) addSaved() error {
	text, err := textfile.ReadJSON(s.SchemaFile)
	if err != nil {
		return err
	}
	specs, err := toolspec.Load(text)
	if err != nil {
		return fmt.Errorf("%s: %w", s.SchemaFile, err)
	}
	g := s.addGroup(s.Sandbox)
	for _, spec := range specs {
		c, err := g.resolve(spec.Command)
		if err != nil {
			return fmt.Errorf("%s: %w", s.SchemaFile, err)
		}
		g.tools = append(g.tools, &tool{Spec: spec, command: c, group: g})
	}
	return nil
}

// Discover reads the commands' help and makes their tools. Where no sandbox can
// be enforced it makes tools of low confidence, and its error wraps
// [sandbox.ErrUnavailable].
func (s *Set) Discover(ctx context.Context) error {
	var wait errgroup.Group
	for _, g := range s.groups {
		g.reader = helprun.NewReader(g.config)
		for i := range g.requests {
			wait.Go(func() error { return g.requests[i].read(ctx, g.reader) })
		}
	}
	err := wait.Wait()
	if err != nil && !errors.Is(err, sandbox.ErrUnavailable) {
		return err
	}
	var listed, hidden []*toolspec.Spec
	for _, g := range s.groups {
		if err := g.makeTools(); err != nil {
			return fmt.Errorf("%s: %w", s.ConfigFile, err)
		}
	}
	for _, t := range s.tools() {
		if t.listed() {
			listed = append(listed, t.Spec)
		} else {
			hidden = append(hidden, t.Spec)
		}
	}
	toolspec.Distinguish(append(listed, hidden...))
	return err
}

func (r *request) read(ctx context.Context, reader *helprun.Reader) (err error) {
	if r.tree == nil {
		r.tree, err = reader.Read(ctx, r.Command, r.Options)
	}
	if err != nil {
		r.tree = helprun.Unread(r.Command)
	}
	return err
}

func (g *group) makeTools() error {
	made := map[string]bool{}
	for _, r := range g.requests {
		if r.tree.Model().Confidence == helptext.Low && g.policy == nil {
			diag.Printf("found no help for %s, so its tool takes a plain list of words. %s",
				toolspec.Quote(r.Words), cmp.Or(r.tree.Complaint, "-debug shows what was tried"))
		}
		for tree := range r.tree.All() {
			spec := toolspec.New(tree.Words, tree.Models)
			if made[spec.Line()] {
				continue
			}
			made[spec.Line()] = true
			// Neither a policy nor a filter could tell one command from another if an operand chose.
			if g.policy != nil || len(tree.Children) > 0 {
				spec.Confine(tree.Model().Commands, g.policy != nil)
			}
			g.tools = append(g.tools, &tool{Spec: spec, command: tree.Command, group: g, reading: &r.Options, model: tree.Model()})
		}
	}
	if g.policy != nil {
		return g.policy.Narrow(specsOf(g.tools))
	}
	return nil
}

func (s *Set) tools() []*tool {
	var tools []*tool
	for _, g := range s.groups {
		tools = append(tools, g.tools...)
	}
	return tools
}

func specsOf(tools []*tool) []*toolspec.Spec {
	specs := make([]*toolspec.Spec, len(tools))
	for i, t := range tools {
		specs[i] = t.Spec
	}
	return specs
}

// Close removes the sandboxes' private folders, and closes the audit.
func (s *Set) Close() {
	s.log.Close()
	for _, g := range s.groups {
		if g.reader != nil {
			g.reader.Close()
		}
		if g.box != nil {
			g.box.Close()
		}
	}
}
