package app

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
	"mcpipe/lib/rpc"
)

// Limit returns the size of the largest message.
func (c *Context) Limit() int { return cmp.Or(c.Size("max-message"), rpc.DefaultLimit) }

// Size returns the value of a [flags.Size] flag.
func (c *Context) Size(name string) int {
	if size, ok := c.Generic(name).(*flags.Bytes); ok {
		return int(*size)
	}
	return 0
}

// Time returns the value of a [flags.Time] flag.
func (c *Context) Time(name string) time.Duration {
	if duration, ok := c.Generic(name).(*flags.Duration); ok {
		return time.Duration(*duration)
	}
	return 0
}

// declares reports whether p or one of its subcommands has a flag of this name.
func (p Program) declares(name string) bool {
	return flags.Find(p.Flags, name) != nil ||
		slices.ContainsFunc(p.Commands, func(sub Program) bool { return sub.declares(name) })
}

// checkAccess is called when code reads a flag that the running command lacks.
// A flag of another subcommand reads as its zero value. Any other name is a
// mistake in our code, which would otherwise read as zero in silence.
func (p Program) checkAccess(_ *cli.Context, name string) {
	if !p.declares(name) {
		panic(fmt.Sprintf("%s reads the flag -%s, which it does not declare", p.Name, name))
	}
}
