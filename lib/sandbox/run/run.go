// Package run runs one command in a sandbox and collects what it prints.
package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/proxy"
)

// DefaultMaxOutput is the output kept when a Request names no limit.
const DefaultMaxOutput = 32 << 10

const (
	// progressInterval is the time between two calls of Request.Progress.
	progressInterval = time.Second
	// drainTime is how long streams may stay open after the command has ended.
	// Only a process that escaped the clean-up could hold them.
	drainTime = 2 * time.Second
)

// A Request is one run of a command.
type Request struct {
	Argv    []string      // Argv[0] is an absolute path
	Dir     string        // as for [sandbox.Sandbox.Folder]
	Env     []string      // NAME=VALUE entries beyond the sandbox's own
	Stdin   *string       // nil is the null device
	Timeout time.Duration // zero means none
	// MaxOutput bounds Stdout and Stderr together, in bytes. The middle of
	// longer text is replaced by a mark.
	MaxOutput int
	// MaxBinary, if larger, is the bound on a Stdout that is not text.
	MaxBinary int
	// StdoutCopy and StderrCopy, if set, get all that the command prints. They must not fail.
	StdoutCopy, StderrCopy io.Writer
	// Terminal runs the command on a pseudo-terminal. All that it prints comes
	// back in Stdout, as plain text.
	Terminal bool
	// Progress, if set, is called every second, on the goroutine of Run.
	Progress func(Progress)
}

// Progress is the state of a command that is still running.
type Progress struct {
	Elapsed time.Duration
	Bytes   int64  // printed so far
	Line    string // the last line printed, as plain text
}

// A Result tells what a command did.
type Result struct {
	ExitCode       int    // as a shell gives it: 128+N after signal N
	Stdout, Stderr []byte // UTF-8, with other bytes as \xNN, unless Binary
	// Binary means that Stdout is not text. If it is also Truncated, it is the
	// start of the output, with no mark.
	Binary bool
	// Exact is what was printed, if Stdout differs from it and is too short to be surely text.
	Exact []byte
	// Truncated means that StdoutCut or StderrCut is set.
	StdoutCut, StderrCut bool
	Truncated            bool
	TimedOut             bool
	Refused              []proxy.Refusal // the hosts that the sandbox refused; Hint names them too
	Duration             time.Duration
	Hint                 string // the likely flag or limit behind a failure, or what else needs saying
}

// AddHint adds a sentence, which may be empty, to the Hint.
func (r *Result) AddHint(sentence string) { r.Hint = strings.TrimSpace(r.Hint + " " + sentence) }

// Run runs r until it ends or times out; nothing that it started is left then.
// An error means that it could not start, or that ctx was cancelled.
func Run(ctx context.Context, box *sandbox.Sandbox, r Request) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if r.MaxOutput <= 0 {
		r.MaxOutput = DefaultMaxOutput
	}
	begun := time.Now()
	command := sandbox.Command{Argv: r.Argv, Dir: r.Dir, Env: r.Env}
	s := newStreams(r)
	defer s.close()
	if err := s.attach(box, &command, r); err != nil {
		return Result{}, err
	}
	process, err := box.Start(command)
	s.closeFarEnds()
	if err != nil {
		return Result{}, err
	}
	exit, err := await(ctx, process, r, s, begun)
	s.drain()
	if err != nil && !errors.Is(err, errTimeout) {
		return Result{}, err
	}
	result := s.result(r)
	result.ExitCode, result.TimedOut, result.Duration = exit.Code, err != nil, time.Since(begun)
	var cause string
	switch {
	case exit.Limit != "":
		cause = fmt.Sprintf("The command was stopped at its limit of %s.", exit.Limit)
	case exit.Code == 0 || result.TimedOut:
	case len(exit.Refused) == 0:
		cause = box.Hint(command, string(result.Stderr), string(result.Stdout))
	}
	result.Refused = exit.Refused
	result.AddHint(cause)
	result.AddHint(exit.Note)
	return result, nil
}

var errTimeout = errors.New("timed out")

// await waits for the process to end. The error says why it had to be killed.
func await(ctx context.Context, p *sandbox.Process, r Request, s *streams, begun time.Time) (sandbox.Exit, error) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, errTimeout)
		defer cancel()
	}
	// The kill must not wait behind a slow Progress.
	stopKill := context.AfterFunc(ctx, p.Kill)
	ended := make(chan sandbox.Exit, 1)
	var stopped error
	go func() {
		exit := p.Wait()
		if !stopKill() {
			stopped = context.Cause(ctx)
		}
		ended <- exit
	}()
	var ticks <-chan time.Time
	if r.Progress != nil {
		ticks = time.Tick(progressInterval)
	}
	for {
		select {
		case exit := <-ended:
			return exit, stopped
		case <-ticks:
			r.Progress(s.progress(time.Since(begun)))
		}
	}
}
