// Package container is the end that runs a server in a container, and sees to
// it that the container goes away with the conversation.
//
// The server is "docker run" as a child like any other. Beside it runs a
// keeper, a detached copy of this program, which removes the container however
// we end.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/child"
)

// A Spec says what to run, and with which rights.
type Spec struct {
	Engine  Engine
	Image   string   // "" for the default image
	Command []string // nil for the image's own, or with no Image for the workspace
	Mounts  []Mount
	Env     []string // as KEY=VALUE; the last of a key wins

	Network  string // "" for the engine's own, and for none in a workspace
	Memory   string
	CPUs     string // "" for all
	User     string // "" for the image's own, and for the caller if there are mounts
	ReadOnly bool
	Extra    []string // more options of "docker run", which override ours

	Limit int // bytes in a message; 0 for the default
}

// Open is an [rpc.End]: it starts one container for one conversation. It hangs
// up once that is gone, and the cause has the container's exit status.
func (s Spec) Open(client rpc.Conn) (rpc.Conn, error) {
	engine, err := s.Engine.find()
	if err != nil {
		return nil, err
	}
	s.Engine = engine
	if s, err = s.withDefaults(); err != nil {
		return nil, err
	}
	name, ward := newName(), s.newWard()
	args, env, err := s.runCommand(name, s.guards(ward))
	if err != nil {
		return nil, err
	}
	c := &conn{engine: engine, client: client, stderr: child.Tail{Echo: os.Stderr}}
	if c.keeper, err = startKeeper(engine, name); err != nil {
		return nil, fmt.Errorf("cannot start the process that removes the container: %w", err)
	}
	c.sentry = newSentry(ward, c.keeper, isWorkspace(s.Command))
	diag.Debugf("running %s %q", engine.Program, args)
	run := child.Command{
		Argv: slices.Concat([]string{engine.Program}, args), Env: append(os.Environ(), env...),
		Stderr: &c.stderr, Limit: s.Limit, Ended: c.ended,
	}
	server, err := c.sentry.stage(watch(engine, run.Open))(rpc.Funcs{OnSend: c.fromServer, OnClose: c.hangUp})
	if err != nil {
		c.keeper.settle()
		_ = c.keeper.release() // there never was a container
	}
	return server, err
}

// A conn stands between a container and its client.
type conn struct {
	engine Engine
	client rpc.Conn
	keeper *keeper
	sentry *sentry
	stderr child.Tail
	spoke  atomic.Bool // the server has sent a message
}

func (c *conn) fromServer(m *rpc.Message) {
	if !c.spoke.Swap(true) {
		c.keeper.settle()
	}
	c.client.Send(m)
}

func (c *conn) ended(forced bool) {
	if !forced {
		c.keeper.settle()
	}
}

func (c *conn) hangUp(cause error) {
	c.sentry.finish()
	if _, hung := errors.AsType[*hungError](cause); hung {
		c.keeper.abandon()
	} else if err := c.keeper.release(); err != nil && c.spoke.Load() {
		diag.Printf("the container may be left until the next start: %v", err)
	}
	c.client.Close(c.explain(cause))
}

// Exit statuses that mean more than a server's failure.
const (
	engineFailed = 125
	killed       = 128 + 9
)

// explain rewords the bad end of "docker run" for a client, whose user seldom sees stderr.
func (c *conn) explain(cause error) error {
	exit, ok := errors.AsType[*child.Error](cause)
	if !ok {
		return cause
	}
	said := cmp.Or(lastWords(c.stderr.String()), exit.Error())
	switch {
	case exit.Code == engineFailed:
		cause = fmt.Errorf("%s failed: %s", c.engine, said)
	case exit.Code == killed:
		cause = errors.New("the container was killed; if it ran out of memory, raise -memory")
	case !c.spoke.Load():
		cause = fmt.Errorf("the container did not start a server (status %d): %s", exit.Code, said)
	default:
		cause = fmt.Errorf("the container ended with status %d", exit.Code)
	}
	return &child.Error{Code: exit.Code, Err: cause}
}
