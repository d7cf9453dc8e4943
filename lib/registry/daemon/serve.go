package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/era"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/mux"
)

// firstClientTimeout ends a daemon whose starter never connects.
const firstClientTimeout = 30 * time.Second

var errStopped = errors.New("the shared server was stopped")

// An Opener returns the end that [Launch.Server] describes.
type Opener func(server json.RawMessage, stderr io.Writer) (rpc.End, error)

// Serve is the daemon's main. It reads its orders from in, and writes a line to
// report: why it cannot listen, or else an empty one. It returns when its server is gone.
func Serve(ctx context.Context, in io.Reader, report io.Writer, open Opener) error {
	d := &daemon{clients: map[*client]bool{}, unlinked: make(chan struct{})}
	d.ctx, d.stop = context.WithCancelCause(ctx)
	defer d.stop(nil)
	closeSocket, err := d.listen(in, open)
	if err != nil {
		fmt.Fprintln(report, err)
		return err
	}
	fmt.Fprintln(report)
	log.SetOutput(d)
	<-d.ctx.Done()

	// The socket stays until the server is gone. Whoever connects meanwhile waits
	// for that, so the next server never meets this one's locks or ports.
	d.shutDown()
	closeSocket()
	close(d.unlinked)
	d.dismissAll()
	return nil
}

// A daemon serves one server to the clients of its socket.
type daemon struct {
	orders
	end       rpc.End         // opens a conversation with the shared server
	ctx       context.Context // ends, with the reason, when the daemon is to exit
	stop      context.CancelCauseFunc
	servers   sync.WaitGroup // counts the server until it is gone
	unlinked  chan struct{}  // closed when the socket is gone
	called    atomic.Bool    // a client has used the server for more than its lists
	listeners sync.Map       // the clients that get stderr; not under mu, since anything may log

	mu        sync.Mutex
	holder    rpc.Conn // a conversation of our own, which keeps the server running between clients
	clients   map[*client]bool
	idle      *time.Timer
	idleUntil time.Time
}

func (d *daemon) listen(in io.Reader, open Opener) (closeSocket func(), err error) {
	if err := json.NewDecoder(in).Decode(&d.orders); err != nil {
		return nil, fmt.Errorf("only the registry itself starts this command: %w", err)
	}
	server, err := open(d.Server, d)
	if err != nil {
		return nil, err
	}
	d.end = rpc.Chain(mux.Share, era.New(era.Options{})).To(server)

	listener, err := listen(d.Socket) // our starter holds the lock, and has found that nobody listens there
	if err != nil {
		return nil, err
	}
	ours := fspath.Stat(d.Socket)
	d.idle = time.AfterFunc(firstClientTimeout, d.stopIfUnused)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				d.stop(err)
				return
			}
			go d.serve(conn)
		}
	}()
	return func() {
		if os.SameFile(ours, fspath.Stat(d.Socket)) {
			os.Remove(d.Socket)
		}
		listener.Close()
	}, nil
}

// serve holds the conversation with one client.
func (d *daemon) serve(conn net.Conn) {
	c := newClient(conn, d.Limit)
	if !d.join(c) {
		<-d.unlinked // it starts another daemon as soon as we hang up
		conn.Close()
		return
	}
	defer d.leave(c)
	c.Send(rpc.NewNotification(noteReady, raw.Object("name", raw.Quote(d.Name))))
	toServer := rpc.Funcs{OnSend: func(m *rpc.Message) { d.fromClient(c, m) }}
	_ = rpc.ReadLines(conn, d.Limit, func(m *rpc.Message) { // any end of it is the client's
		_ = rpc.Deliver(m, toServer, c) // our own clients send nothing but messages
	})
}

func (d *daemon) fromClient(c *client, m *rpc.Message) {
	switch m.Method {
	case noteStop:
		d.stop(errStopped)
		return
	case mcp.Discover:
		// All clients then share one session of the old era. Passed on, the probe
		// could end a server that others are using.
		c.Send(m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "a shared server is opened with initialize")))
		return
	case mcp.CallTool, mcp.GetPrompt, mcp.ReadResource:
		d.called.Store(true)
	}
	if server := d.serverFor(c); server != nil {
		server.Send(m)
	}
}

// serverFor returns a client's conversation with the server, or nil if the daemon
// is ending. The first client to speak starts the server.
func (d *daemon) serverFor(c *client) rpc.Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.server != nil || d.ctx.Err() != nil {
		return c.server
	}
	d.listeners.Store(c, true)
	var err error
	if d.holder == nil {
		err = d.startServer()
	}
	if err == nil {
		c.server, err = d.end(c)
	}
	if err != nil {
		d.stop(err)
	}
	return c.server
}

// startServer opens the conversation that holds the server. The lock must be held.
func (d *daemon) startServer() (err error) {
	d.servers.Add(1)
	d.holder, err = d.end(rpc.Funcs{OnSend: func(*rpc.Message) {}, OnClose: func(cause error) {
		d.stop(cmp.Or(cause, rpc.ErrHungUp))
		d.servers.Done()
	}})
	if err != nil {
		d.servers.Done()
	}
	return err
}

func (d *daemon) join(c *client) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return false
	}
	d.clients[c] = true
	return true
}

// leave forgets a client that has hung up. A server that was only ever listed has
// no state to keep, so it ends with its last client.
func (d *daemon) leave(c *client) {
	c.conn.Close()
	d.listeners.Delete(c)
	if c.server != nil {
		c.server.Close(nil)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.clients, c)
	if answered := c.lastAnswer.Load(); answered != nil && d.called.Load() {
		if until := answered.Add(d.Idle); until.After(d.idleUntil) {
			d.idleUntil = until
		}
	}
	d.idle.Reset(time.Until(d.idleUntil))
}

func (d *daemon) stopIfUnused() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.clients) == 0 && !time.Now().Before(d.idleUntil) {
		d.stop(errStopped)
	}
}

// Write passes on stderr to the clients that use the server. Each hides the
// server's secrets in it. Nothing is written to a file.
func (d *daemon) Write(text []byte) (int, error) {
	note := rpc.NewNotification(noteStderr, raw.Object("text", raw.Quote(string(text))))
	d.listeners.Range(func(c, _ any) bool {
		c.(*client).Send(note)
		return true
	})
	return len(text), nil
}

// shutDown ends the server, and waits until it is gone.
func (d *daemon) shutDown() {
	d.mu.Lock()
	var conversations []rpc.Conn
	for c := range d.clients {
		conversations = append(conversations, c.server)
	}
	// The last to leave is hung up on only when the server is gone.
	conversations = append(conversations, d.holder)
	d.mu.Unlock()
	for _, server := range conversations {
		if server != nil {
			server.Close(nil)
		}
	}
	d.servers.Wait()
}

// dismissAll tells each client why the daemon exits.
func (d *daemon) dismissAll() {
	reason := context.Cause(d.ctx)
	farewell := rpc.NewNotification(noteExit, raw.Object("reason", raw.Quote(reason.Error())))
	var sending sync.WaitGroup
	d.mu.Lock()
	for c := range d.clients {
		sending.Go(func() { c.dismiss(farewell) })
	}
	d.mu.Unlock()
	sending.Wait()
}
