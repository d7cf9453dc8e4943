package helprun

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
)

const (
	cacheFormat = 1
	// maxAge bounds the life of a reading, since a launcher or a shim stays the
	// same when the program behind it is upgraded.
	maxAge = 7 * 24 * time.Hour
	// maxPartialAge is for a reading that a busy machine may have cut short.
	maxPartialAge = 10 * time.Minute
)

// A cacheSlot is the place of one tree in the cache. A new reading of the same
// question replaces the old one.
type cacheSlot struct {
	file     string // empty if there is no cache
	identity string // of all that the reading depends on
}

type cacheEntry struct {
	Identity string
	Expires  time.Time
	findings
}

func (r *Reader) cacheSlot(c Command, o Options) cacheSlot {
	self, err := os.Executable()
	if err != nil {
		return cacheSlot{}
	}
	question := fmt.Sprintf("%q %q %q %v", self, c.Path, c.Words, o)
	file, _ := state.CachePath("help", fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(question))))
	files := append(c.Files(), self)
	if !o.NoMan {
		files = append(append(files, newManual(c.Path).sections()...), Renderer()...)
	}
	// The identity is a digest because a variable's value may be a secret.
	identity := sha256.New()
	fmt.Fprintf(identity, "%q %q %q\n", r.config.Read, r.config.Env, os.Getenv("PATH"))
	for _, path := range files {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			resolved, _ := filepath.EvalSymlinks(path)
			fmt.Fprintln(identity, resolved, info.Size(), info.ModTime().UnixNano())
		}
	}
	return cacheSlot{file, fmt.Sprintf("%x", identity.Sum(nil))}
}

func (s cacheSlot) load() (findings, bool) {
	entry, err := state.Load[cacheEntry](s.file, cacheFormat)
	return entry.findings, err == nil && entry.Identity == s.identity && time.Now().Before(entry.Expires) && entry.Top != nil
}

func (s cacheSlot) save(found findings, partial bool) {
	if s.file == "" {
		return
	}
	life := maxAge
	if partial {
		life = maxPartialAge
	}
	if err := state.Save(s.file, cacheFormat, cacheEntry{s.identity, time.Now().Add(life), found}); err != nil {
		diag.Debugf("cannot cache the help: %v", err)
	}
}
