package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tidwall/jsonc"
)

// ReadJSON is [Read] for JSON that may have comments and trailing commas. It
// returns standard JSON, at most 10,000 deep, in which every value has kept its
// offset. An error names the file, and the line and column of a mistake.
func ReadJSON(path string) ([]byte, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	if text = jsonc.ToJSONInPlace(text); len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{})); ok {
		before := text[:mistake.Offset-1]
		line, column := bytes.Count(before, []byte("\n")), utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		return nil, fmt.Errorf("%s is not valid JSON: line %d, column %d: %w", path, line+1, column+1, mistake)
	}
	return text, nil
}
