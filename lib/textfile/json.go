package textfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// maxBrackets bounds nesting, since the parser recurses without a bound of its own.
const maxBrackets = 1_000_000

// ReadJSON is [Read] for JSON that may have comments and trailing commas. It
// returns standard JSON in which every value has kept its offset. An error names
// the file, and the line and column of a mistake.
func ReadJSON(path string) ([]byte, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("%s is over the limit of %d objects and lists", path, maxBrackets)
	}
	// The line end closes a comment on the last line.
	text, err = hujson.Standardize(append(text, '\n'))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %s", path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return text, nil
}
