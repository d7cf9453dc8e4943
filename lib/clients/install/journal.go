package install

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/linediff"
	"mcpipe/lib/internal/state"
)

const (
	journalFormat = 1
	maxJournals   = 5 // so many commands can be undone
)

// A journal is what one command did, for undo. Each change is saved before it
// is made, so the journal of a command that was killed may hold one change too many.
type journal struct {
	Command string   `json:"command"`
	Changes []change `json:"changes"`

	path string
}

// A change is one write of one file.
type change struct {
	Client string   `json:"client"`
	Path   string   `json:"path"`
	Key    []string `json:"key"` // of the map of servers

	Mode    fs.FileMode `json:"mode"`              // before; 0 if there was no file
	Folders []string    `json:"folders,omitempty"` // that were made for it, innermost first

	// The file with the digest After has Added at Offset, where it had Removed.
	After   string `json:"after"`
	Offset  int    `json:"offset"`
	Added   []byte `json:"added"`
	Removed []byte `json:"removed"`

	Entries []entryChange `json:"entries"`
}

// An entryChange has an entry's JSON before and after. An entry that is absent is "".
type entryChange struct {
	Path   []string `json:"path"`
	Before string   `json:"before"`
	After  string   `json:"after"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// changeTo describes the edit of the entries at paths.
func (c *config) changeTo(edited *configedit.Document, paths [][]string) change {
	const context = 8 // bytes on each side, by which the place is found if the file changes elsewhere
	before, after := c.disk.Data, edited.Bytes()
	head, tail := linediff.Common(before, after)
	head, tail = max(head-context, 0), max(tail-context, 0)
	ch := change{
		Client: c.Client.Name, Path: c.Path, Key: c.Key, Mode: c.disk.Mode(), After: digest(after),
		Offset: head, Added: after[head : len(after)-tail], Removed: before[head : len(before)-tail],
	}
	for folder := filepath.Dir(c.Path); !fspath.Exists(folder) && folder != filepath.Dir(folder); {
		ch.Folders, folder = append(ch.Folders, folder), filepath.Dir(folder)
	}
	for _, path := range paths {
		if was, is := c.doc.Get(path...), edited.Get(path...); !configedit.Equal(was, is) {
			ch.Entries = append(ch.Entries, entryChange{path, was.Raw, is.Raw})
		}
	}
	return ch
}

// save stores the journal, or deletes it if it has no changes.
func (j *journal) save() error {
	if j.path == "" {
		folder, err := state.Path("undo")
		if err != nil {
			return err
		}
		j.path = filepath.Join(folder, fmt.Sprintf("%020d-%d.json", time.Now().UnixNano(), os.Getpid()))
	}
	if len(j.Changes) == 0 {
		return os.Remove(j.path)
	}
	return state.Save(j.path, journalFormat, j)
}

// journalPaths returns the stored journals, newest first.
func journalPaths() ([]string, error) {
	folder, err := state.Path("undo")
	entries, _ := os.ReadDir(folder) // with no folder there are none
	var paths []string
	for _, entry := range slices.Backward(entries) {
		if strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}

func dropOldJournals() {
	paths, _ := journalPaths()
	for _, path := range paths[min(len(paths), maxJournals):] {
		os.Remove(path)
	}
}
