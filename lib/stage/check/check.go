// Package check is the stage that lets a program decide on each call of a tool.
//
// The program gets the call's params on its standard input, and allows the call
// by exiting with 0. Anything else denies it. Start with [New].
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"mcpipe/lib/internal/proc"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
)

const (
	defaultTimeout = 10 * time.Second
	maxRunning     = 64   // checks at a time in one conversation; further ones queue
	maxReason      = 2000 // bytes of a program's stderr
)

// Options are the stage's settings.
type Options struct {
	Commands []string      // lines for the shell; each must allow a call
	Dir      string        // where they run; "" for our own folder
	Timeout  time.Duration // for each run; zero for the default
	// Approved is told of each call that is allowed, before it goes on.
	Approved func(call *rpc.Message)
}

// New returns the stage. With no commands it does nothing.
func New(options Options) fold.Inner {
	if len(options.Commands) == 0 {
		return fold.Inner{}
	}
	return fold.NewInner(func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			return &conversation{Link: link, Options: options, running: make(chan struct{}, maxRunning)}
		})
	})
}

type conversation struct {
	*rpc.Link
	Options
	pending access.Pending
	running chan struct{} // a semaphore
}

func (c *conversation) FromServer(m *rpc.Message) { c.Client.Send(m) }

func (c *conversation) FromClient(m *rpc.Message) {
	if !m.Ambiguous && mcp.PlainMethod(m.Method) != mcp.CallTool {
		c.pending.Cancel(m)
		c.Server.Send(m)
		return
	}
	target, err := access.TargetOf(m)
	if err != nil {
		access.Refuse(c.Link, m, err)
		return
	}
	if _, err := access.Arguments(m); err != nil {
		access.Refuse(c.Link, m, access.Denial(target, "-check cannot judge it: "+err.Error()))
		return
	}
	decide := func(ctx context.Context) error {
		if err := c.runAll(ctx, m.Params); err != nil {
			return access.Denial(target, err.Error())
		}
		return nil
	}
	c.pending.Decide(c.Link, m, decide, func() {
		c.Approved(m)
		c.Server.Send(m)
	})
}

func (c *conversation) runAll(ctx context.Context, params string) error {
	select {
	case c.running <- struct{}{}:
		defer func() { <-c.running }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for _, command := range c.Commands {
		if err := c.run(ctx, command, params); err != nil {
			return err
		}
	}
	return nil
}

// run returns why command does not allow the call, or nil. The command's own
// text is left out of the reason, since the model reads that.
func (c *conversation) run(ctx context.Context, command, params string) error {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stderr head
	cmd := proc.Shell(command)
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.Dir, strings.NewReader(params+"\n"), &stderr
	cmd.WaitDelay = time.Second // a daemon that it starts may hold its stderr open
	err := proc.Run(ctx, cmd)
	reason := strings.TrimSpace(strings.ToValidUTF8(string(stderr), "?"))
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("-check timed out after %v; -timeout sets the limit", timeout)
	case reason != "":
		return fmt.Errorf("-check: %s (%w)", reason, err)
	}
	return fmt.Errorf("-check did not allow it (%w)", err)
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxReason-len(*h))]...)
	return len(p), nil
}
