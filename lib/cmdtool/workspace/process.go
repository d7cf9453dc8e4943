package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/run"
)

const (
	// quietTime is the silence after which a burst of output counts as complete.
	quietTime = 100 * time.Millisecond
	// grace is how long a process may take to end after TERM, or to take its input.
	grace = 2 * time.Second
)

// A process is a command that runs between calls.
type process struct {
	*sandbox.Process
	id      int
	args    shellArgs
	input   *os.File
	writing chan struct{} // holds a value while input is being written
	ended   chan struct{} // closed when exit is set and all output is in
	exit    sandbox.Exit

	mu      sync.Mutex
	backlog backlog
	screen  *run.Screen   // in front of backlog, on a terminal
	more    chan struct{} // closed and replaced when output comes
}

func startProcess(box *sandbox.Sandbox, args shellArgs) (*process, error) {
	c, err := args.command()
	if err != nil {
		return nil, err
	}
	p := &process{args: args, writing: make(chan struct{}, 1), ended: make(chan struct{}), more: make(chan struct{})}
	c.Kind = sandbox.Background
	output, err := p.attach(box, &c)
	defer c.Stdin.Close()
	defer c.Stdout.Close()
	if err == nil {
		p.Process, err = box.Start(c)
	}
	if err != nil {
		output.Close()
		p.input.Close()
		return nil, err
	}
	go p.follow(output)
	return p, nil
}

// attach gives c its streams, and returns our end of its output.
func (p *process) attach(box *sandbox.Sandbox, c *sandbox.Command) (output *os.File, err error) {
	if p.args.Pty {
		p.input, err = run.OpenTerminal(box, c)
		c.Stdin, p.screen = c.Stdout, run.NewScreen(&p.backlog)
		return p.input, err
	}
	if c.Stdin, p.input, err = os.Pipe(); err != nil {
		return nil, err
	}
	output, c.Stdout, err = os.Pipe()
	c.Stderr = c.Stdout
	return output, err
}

// follow collects output until the process has ended.
func (p *process) follow(output *os.File) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(p, output) // a terminal ends in EIO
	}()
	p.exit = p.Wait()
	select {
	case <-drained:
	case <-time.After(grace): // something has escaped, and holds the stream
	}
	output.Close()
	p.input.Close()
	close(p.ended)
}

// Write takes the process's output.
func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.screen != nil {
		_, _ = p.screen.Write(b)
	} else {
		_, _ = p.backlog.Write(b)
	}
	close(p.more)
	p.more = make(chan struct{})
	return len(b), nil
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// await returns when the process ends, or when its unread output holds text.
// If text is empty, it returns once there is any output and that has paused.
func (p *process) await(ctx context.Context, text string) {
	for {
		p.mu.Lock()
		more, seen := p.more, p.shown()
		full := len(seen) >= maxOutput
		found := len(seen) > 0 && bytes.Contains(seen, []byte(text))
		p.mu.Unlock()
		var paused <-chan time.Time
		if found && (full || text != "") {
			return
		}
		if found {
			paused = time.After(quietTime)
		}
		select {
		case <-more:
			continue
		case <-paused:
		case <-p.ended:
		case <-ctx.Done():
		}
		return
	}
}

// shown returns the unread output, with a terminal's unfinished line. The caller holds mu.
func (p *process) shown() []byte {
	if p.screen != nil {
		p.screen.Flush()
	}
	return p.backlog.unread()
}

// take returns the state of the process, and as much unread output as fits.
func (p *process) take() report {
	r := report{status: p.status()} // first, so that no output follows "ended"
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.shown()
	text := clip(all, maxOutput)
	r.More = len(text) < len(all)
	last := len(clip(text, max(0, len(text)-1))) // where the last character starts
	if r.Running && !utf8.FullRune(text[last:]) {
		text = text[:last] // the rest of the character is on its way
	}
	r.Output, r.Dropped = validText(text), p.backlog.take(len(text))
	return r
}

var errNotReading = errors.New("the process is not reading its input; what was sent before still waits for it")

// send writes input to the process, and closes its input if end is set.
// If the process is slow to read, the write goes on in the background.
func (p *process) send(input string, end bool) error {
	select {
	case p.writing <- struct{}{}:
	case <-time.After(grace):
		return errNotReading
	}
	written := make(chan error, 1)
	go func() {
		defer func() { <-p.writing }()
		if end && p.screen != nil {
			input += endOfInput(input)
		} else if end {
			defer p.input.Close()
		}
		_, err := p.input.WriteString(input)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return errors.New("the input of the process is closed")
		}
	case <-time.After(grace):
	}
	return nil
}

// endOfInput returns what to type at a terminal after input. There Ctrl-D ends
// the input only at the start of a line.
func endOfInput(input string) string {
	if input == "" || input[len(input)-1] == '\n' {
		return "\x04"
	}
	return "\x04\x04"
}

// stop ends the process: by TERM, and by force if that takes too long.
func (p *process) stop() {
	if p.running() {
		p.Signal(syscall.SIGTERM)
	}
	select {
	case <-p.ended:
	case <-time.After(grace):
		p.Kill()
		<-p.ended
	}
}
