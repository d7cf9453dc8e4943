// Package state keeps what the programs store between runs: private, written
// atomically, and marked with the version of its format.
package state

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// Path returns the place of something that must last, such as a sign-in:
// below $XDG_STATE_HOME/mcpipe.
func Path(elem ...string) (string, error) {
	return below("XDG_STATE_HOME", filepath.Join(".local", "state"), elem)
}

// CachePath returns the place of something that can be made again: below
// $XDG_CACHE_HOME/mcpipe.
func CachePath(elem ...string) (string, error) { return below("XDG_CACHE_HOME", ".cache", elem) }

func below(variable, underHome string, elem []string) (string, error) {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set it or %s", err, variable)
		}
		base = filepath.Join(home, underHome)
	}
	return filepath.Join(base, "mcpipe", filepath.Join(elem...)), nil
}

// WriteFile replaces a file that only its owner can read, making its folders.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o600)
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
	data, err := os.ReadFile(path)
	if err != nil {
		return none, err
	}
	var doc document[T]
	err = json.Unmarshal(data, &doc)
	if doc.Format != 0 && doc.Format != format {
		return none, fmt.Errorf("%s is in format %d and this release reads format %d; upgrade mcpipe", path, doc.Format, format)
	}
	if err != nil {
		return none, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if doc.Format == 0 {
		return none, fmt.Errorf("%s is damaged: it states no format", path)
	}
	return doc.Data, nil
}
