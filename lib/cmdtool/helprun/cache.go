package helprun

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
)

const (
	cacheFormat = 2
	// maxAge bounds how long an entry is used, since an add-on can change and leave no sign.
	maxAge = 7 * 24 * time.Hour
	// maxPartialAge is for an entry that a busy machine may have cut short.
	maxPartialAge = 10 * time.Minute
)

// A cacheSlot is the place of one command in the cache. A new entry replaces the old one.
type cacheSlot struct {
	file     string // empty if there is no cache
	identity string // of the files and settings that the help depends on
}

type cacheEntry struct {
	Identity string
	Expires  time.Time
	Help     *Help
	// Checks print the help and perhaps the version. Output is the digest of what
	// they printed, which changes with an upgrade behind a shim.
	Checks []invocation
	Output string
}

func (r *Reader) cacheSlot(c Command, parent *Help) cacheSlot {
	self, err := os.Executable()
	if err != nil {
		return cacheSlot{}
	}
	key := digest(fmt.Sprintf("%q %q %q %v", self, c.Path, c.Words, r.noMan))
	file, _ := state.CachePath("help", key[:24]+".json")
	if parent.Lists(c.last()) {
		return cacheSlot{file, parent.Identity}
	}
	files := append(c.Files(), self)
	if !r.noMan {
		files = append(append(files, r.manualOf(c.Path).sections()...), Renderer()...)
	}
	// The identity is a digest because a variable's value may be a secret.
	parts := []string{fmt.Sprintf("%q %q %q", r.config.Read, r.config.Env, os.Getenv("PATH"))}
	if parent != nil {
		parts = append(parts, parent.Identity)
	}
	for _, path := range files {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			resolved, _ := filepath.EvalSymlinks(path)
			parts = append(parts, fmt.Sprintln(resolved, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return cacheSlot{file, digest(parts...)}
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (s cacheSlot) load() (cacheEntry, bool) {
	entry, err := state.Load[cacheEntry](s.file, cacheFormat)
	whole := err == nil && entry.Help != nil && entry.Help.Model != nil && len(entry.Checks) <= 2
	return entry, whole && entry.Identity == s.identity && time.Now().Before(entry.Expires)
}

func (s cacheSlot) save(entry cacheEntry, partial bool) {
	if s.file == "" {
		return
	}
	entry.Identity, entry.Expires = s.identity, time.Now().Add(maxAge)
	if partial {
		entry.Expires = time.Now().Add(maxPartialAge)
	}
	if err := state.Save(s.file, cacheFormat, entry); err != nil {
		diag.Debugf("cannot cache the help: %v", err)
	}
}

// stillHolds runs an entry's checks, and reports whether they print what they did.
func (s *session) stillHolds(ctx context.Context, entry cacheEntry) bool {
	if entry.Checks == nil {
		return true
	}
	var (
		outputs [2]printed
		wait    sync.WaitGroup
	)
	for i, check := range entry.Checks {
		wait.Go(func() { outputs[i], _ = s.run(ctx, check) })
	}
	wait.Wait()
	entry.Help.Took = outputs[0].took
	holds := digest(outputs[0].text, outputs[1].text) == entry.Output
	diag.Debugf("the cached help of %s is current: %v", entry.Help.Command.name(), holds)
	return holds
}
