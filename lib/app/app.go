// Package app does what every program's main needs: it parses flags, prints
// help, sets up logging and signals, tunes the runtime and picks the exit status.
//
// Start with [Program] and [Main]. The flags themselves are in package flags.
package app

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/memory"
	"mcpipe/lib/internal/proc"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stdio"
	"mcpipe/lib/transport/child"
)

// A Program is a command line, or one subcommand of it.
type Program struct {
	Name    string
	Summary string   // one sentence
	Usage   []string // the forms of the command line, after the name
	// Flags are those beside -help, -version and -debug; a subcommand also has
	// its parent's. A `WORD` in a flag's usage names its value in the help.
	Flags    []cli.Flag
	Commands []Program // chosen by the first operand
	// Run is nil if a subcommand is required. Its error is printed, and gives
	// the exit status if it has an ExitCode method.
	Run func(*Context) error
}

// A Context is one run of a Program. Flags are read through the embedded methods.
type Context struct {
	*cli.Context
	// Ctx ends at the first INT, TERM or HUP, with a [Signal] as its cause.
	Ctx      context.Context
	Operands []string // the words before "--" that are not flags
	Next     []string // all after "--", untouched
}

// Main runs p on the process's arguments, and exits.
func Main(p Program) {
	diag.Setup(p.Name, false)
	memory.Spent = releaseSoon
	err := p.run(notify(), os.Args[1:])
	proc.StopWatching()
	os.Exit(report(p.Name, err))
}

func (p Program) run(ctx context.Context, args []string) error {
	p.Flags = slices.Concat(p.Flags, flags.Common())
	program := p // parse turns p into a subcommand
	line, err := p.parse(args)
	if err != nil {
		return err
	}
	c, err := p.apply(line.settings)
	if err != nil {
		return err
	}
	c.App.InvalidFlagAccessHandler = program.checkAccess
	diag.Setup(program.Name, c.Bool("debug") || !slices.Contains([]string{"", "0", "false"}, os.Getenv("MCP_DEBUG")))
	switch {
	case c.Bool("help"):
		return p.help(os.Stdout)
	case c.Bool("version"):
		_, err := fmt.Println(program.Name, Version())
		return err
	case p.Run == nil:
		return p.needCommand(line.operands)
	}
	return p.Run(&Context{Context: c, Ctx: ctx, Operands: line.operands, Next: line.next})
}

// Info names this program to a client or a server.
func Info(name string) mcp.Implementation { return mcp.Implementation{Name: name, Version: Version()} }

// Serve serves end on the standard input and output.
func (c *Context) Serve(end rpc.End) error {
	return stdio.Serve(c.Ctx, end, os.Stdin, os.Stdout, c.Limit())
}

// Filter runs work, which reads the standard input and so cannot heed Ctx. As
// any filter does, it ends quietly at a signal or when its reader has had enough.
func (c *Context) Filter(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		if errors.Is(err, syscall.EPIPE) {
			return nil
		}
		return err
	case <-c.Ctx.Done():
		return context.Cause(c.Ctx)
	}
}

// Child returns the command that follows "--", or a usage error if none does.
func (c *Context) Child() (child.Command, error) {
	switch {
	case len(c.Operands) > 0:
		return child.Command{}, Usagef("unexpected %q; the next program goes after --", c.Operands[0])
	case len(c.Next) == 0:
		return child.Command{}, Usagef("name the next program after --")
	}
	return child.Command{Argv: c.Next, Limit: c.Limit()}, nil
}

// Exit is an error that sets the exit status and prints nothing.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// ExitCode returns e.
func (e Exit) ExitCode() int { return int(e) }

type usageError struct{ error }

// Usagef returns an error in the command line, for exit status 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// report prints err and returns the exit status.
func report(program string, err error) int {
	switch err.(type) { //nolint:errorlint // wrapped, they have something to say
	case nil:
		return 0
	case Exit, Signal:
	default:
		log.Print(err)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		log.Printf("run '%s -help' for usage", program)
		return 2
	}
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		return coded.ExitCode()
	}
	return 1
}
