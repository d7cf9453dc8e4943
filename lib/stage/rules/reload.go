package rules

// This file keeps the rules in step with their file.

import (
	"errors"
	"os"
	"time"

	"mcpipe/lib/internal/diag"
)

// The file is looked at before each verdict, so that an edit binds the very next
// call. Under load that is done at most once in freshFor, which keeps it cheap.
// The file is also polled, so that idle clients hear of an edit.
const (
	freshFor  = 100 * time.Microsecond
	pollEvery = 250 * time.Millisecond
)

// open reads the file for the first time.
func (r *Rules) open() error {
	var err error
	r.path, err = ExpandPath(r.File, r.User)
	if err == nil {
		r.stamp, _ = os.Stat(r.path)
		r.watched = r.stamp == nil || r.stamp.Mode().IsRegular()
		_, err = r.read()
	}
	if err != nil && IsTemplate(r.File) {
		r.denyAll(err)
		return nil
	}
	return err
}

// read puts the file in force, unless it is as it was at the last read.
func (r *Rules) read() (changed bool, err error) {
	text, err := readFile(r.path)
	if err != nil {
		text = err.Error()
	}
	if text == r.text {
		return false, nil
	}
	r.text = text
	if err != nil {
		return true, err
	}
	return true, r.compile(func(s *set) error { return s.addFile(r.path, text) })
}

// denyAll puts an empty allow list in place of the file. The client is not told
// the cause, since it may be a remote caller and the cause may quote the file.
func (r *Rules) denyAll(cause error) {
	diag.Printf("denying everything: %v", cause)
	_ = r.compile(func(s *set) error { // the globs have compiled before
		s.addList("there is no usable rule file " + r.File)
		return nil
	})
}

// inForce returns the rules as they are now.
func (r *Rules) inForce() *set {
	if r.watched {
		now := int64(time.Since(r.started))
		if now-r.checked.Load() >= int64(freshFor) {
			r.reload(false)
			r.checked.Store(now)
		}
	}
	return r.current.Load()
}

// reload puts an edited file in force. If thorough, it also reads a recent file
// that looks unchanged, since two edits can have the same size and time.
func (r *Rules) reload(thorough bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if info, err := os.Stat(r.path); err == nil {
		recent := thorough && time.Since(info.ModTime()).Abs() < 3*time.Second
		if !info.Mode().IsRegular() || sameVersion(info, r.stamp) && !recent {
			return
		}
		r.stamp = info
	} else {
		r.stamp = nil
	}
	changed, err := r.read()
	switch {
	case !changed:
		return
	case err == nil:
		diag.Debugf("read %s again", r.path)
	case errors.Is(err, errNoFile) && IsTemplate(r.File):
		r.denyAll(err)
	default:
		diag.Printf("keeping the last good rules: %v", err)
		return
	}
	for c := range r.watchers {
		go c.announce() // one client that does not read must not hold up the rest
	}
}

func sameVersion(a, b os.FileInfo) bool {
	return b != nil && os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

// watch has c told of edits until stop is called.
func (r *Rules) watch(c *conversation) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers[c] = true
	if r.poll == nil {
		r.poll = time.AfterFunc(pollEvery, r.tick)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, c)
	}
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
