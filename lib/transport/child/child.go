// Package child is the end that runs a server as a process. The process, and
// all that it starts, ends with the conversation.
//
// Start with [Command.Open]. framing.go finds the messages in what the process
// prints, and stop.go ends it.
package child

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/proc"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/lenient"
)

// A Command says how to start a server.
type Command struct {
	Argv   []string  // the program, as [LookPath] finds it, and its arguments
	Env    []string  // nil for our own
	Dir    string    // "" for our own
	Stderr io.Writer // also gets stray lines of stdout; nil for our own
	Limit  int       // bytes in a message; 0 for the default

	// Ended, if not nil, is called between the end of the process and the
	// hanging up. Forced says that it did not exit by itself.
	Ended func(forced bool)
}

// Open is an [rpc.End]: it starts one process for one conversation. The cause
// of its hanging up has an ExitCode method, and so has its own error.
func (c Command) Open(client rpc.Conn) (rpc.Conn, error) { return lenient.Wrap(c.open)(client) }

func (c Command) open(client rpc.Conn) (rpc.Conn, error) {
	path, err := LookPath(c.Argv[0])
	if err != nil {
		return nil, err
	}
	p := &process{
		name:    filepath.Base(c.Argv[0]),
		cmd:     &exec.Cmd{Path: path, Args: c.Argv, Env: c.Env, Dir: c.Dir},
		client:  client,
		log:     cmp.Or(c.Stderr, diag.Stderr),
		closing: make(chan struct{}, 1),
		hurry:   make(chan error, 1),
		exited:  make(chan struct{}),
	}
	p.cmd.Env = append(p.cmd.Environ(), graceVariable+"="+innerGrace().String())
	if err := p.start(c.Stderr == nil && !stderrMayStall()); err != nil {
		return nil, startError(c.Argv[0], err)
	}
	diag.Debugf("started %s as process %d", p.name, p.cmd.Process.Pid)
	go p.run(c)
	return p, nil
}

// A process is a running server, as the client's Conn.
type process struct {
	name   string
	cmd    *exec.Cmd
	client rpc.Conn
	log    io.Writer // gets its stderr, and stray lines of its stdout

	stdin  *os.File
	stdout *output
	stderr *output // nil if it has ours
	out    *rpc.Writer
	group  *proc.Group

	closing chan struct{} // gets a value when the conversation should end
	hurry   chan error    // gets the cause when that cannot wait
	exited  chan struct{} // closed when the process is reaped
	asked   atomic.Bool   // the client called Close
}

func (p *process) start(inheritStderr bool) (err error) {
	var ours, theirs [3]*os.File // the ends of the pipes for stdin, stdout and stderr
	defer func() {
		for i := range ours {
			theirs[i].Close()
			if err != nil {
				ours[i].Close()
			}
		}
	}()
	theirs[0], ours[0], err = os.Pipe()
	if err == nil {
		ours[1], theirs[1], err = os.Pipe()
	}
	if err == nil && !inheritStderr {
		ours[2], theirs[2], err = os.Pipe()
	}
	if err != nil {
		return err
	}
	p.stdin, p.stdout, p.stderr = ours[0], newOutput(ours[1]), newOutput(ours[2])
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = theirs[0], theirs[1], cmp.Or(theirs[2], os.Stderr)
	p.out = rpc.NewWriter(p.stdin, func(error) { p.end(nil) })
	p.group, err = proc.Start(p.cmd)
	return err
}

func (p *process) Send(m *rpc.Message) { p.out.Send(m) }

func (p *process) Close(cause error) {
	p.asked.Store(true)
	p.end(cause)
}

// end asks run to stop the process, and to hurry if there is a cause.
func (p *process) end(cause error) {
	if cause != nil {
		offer(p.hurry, cause)
	}
	offer(p.closing, struct{}{})
}

func offer[T any](c chan T, v T) {
	select {
	case c <- v:
	default:
	}
}

// run owns the process: whatever ends the conversation, it ends here.
func (p *process) run(c Command) {
	p.stdout.consume(func(stdout io.Reader) {
		lines := &joiner{limit: cmp.Or(c.Limit, rpc.DefaultLimit), emit: p.fromServer}
		_ = rpc.ReadLines(stdout, c.Limit, lines.add) // however it ends, the server has ended it
		lines.close()
		p.end(nil)
	})
	if p.stderr != nil {
		p.stderr.consume(func(stderr io.Reader) {
			_, _ = io.CopyBuffer(p.log, stderr, make([]byte, 4<<10))
		})
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ProcessState tells all
	}()
	select {
	case <-p.closing:
	case <-p.exited:
	}
	signalled, cause := p.stop()
	drain(p.stdout, p.stderr)
	if c.Ended != nil {
		c.Ended(signalled || !p.cmd.ProcessState.Exited())
	}
	p.client.Close(cmp.Or(cause, p.status(signalled)))
}

// status says why the process ended, or nil if all is well.
func (p *process) status(signalled bool) error {
	switch state := p.cmd.ProcessState; {
	case signalled && p.asked.Load(), state.Success():
		return nil
	case signalled:
		return &Error{Code: 1, Err: fmt.Errorf("%s closed its input or output and was stopped", p.name)}
	default:
		return &Error{Code: proc.ExitCode(state), Err: fmt.Errorf("%s ended with %v", p.name, state)}
	}
}

// An Error is a program's failure to start, or its bad end.
type Error struct {
	Code int // as a shell would give it
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// ExitCode returns Code.
func (e *Error) ExitCode() int { return e.Code }

func startError(name string, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return &Error{Code: 127, Err: fmt.Errorf("%s: command not found; install it, or give its full path", name)}
	}
	if inner, ok := errors.AsType[*exec.Error](err); ok {
		err = inner.Err
	}
	code := 126
	if errors.Is(err, os.ErrNotExist) {
		code = 127
	}
	return &Error{Code: code, Err: fmt.Errorf("cannot run %s: %w", name, err)}
}
