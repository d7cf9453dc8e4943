// Package ward keeps writable folders from making the user's git run a program.
//
// Mounts lock the files that exist, but Linux cannot refuse a new name in a
// writable folder, and git obeys a repository wherever it finds one. So a [Ward]
// notes what git would obey before untrusted code starts, and disables whatever
// is added to that until the code has ended.
package ward

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
)

const (
	// While something runs, the folders are searched every sweepInterval, or as
	// much less often as keeps that to one part in sweepShare of the time.
	sweepInterval = 200 * time.Millisecond
	sweepShare    = 50
	// manyFolders is where the time of a search begins to be felt.
	manyFolders = 50_000
)

// A Ward looks after some writable folders. It is safe for concurrent use.
type Ward struct {
	mu       sync.Mutex
	roots    []string
	trees    []folder // one for each root
	marked   []string // the folders with HEAD or .git, when the Ward was made
	locked   []string
	trusted  map[string]bool // replaced, never changed
	running  int
	disabled []string // since nothing last ran
	timer    *time.Timer
}

// New searches roots, which are free of links.
func New(roots ...string) *Ward {
	w := &Ward{roots: roots, trees: make([]folder, len(roots))}
	s := search{marked: func(dir string) { w.marked = append(w.marked, dir) }, closed: func(string) bool { return false }}
	if w.search(&s); s.folders > manyFolders {
		diag.Printf("each call will search %d writable folders for git's settings; a narrower grant than %s is faster", s.folders, strings.Join(roots, ", "))
	}
	return w
}

func (w *Ward) search(s *search) {
	s.begun = time.Now()
	for i, root := range w.roots {
		s.walk(&w.trees[i], root)
	}
}

// Begin is called before untrusted code can write, and end once it no longer
// can. End returns a sentence on what was disabled meanwhile, or "". A nil Ward
// does nothing.
func (w *Ward) Begin() (end func() string) {
	if w == nil {
		return func() string { return "" }
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running++; w.running == 1 {
		trusted := map[string]bool{}
		took := w.inspect(true, func(key string) bool {
			trusted[key] = true
			return true
		})
		w.trusted, w.disabled = trusted, nil
		w.schedule(took)
	}
	from := len(w.disabled)
	return sync.OnceValue(func() string {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.running--
		w.sweep()
		return describeDisabled(w.disabled[from:])
	})
}

// sweep disables all that is not trusted.
func (w *Ward) sweep() {
	w.schedule(w.inspect(w.running == 0, func(key string) bool { return w.trusted[key] }))
}

// schedule sets the next sweep, if anything runs, by how long the last search took.
func (w *Ward) schedule(took time.Duration) {
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.running == 0 {
		return
	}
	w.timer = time.AfterFunc(max(sweepInterval, sweepShare*took), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.running > 0 {
			w.sweep()
		}
	})
}

// inspect disables each thing that git would obey, unless allow takes its key.
func (w *Ward) inspect(atRest bool, allow func(key string) bool) (took time.Duration) {
	in := inspection{roots: w.roots, spared: slices.Concat(w.roots, w.locked), atRest: atRest, seen: map[string]bool{}}
	in.allow = func(path, content string) bool {
		return allow(fmt.Sprintf("%x", sha256.Sum256([]byte(path+"\x00"+content))))
	}
	s := search{marked: in.folder, closed: in.closedFolder}
	w.search(&s)
	if len(in.disabled) > 0 {
		diag.Printf("%s", describeDisabled(in.disabled))
		w.disabled = append(w.disabled, in.disabled...)
	}
	return time.Since(s.begun)
}

func describeDisabled(changes []string) string {
	const most = 5
	if len(changes) == 0 {
		return ""
	}
	text := strings.Join(changes[:min(most, len(changes))], "; ")
	if len(changes) > most {
		text += fmt.Sprintf("; and %d more", len(changes)-most)
	}
	return "Only the user may set what git runs, so " + text + "."
}

// A Handover lets another process, which gets it as JSON, do a Ward's last
// sweep if its owner is killed.
type Handover struct {
	Roots, Locked []byte // packed, since JSON strings must be UTF-8
	Trusted       map[string]bool
}

// Handover returns nil if nothing runs, or if w is nil.
func (w *Ward) Handover() *Handover {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running == 0 {
		return nil
	}
	return &Handover{fspath.Pack(w.roots), fspath.Pack(w.locked), w.trusted}
}

// Sweep does what the end of the last [Ward.Begin] would have. With nil, that is nothing.
func (h *Handover) Sweep() {
	if h != nil {
		roots := fspath.Unpack(h.Roots)
		(&Ward{roots: roots, trees: make([]folder, len(roots)), locked: fspath.Unpack(h.Locked), trusted: h.Trusted}).sweep()
	}
}
