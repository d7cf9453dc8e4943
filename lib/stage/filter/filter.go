// Package filter puts the stages that judge and record a server's traffic in their
// order. It is the heart of mcp-filter, and other programs use it for their rules.
//
// A request passes these, and may be refused by any of them:
//
//	limit  cuts the output on its way back
//	audit  records it
//	rules  judges its name
//	pin    knows its tool's definition
//	check  runs the user's program on it
//	ask    has the user approve it
//	limit  times it
//
// Start with [Config] and [Filter.Stage].
package filter

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/ask"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/stage/check"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
	"mcpipe/lib/stage/limit"
	"mcpipe/lib/stage/pin"
	"mcpipe/lib/stage/rules"
)

// A Config says what a Filter does. The zero Config does nothing, and costs nothing.
type Config struct {
	// Server names the server in the audit and to the user. If it is "", the audit
	// has the server's own name for itself, or else Program.
	Server, Program string
	// Registry says that the server is mcp-registry, as the operator's command line shows.
	Registry bool

	Rules rules.Config
	Pin   string   // the file of pinned definitions
	Check []string // shell commands, each of which must allow a call
	Dir   string   // where they run; "" for our own folder
	// Wait bounds a check, and the wait for an approval. Zero leaves each its default.
	Wait   time.Duration
	Limits limit.Options
	Audit  *audit.Log
	Fold   bool // [Filter.Stage] folds all tools
}

// A Filter serves any number of conversations.
type Filter struct {
	config Config
	rules  *rules.Rules
	pins   *pin.Pins
}

// New reads the files that config names.
func New(config Config) (*Filter, error) {
	judge, err := rules.New(config.Rules)
	if err != nil {
		return nil, err
	}
	pins, err := pin.Open(config.Pin, config.Registry)
	if err != nil {
		return nil, err
	}
	return &Filter{config, judge, pins}, nil
}

// Stage returns the whole filter. If the server is a fold, the stages judge its real
// tools, and it stays folded for the client. With MaxOutput it serves read_more.
func (f *Filter) Stage() rpc.Stage {
	return perConversation(func() rpc.Stage {
		var readMore rpc.Stage
		limits := f.config.Limits
		if limits.MaxOutput > 0 {
			limits.Store = limit.NewStore()
			readMore = limits.Store.Stage(func() bool { return true })
		}
		around := fold.Around
		if f.config.Fold {
			around = fold.All
		}
		return rpc.Chain(readMore, around(f.newConversation().stages(limits)...))
	})
}

// Unfolded returns the filter for a registry's member. Its list is flat even if the
// server is a fold. The registry serves read_more, from the Store of the limits.
// For onCommands, see [fold.UnfoldNotifying].
func (f *Filter) Unfolded(onCommands func()) rpc.Stage {
	return perConversation(func() rpc.Stage {
		return fold.UnfoldNotifying(onCommands, f.newConversation().stages(f.config.Limits)...)
	})
}

// perConversation lets stages share what they know of one conversation.
func perConversation(build func() rpc.Stage) rpc.Stage {
	return func(next rpc.End) rpc.End {
		return func(client rpc.Conn) (rpc.Conn, error) { return build().To(next)(client) }
	}
}

// Files returns what governs or records the filter, and so must be kept from
// sandboxed commands. That includes the scripts that a check names. Some may be "".
func (f *Filter) Files() []string {
	c := f.config
	files := []string{rules.PathToProtect(c.Rules.File, c.Rules.User), c.Pin, c.Audit.Path()}
	for _, command := range c.Check {
		words, _ := text.SplitCommand(command, runtime.GOOS != "windows")
		for _, word := range words {
			path := textfile.Expand(word)
			if !filepath.IsAbs(path) {
				path = filepath.Join(c.Dir, path)
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
	}
	return files
}

// Withheld returns, by name, the error for each tool that the pins have withheld from a list.
func (f *Filter) Withheld() map[string]error {
	withheld := map[string]error{}
	for name, reason := range f.pins.Withheld() {
		withheld[name] = access.Denial(access.Target{Kind: access.Tool, Name: name}, reason)
	}
	return withheld
}

// A conversation joins the stages' parts in one conversation.
type conversation struct {
	*Filter
	judge    *rules.Judge
	recorder *audit.Recorder
}

func (f *Filter) newConversation() *conversation {
	c := &conversation{Filter: f, judge: f.rules.NewJudge()}
	c.recorder = &audit.Recorder{
		Log: f.config.Audit, Server: f.config.Server, Program: f.config.Program, Verdict: c.auditVerdict,
	}
	return c
}

func (c *conversation) stages(limits limit.Options) []fold.Inner {
	var asking fold.Inner
	if c.rules.MayAsk() {
		asking = ask.New(ask.Options{
			InUse: c.rules.HasAsked, Rule: c.askRule, ServerName: c.config.Server, Timeout: c.config.Wait,
			Approved: c.approvedBy(audit.ByUser),
		})
	}
	return []fold.Inner{
		limit.New(limit.Options{MaxOutput: limits.MaxOutput, Store: limits.Store}),
		c.recorder.Stage(),
		c.judge.Stage().OnMissing(c.missing),
		c.pins.Stage(),
		check.New(check.Options{
			Commands: c.config.Check, Dir: c.config.Dir, Timeout: c.config.Wait, Approved: c.approvedBy(audit.ByCheck),
		}),
		asking,
		limit.New(limit.Options{Timeout: limits.Timeout}),
	}
}

// missing audits a call, through a fold, of a tool that the rules or the pins have
// removed from the list. It returns why the pins withhold it. A denied tool stays unknown.
func (c *conversation) missing(request *rpc.Message, name string) (err error) {
	t := access.Target{Kind: access.Tool, Name: name}
	call := request.WithParams(request.Member("arguments")) // those of call_tool have the shape of a call
	rule := c.pins.Withheld()[name]
	if v, final := c.judge.Verdict(call, t); final && !v.Allowed {
		rule = v.Rule
	} else if rule != "" {
		err = access.Denial(t, rule)
	}
	if rule != "" && raw.String(request.Member("name")) == fold.CallTool {
		c.recorder.Refused(call, rule)
	}
	return err
}

func (c *conversation) approvedBy(who string) func(*rpc.Message) {
	return func(request *rpc.Message) { c.recorder.Approved(request, who) }
}

// askRule trusts a verdict that is not final, as the stage of the rules has let the request through.
func (c *conversation) askRule(request *rpc.Message, t access.Target) (string, error) {
	v, final := c.judge.Reconsider(request, t)
	if final && !v.Allowed {
		return "", access.Denial(t, v.Rule)
	}
	return v.Ask, nil
}

func (c *conversation) auditVerdict(request *rpc.Message, t access.Target) (verdict, rule string) {
	if !c.rules.Any() {
		return audit.Allow, ""
	}
	switch v, final := c.judge.Verdict(request, t); {
	case final && !v.Allowed:
		return audit.Deny, v.Rule
	case v.Ask != "":
		return audit.Ask, v.Ask
	case v.Allowed:
		return audit.Allow, v.Rule
	}
	return audit.Allow, ""
}
