package cmdtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/sandbox"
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

// Doctor reports what this machine can enforce and how the commands of o fare,
// with the mend for each fault. It returns whether there is none.
func Doctor(ctx context.Context, out io.Writer, o Options) bool {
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
	if len(o.Commands) == 0 {
		c.examine(ctx, o.ConfigFile+o.SchemaFile, o)
	}
	for _, command := range o.Commands {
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
		}
		for _, program := range g.config.Commands {
			c.program(program, g.listedOf(program))
		}
	}
}

func (c *checkup) program(path string, tools []*tool) {
	options := 0
	for _, t := range tools {
		options += len(t.Listed())
		if t.Confidence == helptext.Low {
			c.add(warning, t.Line(), "its help could not be read, so it takes a plain list of words; if it needs a file or a variable to start, add -read or -env")
		}
	}
	c.add(good, path, "tools: %d; options and operands: %d", len(tools), options)
}
