package textfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// maxDepth bounds nesting, since the parser recurses without a bound of its own.
const maxDepth = 1000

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
	if tooDeep(string(text)) {
		return nil, fmt.Errorf("%s is nested deeper than the limit of %d", path, maxDepth)
	}
	// The line end closes a comment on the last line.
	text, err = hujson.Standardize(append(text, '\n'))
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %s", path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return text, nil
}

// tooDeep counts the brackets that stand outside strings and comments.
func tooDeep(text string) bool {
	depth := 0
	for text != "" && depth <= maxDepth {
		c := text[0]
		switch text = text[1:]; {
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		case c == '"':
			text = text[min(stringEnd(text)+1, len(text)):]
		case c == '/' && strings.HasPrefix(text, "/"):
			_, text, _ = strings.Cut(text, "\n")
		case c == '/' && strings.HasPrefix(text, "*"):
			_, text, _ = strings.Cut(text[1:], "*/")
		}
	}
	return depth > maxDepth
}

// stringEnd returns the offset of the quote that ends a string, given what follows its first.
func stringEnd(text string) (at int) {
	for ; at < len(text) && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}
