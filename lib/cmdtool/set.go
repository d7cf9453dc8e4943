// Package cmdtool serves command-line programs as tools.
//
// Start with [Set], which holds the commands that the user named. Tool.go grows
// them into trees of subcommands, and list.go picks what a client is shown. In
// call.go each call passes, in order, its schema, the policy, the mapping to a
// command line, the sandbox and the audit. Route.go finds the subcommand that a
// call's argv selects.
package cmdtool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/policy"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/toolserver"
)

// Options say which commands become tools, and how they run.
type Options struct {
	Commands   []string // each a program, perhaps with subcommand words
	ConfigFile string
	SchemaFile string
	// HelpFile and ManFile, if either is set, stand in for the help of the one command.
	HelpFile, ManFile string
	Reading           helprun.Options
	Budget            int // the tokens that one program's tools may take in a list; 0 is any number
	// Beside is another server, whose tools and resources are served too. It may be nil.
	Beside *toolserver.Server

	// Sandbox has the grants of all commands. An empty Backend leaves the choice to a config.
	Sandbox    sandbox.Config
	Timeout    time.Duration // unless a config sets one
	MaxTimeout time.Duration // what a call may ask for, if that is more than Timeout
	MaxOutput  int
	MaxBinary  int // the bound on output that is not text
	Terminal   bool
	DryRun     bool
	AuditFile  string
}

// HasCommands reports whether o names any command, directly or in a file.
func (o Options) HasCommands() bool { return len(o.Commands) > 0 || o.ConfigFile+o.SchemaFile != "" }

// Files returns the files that o names, which no command may change.
func (o Options) Files() []string {
	files := []string{o.ConfigFile, o.SchemaFile, o.AuditFile}
	return slices.DeleteFunc(files, func(path string) bool { return path == "" || path == "-" })
}

// A Set is the commands that Options name.
type Set struct {
	Options
	name    string // of the server, if a config gives one
	groups  []*group
	log     *audit.Log
	outputs outputs

	// Help is read in the background, until Close ends ctx.
	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	checked    chan struct{} // closed once each policy is known to fit its program

	mu     sync.Mutex
	names  toolspec.Names
	byName map[string]*tool
}

// A group is commands that share a sandbox and a policy.
type group struct {
	set     *Set
	config  sandbox.Config
	policy  *policy.Policy // nil allows everything
	reading helprun.Options
	named   []*tool
	byWords map[string]*tool
	// discovered holds all tools, after [Set.Discover].
	discovered []*tool

	reader *helprun.Reader
	box    *sandbox.Sandbox
	boxErr error // why box is nil, once the server is made
}

// New reads the files that o names and finds the programs. It runs nothing.
func New(o Options) (*Set, error) {
	s := &Set{Options: o, checked: make(chan struct{}), names: toolspec.Names{}, byName: map[string]*tool{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	var err error
	s.log, err = audit.Open(o.AuditFile)
	if err != nil {
		return s, err
	}
	s.Sandbox.Protect = o.Files()
	if o.Beside != nil {
		for _, t := range o.Beside.Tools {
			s.names.Claim(t.Name)
		}
	}
	for _, add := range []func() error{s.addConfig, s.addSaved, s.addCommands} {
		if err := add(); err != nil {
			return s, err
		}
	}
	for _, g := range s.groups {
		g.reader = helprun.NewReader(g.config, g.reading.NoMan)
	}
	return s, nil
}

func (s *Set) addGroup(config sandbox.Config, reading helprun.Options) *group {
	g := &group{set: s, config: config, reading: reading, byWords: map[string]*tool{}}
	s.groups = append(s.groups, g)
	return g
}

func (s *Set) addCommands() error {
	if len(s.Commands) == 0 && len(s.groups) > 0 {
		return nil
	}
	g := s.addGroup(s.Sandbox, s.Reading)
	if s.HelpFile != "" || s.ManFile != "" {
		words := helprun.Split(s.Commands[0])
		c := helprun.Command{Words: words, Path: words[0]}
		help, err := helprun.FromFiles(c, s.HelpFile, s.ManFile)
		if err == nil {
			t := g.add(c, 0)
			t.once.Do(func() { t.finish(help, nil) })
		}
		return err
	}
	for _, command := range s.Commands {
		c, err := g.resolve(helprun.Split(command))
		if err != nil {
			return err
		}
		g.add(c, s.Reading.Depth)
	}
	return nil
}

// add serves a command that the user named.
func (g *group) add(c helprun.Command, depth int) *tool {
	t := g.toolFor(c)
	if !t.named {
		t.named, t.depth = true, depth
		g.named = append(g.named, t)
		g.set.serve(t, toolspec.Name(c.Words))
	}
	return t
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
	if s.ConfigFile == "" {
		return nil
	}
	config, err := policy.Load(s.ConfigFile)
	if err != nil {
		return err
	}
	s.name = config.ServerName
	for _, cli := range config.CLIs {
		g := s.addGroup(cli.Policy.Confine(s.Sandbox), cli.Reading(s.Reading))
		g.policy = &cli.Policy
		program, err := g.resolve(helprun.Split(cli.Name))
		if err != nil {
			return fmt.Errorf("%s: %w", s.ConfigFile, err)
		}
		tails, err := cli.Policy.Commands(program.Words)
		if err != nil {
			return fmt.Errorf("%s: %w", s.ConfigFile, err)
		}
		if len(tails) == 0 {
			diag.Printf("%s has no allowed_commands, so none of its tools is listed", cli.Name)
		}
		g.add(program, g.reading.Depth)
		// An allowed command is served even if its parent's help leaves it out.
		for _, tail := range tails {
			c, err := g.resolve(slices.Concat(program.Words, tail))
			if err != nil {
				return err
			}
			g.add(c, 0)
		}
	}
	return nil
}

func (s *Set) addSaved() error {
	if s.SchemaFile == "" {
		return nil
	}
	text, err := textfile.ReadJSON(s.SchemaFile)
	if err != nil {
		return err
	}
	specs, err := toolspec.Load(text)
	if err != nil {
		return fmt.Errorf("%s: %w", s.SchemaFile, err)
	}
	g := s.addGroup(s.Sandbox, s.Reading)
	for _, spec := range specs {
		c, err := g.resolve(spec.Command)
		if err != nil {
			return fmt.Errorf("%s: %w", s.SchemaFile, err)
		}
		t := g.toolFor(c)
		if t.named { // a second tool for one command, perhaps with other limits
			t = &tool{group: g, command: c, above: t.above, done: make(chan struct{})}
		}
		t.named, t.Spec = true, spec
		t.once.Do(func() { close(t.done) })
		g.named = append(g.named, t)
		s.serve(t, spec.Name)
	}
	return nil
}

// start reads the help of the named commands, and checks that each policy fits its program.
func (s *Set) start(ctx context.Context) error {
	for _, g := range s.groups {
		for _, t := range g.named {
			t.begin()
		}
	}
	for _, g := range s.groups {
		if err := g.checkPolicy(ctx); err != nil {
			return fmt.Errorf("%s: %w", s.ConfigFile, err)
		}
	}
	close(s.checked)
	for _, g := range s.groups {
		if err := loadAll(ctx, g.named); err != nil {
			return err
		}
		for _, t := range g.named {
			if t.Confidence == helptext.Low && t.help != nil && g.policy == nil {
				diag.Printf("found no help for %s, so its tool takes a plain list of words. %s",
					t.Line(), cmp.Or(t.help.Complaint, "-debug shows what was tried"))
			}
		}
	}
	return nil
}

func (g *group) checkPolicy(ctx context.Context) error {
	if g.policy == nil {
		return nil
	}
	if err := loadAll(ctx, g.named); err != nil {
		return err
	}
	g.policy.Warn(specsOf(g.named))
	if g.policy.CheckRules(specsOf(g.named)) == nil {
		return nil
	}
	// A rule may be about a subcommand that is not allowed just now.
	all, err := g.readAll(ctx)
	return cmp.Or(err, g.policy.CheckRules(specsOf(all)))
}

// readAll reads the named commands with their subcommands, down to their depths.
func (g *group) readAll(ctx context.Context) ([]*tool, error) {
	var all []*tool
	seen := map[*tool]bool{}
	for _, named := range g.named {
		tree, err := named.readTree(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range tree {
			if !seen[t] {
				seen[t] = true
				all = append(all, t)
			}
		}
	}
	return all, nil
}

// Discover reads all help, down to the depth that the options give. Where no
// sandbox can be enforced it makes tools of low confidence, and its error wraps
// [sandbox.ErrUnavailable].
func (s *Set) Discover(ctx context.Context) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	var unavailable error
	for _, g := range s.groups {
		var err error
		g.discovered, err = g.readAll(ctx)
		if err != nil {
			return err
		}
		for _, t := range g.named {
			unavailable = cmp.Or(unavailable, t.err)
		}
	}
	return unavailable
}

// tools returns those that [Set.Discover] has found.
func (s *Set) tools() []*tool {
	var tools []*tool
	for _, g := range s.groups {
		tools = append(tools, g.discovered...)
	}
	return tools
}

// listedOf returns the tools of the program at a path that [Set.Discover] has found and the policy admits.
func (g *group) listedOf(program string) []*tool {
	return slices.DeleteFunc(slices.Clone(g.discovered), func(t *tool) bool {
		return t.command.Path != program || !t.admitted()
	})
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
	s.stop()
	s.background.Wait()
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
