package serverlist

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/state"
)

const trustFormat = 1

// An Untrusted is a file of the working folder. Anyone may have put it there
// and it can start programs, so it counts only once the user has vouched for it.
type Untrusted struct {
	Path    string
	Entries []clients.Entry // as written

	digest string
}

// Trust lets the file load for as long as it stays as it was when it was read.
func (u Untrusted) Trust() error {
	record, err := trustRecord(u.Path)
	if err != nil {
		return err
	}
	return state.Save(record, trustFormat, consent{u.Path, u.digest})
}

type consent struct {
	Path   string `json:"path"`
	Digest string `json:"sha256"`
}

func trustRecord(path string) (string, error) {
	return state.Path("trust", digest([]byte(path))+".json")
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// trusted judges the very bytes that were parsed, and notes a file that is passed over.
func (l *loader) trusted(path string, data []byte, entries []clients.Entry) bool {
	u := Untrusted{Path: path, Entries: entries, digest: digest(data)}
	if record, err := trustRecord(path); err == nil && l.watch(record) {
		if given, err := state.Load[consent](record, trustFormat); err == nil && given.Digest == u.digest {
			return true
		}
	}
	if i := slices.IndexFunc(l.Untrusted, func(other Untrusted) bool { return other.Path == path }); i >= 0 {
		l.Untrusted[i].Entries = append(l.Untrusted[i].Entries, entries...) // several share an envFile
	} else {
		l.Untrusted = append(l.Untrusted, u)
	}
	return false
}

// cameLater reports whether a folder has ever been found missing. A sandbox can
// lock only what exists, so a confined server may then be the one that made it.
func cameLater(folder string, exists bool) bool {
	record, err := trustRecord(folder)
	if err != nil {
		return true
	}
	_, err = os.Lstat(record)
	if !exists && err != nil {
		_ = state.Save(record, trustFormat, consent{Path: folder}) // a list must load with no place for state too
	}
	return !exists || err == nil
}
