package app

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// A Signal is the cause of [Context.Ctx] ending. As a program's error it prints
// nothing and gives the exit status that a shell would.
type Signal syscall.Signal

func (s Signal) Error() string { return "stopped by a signal (" + syscall.Signal(s).String() + ")" }

// ExitCode returns 128 and the signal's number.
func (s Signal) ExitCode() int { return 128 + int(s) }

// notify returns a context that ends at the first signal. At a second one the
// program exits at once, and package proc's watcher ends its children.
func notify() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	// Catching SIGPIPE makes it an error of the write. So would ignoring it, but children inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		cancel(Signal((<-signals).(syscall.Signal)))
		os.Exit(Signal((<-signals).(syscall.Signal)).ExitCode())
	}()
	return ctx
}
