// Package audit keeps records: a line for each call, or a trace of every message.
package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
)

// The verdicts.
const (
	Allow   = "allow"
	Deny    = "deny"    // a rule refused it
	Invalid = "invalid" // its arguments were wrong
	Preview = "preview" // it was only shown
)

// The outcomes of a call that was allowed.
const (
	OK        = "ok"
	Failed    = "error"
	Cancelled = "cancelled"
	TimedOut  = "timeout"
	Asked     = "input_required" // the client may make the call again, with the input
	killed    = "killed"         // the program was, while the call ran
)

// An Entry is the record of one call.
type Entry struct {
	Time      time.Time `json:"time"` // when it came
	Tool      string    `json:"tool"`
	Verdict   string    `json:"verdict"`
	Rule      string    `json:"rule"`
	Argv      []string  `json:"argv,omitempty"`
	Arguments []string  `json:"arguments,omitempty"` // their names only: values may be secret
	Outcome   string    `json:"outcome,omitempty"`
	Exit      *int      `json:"exit"` // nil if no command ran

	strike func() // takes it out of the will
}

const format = 1

// A Log is a private file of entries, which several processes may share. A nil
// Log records nothing and never fails. It is safe for concurrent use.
type Log struct {
	path   string
	warned sync.Once

	mu      sync.Mutex
	pending []byte // lines that could not be written yet
	will    *will  // nil until a call has begun
}

// Open returns the log at path, once it has found that it can be written, or nil for "".
func Open(path string) (*Log, error) {
	if path == "" {
		return nil, nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := &Log{path: path}
	return l, l.ready()
}

// ready reports an error unless all entries so far are written and there is
// room for more.
func (l *Log) ready() error { return l.append("") }

// Begin is for a call that is about to run, and must not if Begin fails. It
// makes sure that e can be written, even if we are killed before [Log.Write].
func (l *Log) Begin(e *Entry) error {
	if err := l.ready(); l == nil || err != nil {
		return err
	}
	unfinished := *e
	if e.Verdict == Allow {
		unfinished.Outcome = killed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if l.will == nil {
		l.will, err = newWill(l.path)
	}
	if err == nil {
		e.strike, err = l.will.add(unfinished.line(0))
	}
	if err != nil {
		l.warned.Do(func() { diag.Printf("a call may leave no line in the audit log at a SIGKILL: %v", err) })
	}
	return nil
}

// Write adds e, with the time since e.Time as its duration. If that fails the
// entry is kept, and no call can begin until it is written.
func (l *Log) Write(e Entry) error {
	if l == nil {
		return nil
	}
	err := l.append(e.line(time.Since(e.Time)))
	if e.strike != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		e.strike()
	}
	return err
}

// Close ends the process that [Log.Begin] has started.
func (l *Log) Close() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.will != nil {
		l.will.close()
	}
}

func (e Entry) line(duration time.Duration) string {
	e.Time, e.Tool = e.Time.UTC(), clip(e.Tool)
	return raw.Marshal(struct {
		Entry
		Duration float64 `json:"duration_ms"`
		Format   int     `json:"format"`
	}{e, float64(duration.Microseconds()) / 1000, format}) + "\n"
}

// maxPending bounds what is kept for a log that stays broken. No call runs
// meanwhile, so what is lost beyond it is refusals.
const maxPending = 16 << 20

// append opens the file each time, so that it follows rotation and notices
// deletion. One write to a file in append mode keeps a line whole among writers.
func (l *Log) append(line string) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) < maxPending {
		l.pending = append(l.pending, line...)
	}
	f, err := openPrivate(l.path)
	if err == nil {
		var n int
		if err = reserve(f, len(l.pending)); err == nil {
			n, err = f.Write(l.pending)
		}
		l.pending, err = l.pending[n:], errors.Join(err, f.Close())
	}
	if err != nil {
		return fmt.Errorf("no call runs while the audit log cannot be written: %w", err)
	}
	return nil
}

func openPrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// maxName bounds the characters of a name in a line, and the number of names.
const maxName = 1000

func clip(name string) string { return fmt.Sprintf("%.*s", maxName, name) }

// ArgumentNames returns the keys of a JSON object.
func ArgumentNames(arguments string) []string {
	var names []string
	for name := range raw.Members(arguments) {
		if names = append(names, clip(name)); len(names) == maxName {
			break
		}
	}
	return names
}
