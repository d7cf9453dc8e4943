package workspace

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/run"
)

const (
	defaultTimeout = 2 * time.Minute
	longestWait    = 24 * time.Hour
)

type shellArgs struct {
	Command string `json:"command" jsonschema:"A command line for sh -c."`
	Cwd     string `json:"cwd,omitempty" jsonschema:"The folder to run in. The default is the workspace."`
	Pty     bool   `json:"pty,omitempty" jsonschema:"Run on a pseudo-terminal, for programs that need one."`
}

func (a shellArgs) command() (sandbox.Command, error) {
	shell, err := exec.LookPath("/bin/sh")
	if err != nil {
		if shell, err = exec.LookPath("sh"); err != nil {
			return sandbox.Command{}, fmt.Errorf("commands need a shell: %w", err)
		}
	}
	// The space keeps a command that starts with a dash from being read as the shell's options.
	return sandbox.Command{Argv: []string{shell, "-c", " " + a.Command}, Dir: a.Cwd}, nil
}

// seconds returns a time that was given in seconds, or else fallback.
func seconds(given *float64, fallback time.Duration) time.Duration {
	if given == nil {
		return fallback
	}
	return time.Duration(max(0, min(*given, longestWait.Seconds())) * float64(time.Second))
}

type runArgs struct {
	shellArgs
	Stdin   *string  `json:"stdin,omitempty" jsonschema:"Text for its standard input."`
	Timeout *float64 `json:"timeout,omitempty" jsonschema:"Seconds after which it is killed. The default is 120."`
}

type outcome struct {
	ExitCode  int    `json:"exit_code"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated,omitempty"`
	TimedOut  bool   `json:"timed_out,omitempty"`
	Note      string `json:"note,omitempty"`
}

func (o outcome) failed() bool { return o.ExitCode != 0 }

func (o outcome) String() string {
	text := o.Stdout
	if o.Stderr != "" {
		text = withNotes(text, "stderr") + "\n" + o.Stderr
	}
	return withNotes(text, fmt.Sprintf("exit code %d", o.ExitCode), o.Note)
}

func (w *Workspace) runCommand(r request, args runArgs) (outcome, error) {
	c, err := args.command()
	if err != nil {
		return outcome{}, err
	}
	timeout := cmp.Or(seconds(args.Timeout, 0), defaultTimeout)
	result, err := run.Run(r, w.box, run.Request{
		Argv: c.Argv, Dir: c.Dir, Stdin: args.Stdin, Terminal: args.Pty, Timeout: timeout, MaxOutput: maxOutput,
		Progress: func(p run.Progress) { r.Progress(p.Elapsed.Seconds(), p.Line) },
	})
	if err != nil {
		return outcome{}, err
	}
	o := outcome{
		ExitCode: result.ExitCode, Stdout: validText(result.Stdout), Stderr: validText(result.Stderr),
		Truncated: result.Truncated, TimedOut: result.TimedOut, Note: result.Hint,
	}
	switch {
	case o.TimedOut:
		o.Note = joinNotes(fmt.Sprintf("killed after %v; raise timeout, or use start_process", timeout), o.Note)
	case result.Binary && o.Note == "":
		o.Note = "the output is not UTF-8 text; to see it exactly, pipe it through od or base64"
	}
	return o, nil
}

func validText(b []byte) string { return strings.ToValidUTF8(string(b), "\uFFFD") }
