package serverlist

import (
	"os"
	"time"
)

// A stamp changes when a file does.
type stamp struct {
	exists         bool
	size, modified int64
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{true, info.Size(), info.ModTime().UnixNano()}
}

// watch notes how a path is before it is read, and reports whether it exists.
func (l *loader) watch(path string) bool {
	if _, noted := l.stamps[path]; !noted {
		l.stamps[path] = stampOf(path)
	}
	return l.stamps[path].exists
}

// saveTime is how long a file may be missing or empty while an editor saves it.
const saveTime = 200 * time.Millisecond

// Current returns the list as the files are now: l itself if none has changed.
func (l *List) Current() *List {
	changed := false
	for path, was := range l.stamps {
		now := stampOf(path)
		if changed = changed || now != was; now.size == 0 && was.size > 0 {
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
