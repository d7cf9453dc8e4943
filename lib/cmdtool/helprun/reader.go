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

// The limits of one tree.
const (
	maxCommands = 5000
	maxOptions  = 200_000 // a parent's count again for each subcommand, whose tool has them too
	maxKiB      = 64 << 10
)

// helpEnv asks for plain English help, in one piece.
var helpEnv = []string{"LC_ALL=C.UTF-8", "LANGUAGE=en", "NO_COLOR=1", "TERM=dumb", "PAGER=cat", "MANPAGER=cat", "COLUMNS=200", "MANWIDTH=200"}

// slots bounds the commands that run at once, across all readers.
var slots = make(chan struct{}, 2*runtime.NumCPU())

// A Reader runs commands for their help. It is safe for concurrent use.
type Reader struct {
	config sandbox.Config

	once     sync.Once // opens the sandbox, which a cached reading does not need
	box      *sandbox.Sandbox
	err      error
	renderer []string
}

// NewReader returns a Reader for the commands that config names. They can read
// what config grants, but cannot write or use the network.
func NewReader(config sandbox.Config) *Reader { return &Reader{config: config} }

func (r *Reader) open() error {
	r.once.Do(func() {
		config := r.config
		if r.renderer = Renderer(); r.renderer != nil {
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

// A survey is the reading of one tree.
type survey struct {
	*Reader
	Options
	manual *manual

	partial atomic.Bool             // something was not read that another try might read
	fail    context.CancelCauseFunc // ends the survey with an error

	commands, options, kib atomic.Int64 // read so far
}

// survey starts one, which the caller ends with its fail.
func (r *Reader) survey(ctx context.Context, c Command, o Options) (context.Context, *survey) {
	s := &survey{Reader: r, Options: o, manual: newManual(c.Path)}
	ctx, s.fail = context.WithCancelCause(ctx)
	return ctx, s
}

// count adds n to a total, and ends the survey if that passes its limit.
func (s *survey) count(total *atomic.Int64, n, limit int, unit string) {
	if total.Add(int64(n)) > int64(limit) {
		s.fail(fmt.Errorf("over the limit of %d %s; lower -depth, or name single subcommands", limit, unit))
	}
}

// An invocation is one command line that may print help.
type invocation struct {
	argv     []string
	stdin    *string
	terminal bool
}

func (c Command) with(args ...string) invocation {
	return invocation{argv: slices.Concat([]string{c.Path}, c.Words[1:], args)}
}

// printed is what one invocation gave.
type printed struct {
	text      string
	finished  bool   // the command ended by itself
	complaint string // after a failure, the gist of it and the sandbox's hint
}

// output runs a command and returns the help in what it prints, on whichever
// stream and with whatever status.
func (s *survey) output(ctx context.Context, in invocation) printed {
	if err := s.open(); err != nil {
		s.fail(err)
	}
	slots <- struct{}{}
	defer func() { <-slots }()
	if ctx.Err() != nil {
		return printed{}
	}
	result, err := run.Run(ctx, s.box, run.Request{
		Argv: in.argv, Env: helpEnv, Stdin: in.stdin, Terminal: in.terminal, Timeout: timeLimit, MaxOutput: sizeLimit,
	})
	line := toolspec.Quote(in.argv)
	switch {
	case err != nil:
		s.partial.Store(true)
		diag.Debugf("%s: %v", line, err)
		return printed{}
	case result.TimedOut:
		s.partial.Store(true)
		diag.Printf("%s did not end within %v", line, timeLimit)
	}
	diag.Debugf("%s: exit status %d, %d bytes in %v", line, result.ExitCode, len(result.Stdout)+len(result.Stderr), result.Duration)
	if result.Binary {
		result.Stdout = nil
	}
	if result.ExitCode == 0 && len(result.Stdout) >= len(result.Stderr) { // stderr has only warnings
		result.Stderr = nil
	}
	out := printed{text: string(result.Stderr) + string(result.Stdout), finished: !result.TimedOut}
	if err := helptext.CheckSize(out.text); err != nil {
		diag.Printf("what %s printed is %v", line, err)
		return printed{}
	}
	s.count(&s.kib, len(out.text)>>10, maxKiB, "KiB of help")
	if stderr := strings.TrimSpace(string(result.Stderr)); result.ExitCode != 0 && stderr != "" {
		out.complaint = strings.TrimSpace(fmt.Sprintf("It said %q. %s", gist(stderr), result.Hint))
	}
	return out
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
