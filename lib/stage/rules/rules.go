// Package rules is the stage that decides which tools, prompts and resources a
// client may see and use.
//
// Start with [Config] and [New]. set.go judges a name. A [Judge] adds what only
// the server can tell, such as a tool's definition, and stage.go applies its
// verdicts to a conversation. Programs use it all through package filter.
package rules

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/raw"
)

// A Config says what the rules are. Something passes only if each part lets it.
type Config struct {
	// File is an allow list, which is read again when it changes. See [IsTemplate].
	File string
	// User stands for ${MCP_USER} in File.
	User string

	Only     []string // globs of another allow list; nil is none, and an empty one allows nothing
	Deny     []string // globs, of which none may match in any letter case
	Ask      []string // globs of what the user must approve, matched as Deny is
	ReadOnly bool     // a tool must be annotated as read-only
	NoCode   bool     // a tool must not look able to run code

	// These tell the user where the globs come from, if not from -only, -deny and -ask.
	OnlyName, DenyName, AskName string
}

// Rules are the rules of a Config. They are safe for concurrent use, and any
// number of conversations can share them.
type Rules struct {
	Config
	path    string // File, with its variables filled in; "" if that failed
	watched bool   // the file is read again when it changes, which a pipe cannot be
	current atomic.Pointer[set]
	checked atomic.Int64 // when the file was last looked at, as time since started
	started time.Time
	asked   atomic.Bool // some set has had a rule that asks

	toldWithheld sync.Once

	mu       sync.Mutex
	stamp    os.FileInfo // of the file when it was last read, or nil
	text     string      // of the file, or of the error in reading it
	watchers map[*conversation]bool
	poll     *time.Timer
}

// New returns the rules of c. A missing or broken file is an error, unless its
// path is a template: then it denies everything.
func New(c Config) (*Rules, error) {
	r := &Rules{Config: c, started: time.Now(), watchers: map[*conversation]bool{}}
	if err := r.compile(nil); err != nil || c.File == "" {
		return r, err
	}
	return r, r.open()
}

// Any reports whether there is any rule.
func (r *Rules) Any() bool {
	return r.hasAllowList() || len(r.Deny)+len(r.Ask) > 0 || r.needsDefinition()
}

// MayAsk reports whether a rule may want the user's approval, now or after an edit.
func (r *Rules) MayAsk() bool { return r.File != "" || len(r.Ask) > 0 }

// HasAsked reports whether any rule so far has wanted an approval.
func (r *Rules) HasAsked() bool { return r.asked.Load() }

func (r *Rules) hasAllowList() bool { return r.File != "" || r.Only != nil }

func (r *Rules) needsDefinition() bool { return r.ReadOnly || r.NoCode }

// compile puts a new set in force, of the globs and of what addFile adds. That may be nil.
func (r *Rules) compile(addFile func(*set) error) error {
	s := &set{}
	if addFile != nil {
		if err := addFile(s); err != nil {
			return err
		}
	}
	onlyName := cmp.Or(r.OnlyName, "-only")
	var only *allowList
	if r.Only != nil {
		only = s.addList("not matched by " + onlyName)
	}
	err := cmp.Or(
		addGlobs(onlyName, r.Only, func(p pattern) { s.addAllow(only, p) }),
		addGlobs(cmp.Or(r.DenyName, "-deny"), r.Deny, s.addDeny),
		addGlobs(cmp.Or(r.AskName, "-ask"), r.Ask, s.addAsk),
	)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.ask[:], func(ps patterns) bool { return len(ps.all) > 0 }) {
		r.asked.Store(true)
	}
	r.current.Store(s)
	return nil
}

func addGlobs(source string, globs []string, add func(pattern)) error {
	for _, glob := range globs {
		p, err := parsePattern(glob, fmt.Sprintf("%s %q", source, glob))
		if err != nil {
			return err
		}
		add(p)
	}
	return nil
}

const ruleNoCode = "looks able to run code; to allow that, require a token (-token-file) " +
	"or give rules (-allow FILE, which mcp-filter -init writes)"

// judgeDefinition applies the rules that look past a tool's name, to its entry in a list.
func (r *Rules) judgeDefinition(tool string) Verdict {
	switch {
	case r.ReadOnly && raw.Get(tool, "annotations", "readOnlyHint") != "true":
		return Verdict{Rule: "-read-only, and it is not annotated as read-only"}
	case r.NoCode && RunsCode(tool):
		return Verdict{Rule: ruleNoCode}
	case r.ReadOnly:
		return Verdict{Allowed: true, Rule: "-read-only"}
	}
	return Verdict{Allowed: true}
}
