package cmdtool

import (
	"context"
	"fmt"
	"strings"
	"time"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/policy"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/run"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/toolserver"
)

// A decision is all that is known of a call before it runs. It is the result of a preview.
type decision struct {
	Executed bool     `json:"executed"` // always false: a call that ran has another result
	Valid    bool     `json:"valid"`
	Verdict  string   `json:"verdict"`
	Rule     string   `json:"rule,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Argv     []string `json:"argv,omitempty"`

	call *toolspec.Call
}

func (t *tool) decide(arguments string) decision {
	if len(arguments)-len(raw.Get(arguments, toolspec.Stdin)) > sandbox.MaxArguments {
		return decision{Verdict: audit.Invalid, Rule: "argv", Reason: sandbox.ErrTooLong.Error()}
	}
	call, err := t.Read(arguments)
	if err != nil {
		return decision{Verdict: audit.Invalid, Rule: "schema", Reason: err.Error()}
	}
	var denial *policy.Denial
	d := decision{Valid: true, Verdict: audit.Allow, Rule: "default", call: call}
	if t.group.policy != nil {
		denial, d.Rule = t.group.policy.Judge(t.Spec, call), "allowed_commands"
	}
	if d.Argv, err = call.Argv(); err != nil {
		d = decision{Verdict: audit.Invalid, Rule: "argv", Reason: err.Error()}
	} else {
		d.Argv[0] = t.command.Path
	}
	if denial != nil {
		d.Verdict, d.Rule, d.Reason = audit.Deny, denial.Rule, denial.Reason
	}
	return d
}

// admit is [tool.decide] with what only the sandbox knows.
func (t *tool) admit(arguments string) decision {
	g, d := t.group, t.decide(arguments)
	switch {
	case g.boxErr != nil && d.Verdict == audit.Allow:
		d.Verdict, d.Rule, d.Reason = audit.Deny, "sandbox", g.boxErr.Error()
	case g.boxErr != nil:
		d.Reason += "\nAlso, " + g.boxErr.Error()
	case g.box != nil && d.Verdict == audit.Allow:
		if _, err := g.box.Folder(d.call.Cwd); err != nil {
			d.Verdict, d.Rule, d.Reason = audit.Invalid, "sandbox", toolspec.Cwd+": "+err.Error()
		}
	}
	return d
}

func (s *Set) call(ctx context.Context, t *tool, call *toolserver.Call) (mcp.ToolResult, error) {
	d := t.admit(call.Arguments)
	entry := audit.Entry{Time: time.Now(), Tool: t.Name, Verdict: d.Verdict, Rule: d.Rule, Argv: d.Argv}
	if err := s.log.Begin(&entry); err != nil {
		return mcp.ToolResult{}, fmt.Errorf("nothing was run: %w", err)
	}
	defer func() { s.record(entry) }()
	switch {
	case d.Argv == nil:
		entry.Arguments = audit.ArgumentNames(call.Arguments)
		return d.result(), nil
	case d.Verdict != audit.Allow:
		return d.result(), nil
	case !s.runs(t.group):
		entry.Verdict = audit.Preview
		return d.result(), nil
	}
	ran, err := run.Run(ctx, t.group.box, run.Request{
		Argv: d.Argv, Dir: d.call.Cwd, Stdin: d.call.Stdin,
		Timeout: s.timeout(t.group), MaxOutput: s.MaxOutput, MaxBinary: s.MaxBinary, Terminal: s.Terminal,
		Progress: func(p run.Progress) { call.Progress(p.Elapsed.Round(time.Millisecond).Seconds(), progressMessage(p)) },
	})
	if entry.Outcome = auditOutcome(ctx, ran, err); err != nil {
		return mcp.ToolResult{}, err
	}
	entry.Exit = &ran.ExitCode
	if ran.TimedOut {
		ran.AddHint(fmt.Sprintf("It was stopped after %v; the user can allow more with -timeout, or timeout_seconds in a config.", s.timeout(t.group)))
	} else if failed(ran) {
		ran.AddHint(shellHint(d.call, string(ran.Stderr)))
	}
	return report(t.Name, d.Argv, ran), nil
}

// shellHint explains a complaint about an operand that only a shell would have expanded.
func shellHint(call *toolspec.Call, complaint string) string {
	for _, use := range call.Uses {
		if len(use.Flags) > 0 || use.Type != helptext.Path {
			continue
		}
		if path := use.Values[0]; (strings.ContainsAny(path, "*?$") || strings.HasPrefix(path, "~")) && strings.Contains(complaint, path) {
			return "There is no shell, so wildcards, ~ and variables are not expanded. Name each path in full."
		}
	}
	return ""
}

func (s *Set) record(entry audit.Entry) {
	if err := s.log.Write(entry); err != nil {
		diag.Printf("%v", err)
	}
}

func (s *Set) recordUnknown(call *toolserver.Call) {
	s.record(audit.Entry{Time: time.Now(), Tool: call.Name, Verdict: audit.Invalid, Rule: "tool", Arguments: audit.ArgumentNames(call.Arguments)})
}

func auditOutcome(ctx context.Context, ran run.Result, err error) string {
	switch {
	case ctx.Err() != nil:
		return audit.Cancelled
	case ran.TimedOut:
		return audit.TimedOut
	case err != nil || failed(ran):
		return audit.Failed
	}
	return audit.OK
}

func (s *Set) timeout(g *group) time.Duration {
	if g.policy != nil && g.policy.TimeoutSeconds > 0 {
		return g.policy.Timeout()
	}
	return s.Timeout
}

func progressMessage(p run.Progress) string {
	if p.Line != "" {
		return p.Line
	}
	return fmt.Sprintf("running for %v, %d bytes printed", p.Elapsed.Round(time.Second), p.Bytes)
}

// result tells of a call that did not run.
func (d decision) result() mcp.ToolResult {
	text := "Preview: the call is valid and allowed. Nothing was run."
	switch d.Verdict {
	case audit.Invalid:
		text = "Invalid call; nothing was run.\n" + d.Reason
	case audit.Deny:
		text = "Denied (" + d.Rule + "); nothing was run.\n" + d.Reason
	}
	if d.Argv != nil {
		text += "\nargv: " + toolspec.Quote(d.Argv)
	}
	return mcp.ToolResult{Content: []mcp.Content{mcp.Text(text)}, Structured: d, IsError: d.Verdict != audit.Allow}
}
