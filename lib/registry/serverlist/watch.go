package serverlist

import (
	"io/fs"
	"time"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/safefile"
)

// watch notes how a path is before it is read, and reports whether it exists.
func (l *loader) watch(path string) bool {
	if _, noted := l.seen[path]; !noted {
		l.seen[path] = fspath.Stat(path)
	}
	return l.seen[path] != nil
}

// size watches a path and returns its size, which is 0 if it is missing.
func (l *loader) size(path string) int64 {
	l.watch(path)
	return sizeOf(l.seen[path])
}

func sizeOf(info fs.FileInfo) int64 {
	if info == nil {
		return 0
	}
	return info.Size()
}

// saveTime is how long a file may be missing or empty while an editor saves it.
const saveTime = 200 * time.Millisecond

// Current returns the list as the files are now: l itself if none has changed.
func (l *List) Current() *List {
	changed := false
	for path, was := range l.seen {
		now := fspath.Stat(path)
		changed = changed || !safefile.Unchanged(was, now)
		if sizeOf(now) == 0 && sizeOf(was) > 0 {
			time.Sleep(saveTime)
			break
		}
	}
	if !changed {
		return l
	}
	next, _ := reread(l) // the error is in Broken too
	return next
}
