package run

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"

	"mcpipe/lib/sandbox"
)

// The size of the pseudo-terminal: wide, so that few lines are wrapped or cut.
const (
	terminalRows    = 50
	terminalColumns = 200
)

// maxDoubtful is the length up to which binary output may pass for text by chance.
const maxDoubtful = 256

// streams feeds a command and collects its output.
type streams struct {
	stdout, stderr *capture
	near, far      []*os.File // our ends, and the command's
	readers        sync.WaitGroup
}

func newStreams(r Request) *streams {
	return &streams{
		stdout: &capture{limit: r.MaxOutput, binaryLimit: r.MaxBinary, copy: r.StdoutCopy},
		stderr: &capture{limit: r.MaxOutput, copy: r.StderrCopy},
	}
}

// attach gives c its streams. Given input is never typed at the terminal, which
// would echo it and limit the length of its lines.
func (s *streams) attach(box *sandbox.Sandbox, c *sandbox.Command, r Request) (err error) {
	if r.Terminal {
		err = s.attachTerminal(box, c, r.Stdin == nil)
	} else {
		var stderrErr error
		c.Stdout, err = s.collect(s.stdout)
		c.Stderr, stderrErr = s.collect(s.stderr)
		err = cmp.Or(err, stderrErr)
	}
	if err == nil && r.Stdin != nil {
		c.Stdin, err = s.feed(*r.Stdin)
	}
	return err
}

// OpenTerminal makes a new pseudo-terminal c's output and returns its other
// end. The caller closes that, and c.Stdout once the command has started.
func OpenTerminal(box *sandbox.Sandbox, c *sandbox.Command) (*os.File, error) {
	near, far, err := box.OpenTerminal()
	if err != nil {
		return nil, fmt.Errorf("cannot open a pseudo-terminal: %w", err)
	}
	if err := pty.Setsize(near, &pty.Winsize{Rows: terminalRows, Cols: terminalColumns}); err != nil {
		near.Close()
		far.Close()
		return nil, fmt.Errorf("cannot size the pseudo-terminal: %w", err)
	}
	c.Stdout, c.Stderr, c.Terminal = far, far, true
	c.Env = append([]string{"TERM=xterm", "PAGER=cat", "GIT_PAGER=cat"}, c.Env...)
	return near, nil
}

func (s *streams) attachTerminal(box *sandbox.Sandbox, c *sandbox.Command, asInput bool) error {
	near, err := OpenTerminal(box, c)
	if err != nil {
		return err
	}
	s.near, s.far = append(s.near, near), append(s.far, c.Stdout)
	if asInput {
		c.Stdin = c.Stdout
	}
	// Nobody is at the keyboard, so whatever asks is told that input has ended.
	const endOfInput = "\x04\x04\x04\x04\x04\x04\x04\x04"
	_, _ = near.WriteString(endOfInput)
	s.readers.Go(func() {
		screen := NewScreen(s.stdout)
		_, _ = io.Copy(screen, near) // ends in EIO
		screen.Flush()
	})
	return nil
}

// collect returns a pipe that leads to c.
func (s *streams) collect(c *capture) (*os.File, error) {
	near, far, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.near, s.far = append(s.near, near), append(s.far, far)
	s.readers.Go(func() { _, _ = io.Copy(c, near) })
	return far, nil
}

// feed returns a pipe that holds text. A command need not read it all.
func (s *streams) feed(text string) (*os.File, error) {
	far, near, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.near, s.far = append(s.near, near), append(s.far, far)
	go func() {
		_, _ = near.WriteString(text)
		near.Close()
	}()
	return far, nil
}

func (s *streams) closeFarEnds() {
	for _, f := range s.far {
		f.Close()
	}
	s.far = nil
}

func (s *streams) close() {
	s.closeFarEnds()
	for _, f := range s.near {
		f.Close()
	}
}

// drain waits for the output that is still on its way.
func (s *streams) drain() {
	done := make(chan struct{})
	go func() {
		s.readers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(drainTime):
	}
}

func (s *streams) progress(elapsed time.Duration) Progress {
	p := Progress{Elapsed: elapsed, Bytes: s.stdout.size() + s.stderr.size(), Line: s.stderr.lastLine()}
	if p.Line == "" {
		p.Line = s.stdout.lastLine()
	}
	return p
}

// result shares MaxOutput between the streams: each is sure of half, and may
// have what the other does not need.
func (s *streams) result(r Request) Result {
	var result Result
	var cutOut, cutErr, escaped bool
	stdout := s.stdout.decoded()
	result.Binary = !r.Terminal && stdout.isBinary()
	if result.Binary {
		result.Stdout, cutOut = stdout.start()
		result.Stderr, cutErr, _ = s.stderr.readable(r.MaxOutput)
	} else {
		result.Stderr, cutErr, _ = s.stderr.readable(r.MaxOutput - int(min(stdout.size(), int64(r.MaxOutput/2))))
		forStderr := min(s.stderr.size(), int64(r.MaxOutput-r.MaxOutput/2))
		result.Stdout, cutOut, escaped = stdout.readable(r.MaxOutput - int(forStderr))
	}
	if escaped {
		result.Hint = `Bytes of the output that are not UTF-8 are shown as \xNN.`
	} else if stdout != s.stdout {
		result.Hint = "The output was UTF-16."
	}
	if result.Hint != "" && !cutOut && s.stdout.size() <= maxDoubtful {
		result.Exact, _ = s.stdout.start()
	}
	result.StdoutCut, result.StderrCut, result.Truncated = cutOut, cutErr, cutOut || cutErr
	return result
}
