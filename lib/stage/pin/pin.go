// Package pin is the stage that notices when a server changes what it tells the model.
//
// At first sight it records each tool's definition, and the server's instructions,
// in a file. From then on it withholds a tool that is new or changed, until the
// user runs [Accept]. Start with [Open]. stage.go has the conversation.
package pin

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/internal/jsontext"
)

// Pins are the contents of one file. A nil Pins withholds nothing. It is safe for
// concurrent use, and other processes may share the file.
type Pins struct {
	path string
	// registry is set if the server is mcp-registry. Only that may say that it has more
	// to list, and have it recorded later. Any other server could use that to evade the pins.
	registry bool
	// firstRun is set if no instructions were recorded when the file was opened.
	firstRun bool

	mu       sync.Mutex
	record   record
	stamp    os.FileInfo       // of the file when it was last read
	withheld map[string]string // by name, why a tool is withheld
}

// Open reads the file at path, or returns nil for "". A missing file is created
// with nothing in it yet, since a sandbox can only protect a file that exists.
// Registry says whether the server is mcp-registry.
func Open(path string, registry bool) (*Pins, error) {
	if path == "" {
		return nil, nil
	}
	p, err := Read(path)
	p.registry, p.firstRun = registry, p.record.instructions == nil
	if errors.Is(err, os.ErrNotExist) {
		err = p.update(func(*record) {})
	}
	return p, err
}

// Read is [Open] for a file that must exist.
func Read(path string) (*Pins, error) {
	p := &Pins{path: path, withheld: map[string]string{}}
	p.stamp, _ = os.Stat(path)
	var err error
	p.record, err = readRecord(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		defer lock(path)() // another process may have been writing it
		p.record, err = readRecord(path)
	}
	return p, err
}

// current returns the record as the file has it now. It keeps the last good
// one if the file is broken or gone.
func (p *Pins) current() record {
	p.mu.Lock()
	defer p.mu.Unlock()
	info, err := os.Stat(p.path)
	if err != nil || p.stamp != nil && info.ModTime().Equal(p.stamp.ModTime()) && info.Size() == p.stamp.Size() {
		return p.record
	}
	p.stamp = info
	if fresh, err := Read(p.path); err != nil {
		diag.Printf("keeping the last good pins: %v", err)
	} else if fresh.record.tools != nil || p.record.tools == nil {
		p.record = fresh.record
	}
	return p.record
}

// update edits the file as it is now, since another process may have been first.
func (p *Pins) update(edit func(*record)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer lock(p.path)()
	r, err := readRecord(p.path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	edit(&r)
	if err := r.write(p.path); err != nil {
		return fmt.Errorf("the pins cannot be recorded: %w", err)
	}
	p.record = r
	p.stamp, _ = os.Stat(p.path)
	return nil
}

// noteTools records the tools that are seen for the first time. At first sight that
// is all of them. Later it is those of a registry's servers that were unlisted then.
func (p *Pins) noteTools(definitions, unlisted []string) error {
	return p.update(func(r *record) {
		first := r.tools == nil
		if first {
			r.tools, r.unlisted = map[string][]string{}, unlisted
		}
		seen := map[string]bool{}
		for _, definition := range definitions {
			server := serverOf(definition)
			if first || slices.Contains(r.unlisted, server) {
				r.add(definition)
				seen[server] = true
			}
		}
		r.unlisted = slices.DeleteFunc(r.unlisted, func(server string) bool { return seen[server] })
	})
}

// noteInstructions records instructions that are seen for the first time. A registry
// with a cold cache lacks those of its servers, so its next run may complete them.
func (p *Pins) noteInstructions(lines []string, incomplete bool) error {
	unsettled := func(r *record) bool { return r.instructions == nil || r.partial }
	if r := p.current(); !unsettled(&r) {
		return nil
	}
	return p.update(func(r *record) {
		if unsettled(r) {
			r.instructions, r.partial = lines, incomplete && p.registry && p.firstRun
		}
	})
}

// Why returns why a tool with this definition is withheld, or "".
func (p *Pins) Why(definition string) string {
	if p == nil {
		return ""
	}
	return p.why(p.current(), definition)
}

func (p *Pins) why(r record, definition string) string {
	pinned, now := r.tools[raw.String(definition, "name")], jsontext.Canonical(definition)
	switch {
	case r.tools == nil, slices.Contains(pinned, now):
		return ""
	case pinned == nil:
		return p.reason("it is new")
	}
	return p.reason("its " + changedKeys(pinned[0], now) + " changed")
}

func (p *Pins) reason(what string) string {
	return fmt.Sprintf("%s since the server was pinned; the user can review that with "+
		"'mcp-filter -pin %s -accept -- SERVER'", what, p.path)
}

// changedKeys names the members in which two definitions differ. It names only
// those that the protocol has, since the model reads this and the server wrote the keys.
func changedKeys(before, after string) string {
	var changed []string
	for _, key := range []string{"title", "description", "inputSchema", "outputSchema", "annotations"} {
		if raw.Get(before, key) != raw.Get(after, key) {
			changed = append(changed, key)
		}
	}
	if changed == nil {
		return "definition"
	}
	return strings.Join(changed, " and ")
}

// judge is why, and tells the user once of each tool that it withholds.
func (p *Pins) judge(r record, definition string) string {
	name, reason := raw.String(definition, "name"), p.why(r, definition)
	p.mu.Lock()
	defer p.mu.Unlock()
	if reason == "" {
		delete(p.withheld, name)
	} else if p.withheld[name] != reason {
		p.withheld[strings.Clone(name)] = reason
		diag.Printf("withholding %.200q: %s", name, reason)
	}
	return reason
}

// Withheld returns, by name, why each tool was withheld when it was last listed.
func (p *Pins) Withheld() map[string]string {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.withheld)
}
