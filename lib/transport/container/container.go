// Package container is the end that runs a server in a container, and removes the
// container when the conversation ends.
//
// The server is "docker run", as a child like any other. Start at [Spec.End].
// run.go builds that command. cover.go and guard.go protect the files within mounts,
// sidecar.go serves -host, and reaper.go removes containers even after our SIGKILL.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/transport/child"
)

// A Spec says what to run, and with which rights.
type Spec struct {
	Engine  Engine
	Image   string   // "" for the default image
	Command []string // nil for the image's own, or with no Image for the workspace
	Mounts  []Mount
	Hide    []string // absolute paths within the mounts, to close beside the usual secrets
	Env     []string // as KEY=VALUE; the last of a key wins

	Hosts    []proxy.Host // if there are any, the container reaches these and no others
	Network  string       // "" for the engine's own, and for none in a workspace
	Memory   string
	CPUs     string // "" for all
	User     string // "" for the image's own, and for the caller if there are mounts
	ReadOnly bool
	Extra    []string // more options of "docker run", which override ours

	Limit int // bytes in a message; 0 for the default
}

// End returns an End that starts a container. It hangs up once the container is gone,
// and the cause has the container's exit status. If ctx ends, a start is given up.
//
// The End bounces calls when its container needs replacing. Close it and open it again.
// It runs one container at a time, since two might want the same port.
func (s Spec) End(ctx context.Context) rpc.End {
	notes := new(notes) // they outlast a container, to tell of its replacement
	running := make(chan struct{}, 1)
	return func(client rpc.Conn) (rpc.Conn, error) {
		running <- struct{}{}
		c := &container{Spec: s, name: newName(), client: client, notes: notes, running: running}
		c.stderr.Echo = diag.Stderr
		server, err := c.start(ctx)
		if err != nil {
			_ = c.release(err) // the first error is the one to tell
		}
		return server, err
	}
}

// A container is one run of a Spec.
type container struct {
	Spec
	name    string
	client  rpc.Conn
	notes   *notes
	running chan struct{} // holds a value until release

	traits  traits
	reaper  *reaper
	covers  *covers       // nil if there are no mounts
	sidecar *sidecar      // nil if there are no hosts
	handler *guardHandler // nil if there are neither
	stderr  child.Tail
	spoke   atomic.Bool // the server has sent a message
}

func (c *container) start(ctx context.Context) (server rpc.Conn, err error) {
	if err := c.fillDefaults(ctx); err != nil {
		return nil, err
	}
	c.covers, err = c.newCovers()
	if err != nil {
		return nil, err
	}
	c.reaper, err = startReaper(c.Engine, c.name)
	if err != nil {
		return nil, fmt.Errorf("cannot start the process that removes the container: %w", err)
	}
	if len(c.Hosts) > 0 {
		c.sidecar, err = c.startSidecar(ctx)
		if err != nil {
			return nil, err
		}
	}
	args, env, err := c.runCommand()
	if err != nil {
		return nil, err
	}
	diag.Debugf("running %s %q", c.Engine.Program, args)
	run := child.Command{
		Argv: slices.Concat([]string{c.Engine.Program}, args), Env: append(os.Environ(), env...),
		Stderr: &c.stderr, Limit: c.Limit, Ended: c.ended,
	}
	return c.guardStage(watch(c.Engine, run.Open))(rpc.Funcs{OnSend: c.fromServer, OnClose: c.hangUp})
}

func (c *container) fromServer(m *rpc.Message) {
	if !c.spoke.Swap(true) {
		c.reaper.creationOver()
	}
	c.client.Send(m)
}

func (c *container) ended(forced bool) {
	if !forced {
		c.reaper.creationOver()
	}
}

func (c *container) hangUp(cause error) {
	if err := c.release(cause); err != nil && c.spoke.Load() {
		diag.Printf("the container may be left until the next start: %v", err)
	}
	c.client.Close(c.explain(cause))
}

// release ends whatever start has started. It waits until the container is gone, unless the engine hangs.
func (c *container) release(cause error) error {
	defer func() { <-c.running }()
	defer c.covers.close()
	defer c.sidecar.close()
	if c.reaper == nil {
		return nil
	}
	defer c.handler.finish() // once nothing in the container can write
	c.reaper.remove()
	if isHung(cause) {
		return nil
	}
	return c.reaper.wait()
}

// Exit statuses that mean more than a server's failure.
const (
	engineFailed = 125
	killed       = 128 + 9
)

// explain rewords the bad end of "docker run" for a client, whose user seldom sees stderr.
func (c *container) explain(cause error) error {
	exit, ok := errors.AsType[*child.Error](cause)
	if !ok {
		return cause
	}
	said := cmp.Or(lastErrorLine(c.stderr.String()), exit.Error())
	switch {
	case exit.Code == engineFailed:
		cause = fmt.Errorf("%s failed: %s", c.Engine, said)
	case exit.Code == killed:
		cause = errors.New("the container was killed; if it ran out of memory, raise -memory")
	case !c.spoke.Load():
		cause = fmt.Errorf("the container did not start a server (status %d): %s", exit.Code, said)
	default:
		cause = fmt.Errorf("the container ended with status %d", exit.Code)
	}
	return &child.Error{Code: exit.Code, Err: cause}
}
