// Package audit keeps records: a line for each call, or a trace of every message.
//
// Start with [Log], which writes an [Entry]. A [Recorder] is the stage that makes
// the entries of a conversation. [Trace] is a stage by itself.
package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
)

// A Log is a private file of entries, which several processes may share. A nil
// Log records nothing and never fails. It is safe for concurrent use.
type Log struct {
	path string // "" for stderr

	mu      sync.Mutex
	pending []byte        // lines that could not be written yet
	stalled chan struct{} // closed when a write to stderr that took too long has ended

	journal *journal // nil until a call has begun
	warned  sync.Once
}

// Open returns the log at path, once it has found that it can be written.
// The path "-" is stderr. For "" it returns nil.
func Open(path string) (*Log, error) {
	switch path {
	case "":
		return nil, nil
	case "-", "/dev/stderr": // Linux cannot open the latter if it is a socket, as under systemd
		return &Log{}, nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := &Log{path: path}
	return l, l.append("")
}

// Path returns the file of the log, or "" if it has none.
func (l *Log) Path() string {
	if l == nil {
		return ""
	}
	return l.path
}

// Begin is for a call that is about to run, and must not if Begin fails. It makes
// sure that all earlier entries are written, and that e will be even if we are
// killed before [Log.Write].
func (l *Log) Begin(e *Entry) error {
	if l == nil {
		return nil
	}
	if err := l.append(""); err != nil {
		return err
	}
	l.keep(e)
	return nil
}

// keep puts e in the journal, in place of any earlier form of it.
func (l *Log) keep(e *Entry) {
	ifKilled := *e
	if e.Verdict == Allow || e.Verdict == Ask {
		ifKilled.Outcome = killed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.addToJournal(e, ifKilled.line(0)); err != nil {
		l.warned.Do(func() { diag.Printf("a call may leave no line in the audit log at a SIGKILL: %v", err) })
	}
}

func (l *Log) addToJournal(e *Entry, line string) (err error) {
	if l.journal == nil {
		l.journal, err = newJournal(l.path)
		if err != nil {
			return err
		}
	}
	if earlier := e.unjournal; earlier != nil {
		defer earlier()
	}
	e.unjournal, err = l.journal.add(line)
	return err
}

// Write adds e, with the time since e.Time as its duration. If that fails the
// entry is kept, and no call can begin until it is written.
func (l *Log) Write(e Entry) error {
	if l == nil {
		return nil
	}
	err := l.append(e.line(time.Since(e.Time)))
	if e.unjournal != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		e.unjournal()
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
	if l.journal != nil {
		l.journal.close()
	}
}

// maxPending bounds what is kept for a log that stays broken. No call runs
// meanwhile, so what is lost beyond it is refusals.
const maxPending = 16 << 20

// append writes line after all that is pending. For "" it only checks that it could.
func (l *Log) append(line string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) < maxPending {
		l.pending = append(l.pending, line...)
	}
	n, err := l.write(l.pending)
	l.pending = l.pending[n:]
	if err != nil {
		return fmt.Errorf("no call runs while the audit log cannot be written: %w", err)
	}
	return nil
}

// write opens the file each time, so that it follows rotation and notices
// deletion. One write to a file in append mode keeps a line whole among writers.
func (l *Log) write(lines []byte) (n int, err error) {
	if l.path == "" {
		return l.writeStderr(lines)
	}
	f, info, err := openPrivate(l.path)
	if err != nil {
		return 0, err
	}
	err = reserve(f, info, len(lines))
	if err == nil {
		n, err = f.Write(lines)
	}
	return n, errors.Join(err, f.Close())
}

// stderrWait is how long a line waits for a reader of stderr before calls are refused.
const stderrWait = 2 * time.Second

var errStalled = errors.New("nothing reads stderr")

// writeStderr does not go through package diag, which drops lines when its reader is slow.
func (l *Log) writeStderr(lines []byte) (int, error) {
	if l.stalled != nil {
		select {
		case <-l.stalled:
			l.stalled = nil
		default:
			return 0, errStalled
		}
	}
	if len(lines) == 0 {
		return 0, nil
	}
	var n int
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = os.Stderr.Write(lines)
	}()
	select {
	case <-done:
		return n, err
	case <-time.After(stderrWait):
		l.stalled = done
		return len(lines), errStalled // they are written if a reader comes
	}
}

// OpenPrivate opens a log for appending. It creates the file as private, and
// takes the rights of others from an existing one that this user owns.
func OpenPrivate(path string) (*os.File, error) {
	f, _, err := openPrivate(path)
	return f, err
}

func openPrivate(path string) (*os.File, os.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	if info.Mode().IsRegular() {
		makePrivate(f, info)
	}
	return f, info, nil
}
