// Package textfile reads the files that users write, as their editors save them:
// with a byte order mark, in UTF-16, with CRLF, or as JSON with comments.
//
// Start with [Read] and [ReadJSON]. [ReadBytes] and [Decode] are for a file that will be written back.
package textfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limit is the size of the largest file that is read.
const Limit = 64 << 20

// Read returns a file's text as UTF-8 with no byte order mark. A mark may say
// that the file is UTF-16.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), Limit+1))
	if len(text) > Limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, Limit>>20)
	}
	return text, err
}

// Expand replaces a leading ~ in a path, which no shell has done for a client's config.
func Expand(path string) string {
	if rest, found := CutHome(path); found {
		if home, err := os.UserHomeDir(); err == nil {
			return home + rest
		}
	}
	return path
}

// CutHome returns what follows the ~ of a path that starts at the user's home.
func CutHome(path string) (rest string, found bool) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path[1:], true
	}
	return path, false
}
