package cmdtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/sandbox/run"
)

// A checkup is a report in the making.
type checkup struct {
	out    io.Writer
	faults int
}

// The grades of a finding. Only a fault keeps tools from working.
const (
	good    = "ok"
	warning = "note"
	fault   = "FAULT"
)

func (c *checkup) add(grade, subject, format string, args ...any) {
	if grade == fault {
		c.faults++
	}
	fmt.Fprintf(c.out, "%s\t%s\t%s\n", grade, subject, fmt.Sprintf(format, args...))
}

// Doctor reports what this machine can enforce, and how the commands of o and a workspace
// fare, with the fix for each fault. The workspace may be empty. It returns whether there is no fault.
func Doctor(ctx context.Context, out io.Writer, o Options, workspace string) bool {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	c := &checkup{out: w}
	for _, check := range sandbox.Doctor() {
		grade := warning
		if check.OK {
			grade = good
		}
		c.add(grade, string(check.Backend), "%s", check.Detail)
	}
	if renderer := helprun.Renderer(); renderer != nil {
		c.add(good, "manual pages", "read with %s", renderer[0])
	} else {
		c.add(warning, "manual pages", "not read, so options that --help omits are missing; install mandoc")
	}
	if workspace != "" {
		o.Sandbox.Dir = workspace
		c.workspace(ctx, o.Sandbox)
	}
	commands := o.Commands
	o.Commands = nil
	if o.HasCommands() || len(commands) == 0 && workspace == "" {
		c.examine(ctx, o.ConfigFile+o.SchemaFile, o)
	}
	o.ConfigFile, o.SchemaFile = "", ""
	for _, command := range commands {
		o.Commands = []string{command}
		c.examine(ctx, command, o)
	}
	return c.faults == 0
}

// examine takes the steps of a real start.
func (c *checkup) examine(ctx context.Context, subject string, o Options) {
	subject = cmp.Or(subject, "sandbox")
	s, err := New(o)
	if err == nil {
		defer s.Close()
		err = s.Discover(ctx)
	}
	if err == nil || errors.Is(err, sandbox.ErrUnavailable) {
		err = s.openSandboxes()
	}
	if err != nil {
		c.add(fault, subject, "%v", err)
		return
	}
	for _, g := range s.groups {
		switch {
		case g.boxErr != nil:
			c.add(fault, subject, "%v", g.boxErr)
		case g.box != nil:
			c.add(good, subject, "runs under %s in %s%s", g.box.Backend(), g.box.Dir(), g.rights())
			c.sandbox(subject, g.box)
			c.try(ctx, g.config)
		}
		for _, program := range g.config.Commands {
			c.program(program, g.listedOf(program))
		}
	}
}

// workspace opens the sandbox that a workspace would have, and runs its shell.
func (c *checkup) workspace(ctx context.Context, config sandbox.Config) {
	const subject = "workspace"
	config.Write = append(slices.Clip(config.Write), config.Dir)
	var box *sandbox.Sandbox
	err := guard.CheckRoot("-workspace", config.Dir)
	if err == nil {
		box, err = sandbox.New(config)
	}
	if err != nil {
		c.add(fault, subject, "%v", err)
		return
	}
	defer box.Close()
	c.sandbox(subject, box)
	shell, _ := exec.LookPath("sh")
	if c.trial(ctx, box, subject, cmp.Or(shell, "/bin/sh"), "-c", ":") {
		c.add(good, subject, "runs under %s in %s", box.Backend(), box.Dir())
	}
}

// sandbox reports what a sandbox lacks, and what it keeps closed in the working folder.
func (c *checkup) sandbox(subject string, box *sandbox.Sandbox) {
	for _, note := range box.Notes() {
		c.add(warning, subject, "%s", note)
	}
	var closed []string
	for _, path := range box.Guard().Paths().Hidden {
		if name, err := filepath.Rel(box.Dir(), path); err == nil && filepath.IsLocal(name) {
			closed = append(closed, name)
		}
	}
	if len(closed) > 0 {
		c.add(good, subject, "cannot read %s; -read FILE opens one", strings.Join(closed, ", "))
	}
}

// try starts each program with --help. It has what a call could read, but a
// program may ignore that option, so it can neither write nor use the network.
func (c *checkup) try(ctx context.Context, config sandbox.Config) {
	config.Read, config.Write = slices.Concat(config.Read, config.Write), nil
	config.Net, config.Hosts = false, nil
	box, err := sandbox.New(config)
	if err != nil {
		c.add(fault, "trial", "%v", err)
		return
	}
	defer box.Close()
	for _, program := range config.Commands {
		c.trial(ctx, box, program, program, "--help")
	}
}

// trial runs argv, and reports a fault if it did not get as far as its own work.
func (c *checkup) trial(ctx context.Context, box *sandbox.Sandbox, subject string, argv ...string) bool {
	const cannotExecute = 126 // a shell's status; the higher ones are "not found" and the signals
	r, err := run.Run(ctx, box, run.Request{Argv: argv, Timeout: 10 * time.Second})
	complaint, _, _ := strings.Cut(strings.TrimSpace(string(r.Stderr)), "\n")
	// Some programs, git among them, end with such a status after their help.
	printedHelp := strings.Contains(strings.ToLower(string(r.Stdout)+string(r.Stderr)), "usage")
	switch {
	case err != nil:
		c.add(fault, subject, "%v", err)
	case r.ExitCode >= cannotExecute && !r.TimedOut && !printedHelp:
		c.add(fault, subject, "a trial ended with status %d: %s %s", r.ExitCode, complaint, r.Hint)
	case r.ExitCode != 0 && r.Hint != "":
		c.add(warning, subject, "a trial failed: %s %s", complaint, r.Hint)
	default:
		return true
	}
	return false
}

func (c *checkup) program(path string, tools []*tool) {
	options := 0
	for _, t := range tools {
		options += len(t.Listed())
		if t.Confidence == helptext.Low {
			c.add(warning, t.Line(), "its help could not be read, so it takes a plain list of words; "+
				"if it needs a file or a variable to start, add -read or -env")
		}
	}
	c.add(good, path, "tools: %d; options and operands: %d", len(tools), options)
}
