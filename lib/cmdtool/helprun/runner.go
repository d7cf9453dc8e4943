package helprun

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/run"
)

const (
	timeLimit = 5 * time.Second // for each run
	// sizeLimit bounds what is kept of a run or a page. It is more than
	// [helptext.CheckSize] allows, so a text that was cut is never read.
	sizeLimit = 5 << 20
)

// helpEnv asks for plain English help, in one piece.
var helpEnv = []string{
	"LC_ALL=C.UTF-8", "LANGUAGE=en", "NO_COLOR=1", "TERM=dumb", "PAGER=cat", "MANPAGER=cat", "COLUMNS=200",
	"MANWIDTH=200",
}

// slots bounds the commands that run at once, across all readers.
var slots = make(chan struct{}, 2*runtime.NumCPU())

// A Reader runs commands for their help. It is safe for concurrent use.
type Reader struct {
	config sandbox.Config
	noMan  bool

	once     sync.Once // opens the sandbox
	box      *sandbox.Sandbox
	err      error
	renderer []string
	manuals  sync.Map // from a program's path to its *manual
}

// NewReader returns a Reader for the commands that config names. They can read
// what config grants, but cannot write or use the network.
func NewReader(config sandbox.Config, noMan bool) *Reader {
	return &Reader{config: config, noMan: noMan}
}

func (r *Reader) open() error {
	r.once.Do(func() {
		config := r.config
		r.renderer = Renderer()
		if r.renderer != nil {
			config.Commands = append(slices.Clip(config.Commands), r.renderer[0])
		}
		r.box, r.err = sandbox.New(config.ForHelp())
	})
	return r.err
}

// Close removes the sandbox's folder.
func (r *Reader) Close() {
	r.once.Do(func() { r.err = errors.New("the reader is closed") })
	if r.box != nil {
		r.box.Close()
	}
}

// A session is the reading of one command.
type session struct {
	*Reader
	partial atomic.Bool // something was not read that another try might read
}

func (r *Reader) newSession() *session { return &session{Reader: r} }

// An invocation is one command line that may print help.
type invocation struct {
	Argv     []string
	Terminal bool
	stdin    *string
}

func (c Command) with(args ...string) invocation {
	return invocation{Argv: slices.Concat([]string{c.Path}, c.Words[1:], args)}
}

// printed is what one invocation gave.
type printed struct {
	from      invocation
	text      string
	took      time.Duration
	finished  bool   // the command ended by itself
	complaint string // after a failure, the gist of it and the sandbox's hint
}

// output runs a command and returns the help in what it prints, on whichever
// stream and with whatever status.
func (s *session) output(ctx context.Context, in invocation) printed {
	out, status := s.run(ctx, in)
	diag.Debugf("%s: exit status %d, %d bytes in %v", toolspec.Quote(in.Argv), status, len(out.text), out.took)
	return out
}

// run is [session.output] without its line in the log. The status is -1 if the command did not start.
func (s *session) run(ctx context.Context, in invocation) (out printed, status int) {
	slots <- struct{}{}
	defer func() { <-slots }()
	result, err := run.Run(ctx, s.box, run.Request{
		Argv: in.Argv, Env: helpEnv, Stdin: in.stdin, Terminal: in.Terminal, Timeout: timeLimit, MaxOutput: sizeLimit,
	})
	line := toolspec.Quote(in.Argv)
	switch {
	case err != nil:
		s.partial.Store(true)
		diag.Debugf("%s: %v", line, err)
		return printed{}, -1
	case result.TimedOut:
		s.partial.Store(true)
		diag.Printf("%s did not end within %v", line, timeLimit)
	}
	if result.Binary {
		result.Stdout = nil
	}
	if result.ExitCode == 0 && len(result.Stdout) >= len(result.Stderr) { // stderr has only warnings
		result.Stderr = nil
	}
	// Help may show a default below HOME, which here is the sandbox's and may differ at each start.
	text := strings.ReplaceAll(string(result.Stderr)+string(result.Stdout), s.box.Home(), "~")
	if err := helptext.CheckSize(text); err != nil {
		diag.Printf("what %s printed is %v", line, err)
		return printed{}, result.ExitCode
	}
	out = printed{from: in, text: text, took: result.Duration, finished: !result.TimedOut}
	if stderr := strings.TrimSpace(string(result.Stderr)); result.ExitCode != 0 && stderr != "" {
		out.complaint = strings.TrimSpace(fmt.Sprintf("It said %q. %s", gist(stderr), result.Hint))
	}
	return out, result.ExitCode
}

// gist returns a complaint on one line: all of a short one, or else its last line.
func gist(complaint string) string {
	const limit = 160
	if len(complaint) > limit {
		complaint = complaint[strings.LastIndexByte(complaint, '\n')+1:]
	}
	return fmt.Sprintf("%.*s", limit, strings.Join(strings.Fields(complaint), " "))
}

// plain returns text without colours and overstrike.
func plain(text string) string {
	var out strings.Builder
	screen := run.NewScreen(&out)
	_, _ = screen.Write([]byte(strings.ReplaceAll(text, "\n", "\r\n")))
	screen.Flush()
	return out.String()
}
