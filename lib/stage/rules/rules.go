// Package rules is the stage that decides which tools, prompts and resources a
// client may see and use.
package rules

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
)

// A Config says what the rules are. Something passes only if each part lets it.
type Config struct {
	File     string   // an allow list, read again when it changes
	Only     []string // globs, of which one must match, for each kind that they name
	Deny     []string // globs, of which none may match in any letter case
	ReadOnly bool     // a tool must be annotated as read-only
	NoCode   bool     // a tool must not look able to run code

	// OnlyName and DenyName say to the user where those globs come from, if not from -only and -deny.
	OnlyName, DenyName string
}

// Rules are the rules of a Config. They are safe for concurrent use, and any
// number of conversations can share them.
type Rules struct {
	Config
	current atomic.Pointer[edition]
	checked atomic.Int64 // when the file was last looked at, as time since started
	started time.Time

	toldWithheld sync.Once

	mu       sync.Mutex
	stamp    os.FileInfo // of the file when it was last read; nil if it is not watched
	text     string      // of the file, or of the error in reading it
	watchers map[*conversation]bool
	poll     *time.Timer
}

// An edition is the set in force, with what has been said about it.
type edition struct {
	set
	warned [kinds]atomic.Bool
}

// New returns the rules of c. A missing or broken file is an error.
func New(c Config) (*Rules, error) {
	r := &Rules{Config: c, started: time.Now(), watchers: map[*conversation]bool{}}
	if c.File != "" {
		if info, err := os.Stat(c.File); err == nil && info.Mode().IsRegular() {
			r.stamp = info
		}
		var err error
		if r.text, err = readFile(c.File); err != nil {
			return nil, err
		}
	}
	return r, r.compile()
}

// Any reports whether there is any rule.
func (r *Rules) Any() bool { return r.File != "" || len(r.Only)+len(r.Deny) > 0 || r.needsDefinition() }

func (r *Rules) needsDefinition() bool { return r.ReadOnly || r.NoCode }

func (r *Rules) compile() error {
	e := &edition{}
	if r.File != "" {
		if err := e.addFile(r.File, r.text); err != nil {
			return err
		}
	}
	onlyName, denyName := cmp.Or(r.OnlyName, "-only"), cmp.Or(r.DenyName, "-deny")
	only := &allowList{absent: "not matched by " + onlyName}
	e.lists = append(e.lists, only)
	for _, glob := range r.Only {
		p, err := parsePattern(glob, fmt.Sprintf("%s %q", onlyName, glob))
		if err != nil {
			return err
		}
		e.addAllow(only, p)
	}
	for _, glob := range r.Deny {
		p, err := parsePattern(glob, fmt.Sprintf("%s %q", denyName, glob))
		if err != nil {
			return err
		}
		e.addDeny(p)
	}
	r.current.Store(e)
	return nil
}

const ruleNoCode = "looks able to run code; to allow that, require a token (-token-file) or give rules (-allow FILE, which mcp-filter -init writes)"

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

// and returns the verdict of two rules together.
func (v Verdict) and(w Verdict) Verdict {
	if v.Allowed && (!w.Allowed || v.Rule == "") {
		return w
	}
	return v
}

// The file is looked at before each judgement, so that an edit binds the very
// next call, but not again within freshFor, which keeps that cheap under load.
// It is also polled, to tell idle clients.
const (
	freshFor  = 100 * time.Microsecond
	pollEvery = 250 * time.Millisecond
)

// edition returns the rules in force now.
func (r *Rules) edition() *edition {
	if r.File != "" {
		if now := int64(time.Since(r.started)); now-r.checked.Load() >= int64(freshFor) {
			r.reload(false)
			r.checked.Store(now)
		}
	}
	return r.current.Load()
}

// reload puts an edited file in force. With distrust it also reads a recent file
// that looks unchanged, since two edits can have one size and one time.
func (r *Rules) reload(distrust bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stamp == nil {
		return
	}
	if info, err := os.Stat(r.File); err == nil {
		same := os.SameFile(info, r.stamp) && info.ModTime().Equal(r.stamp.ModTime()) && info.Size() == r.stamp.Size()
		if !info.Mode().IsRegular() || same && (!distrust || time.Since(info.ModTime()).Abs() > 3*time.Second) {
			return
		}
		r.stamp = info
	}
	text, err := readFile(r.File)
	if err != nil {
		text = err.Error()
	}
	if text == r.text {
		return
	}
	if r.text = text; err == nil {
		err = r.compile()
	}
	if err != nil {
		diag.Printf("keeping the last good rules: %v", err)
		return
	}
	diag.Debugf("read %s again", r.File)
	for c := range r.watchers {
		go c.announce() // one client that does not read must not hold up the rest
	}
}

// watch has c told of edits until stop is called. It reports false if there can be none.
func (r *Rules) watch(c *conversation) (stop func(), ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stamp == nil {
		return nil, false
	}
	if r.watchers[c] = true; r.poll == nil {
		r.poll = time.AfterFunc(pollEvery, r.tick)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, c)
	}, true
}

func (r *Rules) tick() {
	r.reload(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.watchers) == 0 {
		r.poll = nil
	} else {
		r.poll.Reset(pollEvery)
	}
}
