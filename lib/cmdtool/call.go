package cmdtool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/text"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/sandbox/run"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/toolserver"
)

// Call serves a call of any tool, listed or not.
func (s source) Call(ctx context.Context, call *toolserver.Call) (mcp.ToolResult, error) {
	if err := s.ready(ctx); err != nil {
		return mcp.ToolResult{}, err
	}
	t, err := s.find(ctx, call.Name)
	if errors.Is(err, toolserver.ErrNotFound) {
		names := audit.ArgumentNames(call.Arguments)
		s.record(audit.Entry{Time: time.Now(), Tool: call.Name, Verdict: audit.Invalid, Rule: "tool", Arguments: names})
	}
	if err != nil {
		return mcp.ToolResult{}, err
	}
	if question := raw.Get(call.Arguments, fold.CommandKey); question != "" {
		return t.resolution(ctx, question)
	}
	d, err := t.decide(ctx, call.Arguments)
	switch {
	case err != nil:
		return mcp.ToolResult{}, err
	case d.Valid && d.call.FullHelp && d.Verdict == audit.Allow:
		s.record(audit.Entry{Time: time.Now(), Tool: t.name, Verdict: audit.Preview, Rule: toolspec.FullHelp})
		return s.fullHelp(ctx, t, d.call.Words)
	}
	return s.run(ctx, t.group.admit(d), call)
}

// run carries out a decision, and records it.
func (s *Set) run(ctx context.Context, d decision, call *toolserver.Call) (mcp.ToolResult, error) {
	entry := audit.Entry{Time: time.Now(), Tool: d.tool.name, Verdict: d.Verdict, Rule: d.Rule, Argv: d.Argv}
	if s.log != nil {
		if t, err := d.subcommand(ctx); err == nil {
			entry.Tool = t.name
		}
	}
	if err := s.log.Begin(&entry); err != nil {
		return mcp.ToolResult{}, fmt.Errorf("nothing was run: %w", err)
	}
	defer func() { s.record(entry) }()
	g := d.tool.group
	switch {
	case d.Argv == nil:
		entry.Arguments = audit.ArgumentNames(call.Arguments)
		return d.result(), nil
	case d.Verdict != audit.Allow:
		return d.result(), nil
	case !s.runs(g):
		entry.Verdict = audit.Preview
		return d.result(), nil
	}
	timeout, advice := s.timeout(g, d.call.Timeout, d.call.CanGive(toolspec.Timeout))
	stdout, stderr := s.outputs.spool(g.box, "stdout", s.MaxOutput), s.outputs.spool(g.box, "stderr", s.MaxOutput)
	ran, err := run.Run(ctx, g.box, run.Request{
		Argv: d.Argv, Dir: d.call.Cwd, Stdin: d.call.Stdin, Timeout: timeout, Terminal: s.Terminal,
		MaxOutput: s.MaxOutput, MaxBinary: s.MaxBinary, StdoutCopy: stdout, StderrCopy: stderr,
		Progress: func(p run.Progress) {
			call.Progress(p.Elapsed.Round(time.Millisecond).Seconds(), progressMessage(p))
		},
	})
	links := slices.Concat(stdout.finish(&ran, ran.StdoutCut), stderr.finish(&ran, ran.StderrCut))
	failed := err != nil || d.failed(ctx, ran)
	entry.Outcome = auditOutcome(ctx, ran, failed)
	if err != nil {
		return mcp.ToolResult{}, err
	}
	entry.Exit, entry.RefusedHosts = &ran.ExitCode, refusedHosts(ran)
	switch {
	case ran.TimedOut:
		ran.AddHint(fmt.Sprintf("It was stopped after %v%s.", timeout, advice))
	case failed:
		ran.AddHint(shellHint(d, string(ran.Stderr)))
	}
	result := report(d.tool.name, d.Argv, ran, failed)
	result.Content = append(result.Content, links...)
	return result, nil
}

// failed reports whether a run is an error. Exit status 1 is an answer, such as
// "no match", if nothing at all was printed or if the command's help says so.
func (d decision) failed(ctx context.Context, r run.Result) bool {
	switch {
	case r.TimedOut, r.ExitCode > 1, r.ExitCode < 0:
		return true
	case r.ExitCode == 0:
		return false
	case len(bytes.TrimSpace(r.Stderr)) > 0:
		return true
	case len(bytes.TrimSpace(r.Stdout)) == 0:
		return r.Hint != "" // the sandbox stopped something
	}
	t, err := d.subcommand(ctx)
	return err != nil || !t.AnswersWith1
}

// shellHint explains a failure that came of taking the tool for a shell.
func shellHint(d decision, complaint string) string {
	words := d.call.Words
	switch {
	case len(words) > 0 && words[0] == d.tool.word():
		return "argv holds only the words after " + toolspec.Quote(d.tool.command.Words) + "."
	case slices.ContainsFunc(words, isShellSyntax):
		return "There is no shell, so pipes and redirections are plain words. Pass input as stdin."
	}
	for _, use := range d.call.Uses {
		if len(use.Flags) == 0 && use.Type == helptext.Path {
			words = append(slices.Clip(words), use.Values[0])
		}
	}
	for _, path := range words {
		if (strings.ContainsAny(path, "*?$") || strings.HasPrefix(path, "~")) && strings.Contains(complaint, path) {
			return "There is no shell, so wildcards, ~ and variables are not expanded. Name each path in full."
		}
	}
	return ""
}

func isShellSyntax(word string) bool {
	return slices.Contains([]string{"|", ">", ">>", "<", "&&", "2>&1"}, word)
}

// fullHelp lists the options of the tool, or of the subcommand that words select.
// Further words narrow the list.
func (s *Set) fullHelp(ctx context.Context, t *tool, words []string) (mcp.ToolResult, error) {
	r, err := t.route(ctx, words)
	if err != nil {
		return mcp.ToolResult{}, err
	}
	t = r.target
	if !t.admitted() {
		return mcp.ToolResult{}, errors.New(t.Line() + " is not an allowed command")
	}
	help := "Tool " + t.name + ": " + t.describe(t.Spec) + "\n" + t.Reference(r.rest)
	for _, child := range t.children {
		if t.group.policy == nil && len(r.rest) == 0 {
			help += strings.TrimSpace("subcommand "+child.word()+"  "+child.summary) + "\n"
		}
	}
	if limit := cmp.Or(s.MaxOutput, run.DefaultMaxOutput); len(help) > limit {
		help = text.Clip(help, limit) + "\n[cut; give words in argv to see only the options that mention them]"
	}
	return mcp.ToolResult{Content: []mcp.Content{mcp.Text(help)}}, nil
}

func (s *Set) record(entry audit.Entry) {
	if err := s.log.Write(entry); err != nil {
		diag.Printf("%v", err)
	}
}

func auditOutcome(ctx context.Context, ran run.Result, failed bool) string {
	switch {
	case ctx.Err() != nil:
		return audit.Cancelled
	case ran.TimedOut:
		return audit.TimedOut
	case failed:
		return audit.Failed
	}
	return audit.OK
}

// timeout returns a call's time limit, and what to add to the news that it has passed.
// A limit that the user has set is also the most that a call may ask for. A call cannot
// ask if its tool lacks the property, as one from a saved schema may.
func (s *Set) timeout(g *group, asked time.Duration, canAsk bool) (limit time.Duration, advice string) {
	usual, most := s.Timeout, s.Timeout
	if canAsk {
		most = max(usual, s.MaxTimeout)
	}
	if g.policy != nil && g.policy.TimeoutSeconds > 0 {
		usual, most = g.policy.Timeout(), g.policy.Timeout()
	}
	switch {
	case asked > 0 && (asked < most || most == 0):
		return asked, ", as " + toolspec.Timeout + " asked"
	case asked == 0 && usual < most:
		return usual, fmt.Sprintf("; %s can give it up to %v", toolspec.Timeout, most.Seconds())
	}
	return most, "; the user can allow more with -timeout, or timeout_seconds in a config"
}

func progressMessage(p run.Progress) string {
	if p.Line != "" {
		return p.Line
	}
	return fmt.Sprintf("running for %v, %d bytes printed", p.Elapsed.Round(time.Second), p.Bytes)
}
