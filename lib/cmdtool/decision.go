package cmdtool

import (
	"cmp"
	"context"

	"mcpipe/lib/cmdtool/policy"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/stage/audit"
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
	tool *tool // the one that is judged, which a parent's argv may have selected
}

// decide reads a call and judges it by the policy.
func (t *tool) decide(ctx context.Context, arguments string) (decision, error) {
	d := decision{Verdict: audit.Invalid, Rule: "schema", tool: t}
	if len(arguments)-len(raw.Get(arguments, toolspec.Stdin)) > sandbox.MaxArguments {
		d.Rule, d.Reason = "argv", sandbox.ErrTooLong.Error()
		return d, nil
	}
	// The argv of a mere subcommand does not wait for its help.
	if !t.named && t.group.policy == nil {
		if call, err := toolspec.Unread(t.command.Words).Read(arguments); err == nil && call.Words != nil {
			return t.judge(call, nil), nil
		}
	}
	if err := t.load(ctx); err != nil {
		return d, err
	}
	call, err := t.Read(arguments)
	if err != nil {
		d.Reason = err.Error()
		return d, nil
	}
	if call.Words == nil || call.FullHelp || !t.Strict {
		return t.judge(call, nil), nil
	}
	r, err := t.route(ctx, call.Words)
	if err != nil {
		return d, err
	}
	if r.target == t {
		return t.judge(call, call.Parse(nil)), nil
	}
	// The limits of both tools hold: this one's for its options, and the subcommand's for all.
	call.Words = r.before[0]
	unparsed := call.Parse(nil)
	call, err = r.target.Read(raw.Set(arguments, raw.Marshal(r.rest), toolspec.Argv))
	if err != nil {
		d.tool, d.Reason = r.target, err.Error()
		return d, nil
	}
	return r.target.judge(call, cmp.Or(unparsed, call.Parse(r.before))), nil
}

// judge decides on a call that fits its schema. Unparsed is the error of [toolspec.Call.Parse].
func (t *tool) judge(call *toolspec.Call, unparsed error) decision {
	d := decision{Valid: true, Verdict: audit.Allow, Rule: "default", call: call, tool: t}
	var denial *policy.Denial
	if unparsed != nil {
		denial = &policy.Denial{Rule: "schema", Reason: toolspec.Argv + ": " + unparsed.Error()}
	}
	if p := t.group.policy; p != nil {
		if denial != nil {
			denial.Rule = "allowed_options"
		}
		denial, d.Rule = cmp.Or(p.Judge(t.Spec, call), denial), "allowed_commands"
	}
	argv, err := call.Argv()
	if err != nil {
		d = decision{Verdict: audit.Invalid, Rule: "argv", Reason: err.Error(), tool: t}
	} else {
		d.Argv = append([]string{t.command.Path}, argv[1:]...)
	}
	if denial != nil {
		d.Verdict, d.Rule, d.Reason = audit.Deny, denial.Rule, denial.Reason
	}
	return d
}

// admit adds to a decision what only the sandbox knows.
func (g *group) admit(d decision) decision {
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

// subcommand returns the tool whose command the call runs, with its help read.
func (d decision) subcommand(ctx context.Context) (*tool, error) {
	if d.call == nil {
		return d.tool, nil
	}
	r, err := d.tool.route(ctx, d.call.Words)
	return r.target, err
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
