package daemon

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/child"
)

// End returns the server of l's daemon, which is started if none is running.
// What the server writes on its stderr meanwhile goes to stderr.
func (l Launch) End(stderr io.Writer) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		c := &connection{launch: l, client: client, stderr: stderr, out: rpc.NewWriter(io.Discard, nil)}
		c.ctx, c.cancel = context.WithCancelCause(context.Background())
		connected := make(chan struct{})
		c.gate = rpc.NewGate(func(m *rpc.Message) { c.out.Send(m) })
		c.gate.Defer(func() { <-connected })
		go func() { client.Close(c.run(connected)) }()
		return c, nil
	}
}

// A connection is one conversation with a daemon. To its client it is the server's Conn.
type connection struct {
	launch Launch
	client rpc.Conn
	stderr io.Writer
	gate   *rpc.Gate   // holds the client's messages until we are connected
	out    *rpc.Writer // set before the gate opens
	ctx    context.Context
	cancel context.CancelCauseFunc
}

var (
	errClosed = errors.New("the conversation was closed")
	errKilled = errors.New("its background process has ended")
)

func (c *connection) Send(m *rpc.Message) { c.gate.Pass(m) }
func (c *connection) Close(cause error)   { c.cancel(cmp.Or(cause, errClosed)) }

// run holds the conversation, and returns the cause of its end.
func (c *connection) run(connected chan struct{}) error {
	conn, err := c.launch.connect(c.ctx)
	if err == nil {
		c.out = rpc.NewWriter(conn, func(error) {}) // the reader learns why
	}
	close(connected)
	if err == nil {
		err = c.receive(conn)
	}
	cause := cmp.Or(context.Cause(c.ctx), err)
	c.cancel(cause)
	if errors.Is(cause, errClosed) {
		return nil
	}
	return cause
}

func (c *connection) receive(conn net.Conn) error {
	context.AfterFunc(c.ctx, func() { conn.Close() })
	cause := errKilled
	_ = rpc.ReadLines(conn, c.launch.Limit, func(m *rpc.Message) { // any end of it is the daemon's
		switch m.Method {
		case noteStderr:
			_, _ = io.WriteString(c.stderr, raw.String(m.Params, "text"))
		case noteExit:
			cause = errors.New(raw.String(m.Params, "reason"))
		default:
			if err := rpc.Deliver(m, c.client, c); err != nil {
				diag.Debugf("%s: %v", c.launch.Name, err)
			}
		}
	})
	return cause
}

// maxAttempts bounds how often we connect to daemons that exit before they greet us.
const maxAttempts = 4

// connect returns a connection to a daemon that has greeted us.
func (l Launch) connect(ctx context.Context) (net.Conn, error) {
	socket, err := l.socket()
	if err != nil {
		return nil, err
	}
	for range maxAttempts {
		conn, err := dial(socket)
		if err != nil {
			conn, err = l.startAndDial(ctx, socket)
		}
		if err != nil {
			return nil, fmt.Errorf("starting its background process: %w", err)
		}
		_, err = awaitReady(ctx, conn)
		if err == nil {
			return conn, nil
		}
		conn.Close()
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errKilled
}

// awaitReady reads a daemon's first message, and nothing after it. The daemon
// sends no more until the client has spoken.
func awaitReady(ctx context.Context, conn net.Conn) (name string, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	line, err := bufio.NewReader(conn).ReadString('\n')
	return raw.String(rpc.Parse(strings.TrimSpace(line)).Params, "name"), err
}

// startAndDial starts a daemon, unless another client has just done so.
func (l Launch) startAndDial(ctx context.Context, socket string) (net.Conn, error) {
	folder := filepath.Dir(socket)
	if err := state.MakeDir(folder); err != nil {
		return nil, err
	}
	if err := os.Chmod(folder, 0o700); err != nil { // it may have been made, or widened, by another hand
		return nil, err
	}
	unlock, err := state.Lock(ctx, filepath.Join(folder, "lock"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if conn, err := dial(socket); err == nil {
		return conn, nil
	}
	if err := l.start(socket); err != nil {
		return nil, err
	}
	return dial(socket)
}

// start starts a daemon, and returns when it listens. The launch goes through a
// pipe, since it holds secrets.
func (l Launch) start(socket string) error {
	program, err := ownProgram()
	if err != nil {
		return err
	}
	report, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	cmd, err := startDetached(&exec.Cmd{
		Path: program, Args: []string{program, Command, l.Name}, Env: l.Env, Dir: l.Dir,
		Stdin: strings.NewReader(raw.Marshal(orders{l, socket})), Stdout: theirs,
	})
	theirs.Close()
	if err != nil {
		return err
	}
	diag.Debugf("started the background process of %s as process %d", l.Name, cmd.Process.Pid)
	go cmd.Wait() //nolint:errcheck // it is only reaped; its clients hear why it ended
	failure, err := bufio.NewReader(report).ReadString('\n')
	if err != nil {
		return errKilled
	}
	if failure != "\n" {
		return errors.New(strings.TrimSpace(failure))
	}
	return nil
}

// ownProgram returns this executable, or the one that an upgrade has put in its place.
func ownProgram() (string, error) {
	self, _ := os.Executable()
	if _, err := os.Stat(self); err == nil {
		return self, nil
	}
	return child.LookPath("mcp-registry")
}
