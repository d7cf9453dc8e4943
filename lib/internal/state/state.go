// Package state keeps what the programs store between runs: private, written
// atomically, and marked with the version of its format.
//
// [Path] and [CachePath] say where a thing belongs. [Save] and [Load] store a
// value there, and [Lock] makes processes take turns.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/robustio"
)

// CallerVariable names the caller of mcp-http for whom this process runs. Each
// caller has state and caches of their own.
const CallerVariable = "MCPIPE_CALLER"

// A base is a folder of the XDG Base Directory Specification.
type base struct{ variable, belowHome string }

var (
	lasting = base{"XDG_STATE_HOME", ".local/state"}
	cache   = base{"XDG_CACHE_HOME", ".cache"}
)

// Path returns the place of something that must last, such as a sign-in:
// below $XDG_STATE_HOME/mcpipe.
func Path(elem ...string) (string, error) { return lasting.path(elem) }

// CachePath returns the place of something that can be made again: below
// $XDG_CACHE_HOME/mcpipe.
func CachePath(elem ...string) (string, error) { return cache.path(elem) }

// Roots returns the folders that hold the state and the caches of every caller.
func Roots() []string {
	var roots []string
	for _, b := range []base{lasting, cache} {
		if root, err := b.root(); err == nil {
			roots = append(roots, root)
		}
	}
	return roots
}

func (b base) root() (string, error) {
	if folder := os.Getenv(b.variable); filepath.IsAbs(folder) {
		return filepath.Join(folder, "mcpipe"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set it or %s", err, b.variable)
	}
	return filepath.Join(home, b.belowHome, "mcpipe"), nil
}

func (b base) path(elem []string) (string, error) {
	root, err := b.root()
	if err != nil {
		return "", err
	}
	if caller := os.Getenv(CallerVariable); caller != "" {
		root = filepath.Join(root, "callers", escape(caller))
	}
	return filepath.Join(root, filepath.Join(elem...)), nil
}

// escape turns any name into one element of a path. Capitals are escaped too,
// so two names stay apart on a disk that ignores letter case.
func escape(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789_@-", c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// MakeDir makes a folder that only its owner can enter, unless it exists.
func MakeDir(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return Restrict(path)
}

// WriteFile replaces a file in one step, and makes its folders. Only its owner can read it.
func WriteFile(path string, data []byte) error {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	err = Restrict(draft.Name())
	if err == nil {
		_, err = draft.Write(data)
	}
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err == nil {
		err = robustio.Rename(draft.Name(), path) // Windows refuses while a reader has the file open
	}
	if err != nil {
		os.Remove(draft.Name())
	}
	return err
}

type document[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Save stores v as JSON of the given format.
func Save[T any](path string, format int, v T) error {
	data, err := json.Marshal(document[T]{format, v})
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'))
}

// limit is far above the size of anything that is stored.
const limit = 64 << 20

// Load reads what [Save] stored. A missing file gives [os.ErrNotExist], and one
// of another format is an error too.
func Load[T any](path string, format int) (T, error) {
	var none T
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		return none, fmt.Errorf("%s is damaged: it is not a plain file of at most %d MiB", path, limit>>20)
	}
	data, err := robustio.ReadFile(path)
	if err != nil {
		return none, err
	}
	var doc document[T]
	err = json.Unmarshal(data, &doc)
	if doc.Format != 0 && doc.Format != format {
		return none, fmt.Errorf("%s is in format %d and this release reads format %d; upgrade mcpipe",
			path, doc.Format, format)
	}
	if err != nil {
		return none, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if doc.Format == 0 {
		return none, fmt.Errorf("%s is damaged: it states no format", path)
	}
	return doc.Data, nil
}
