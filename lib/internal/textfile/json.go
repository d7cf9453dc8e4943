package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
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
	text = jsonc.ToJSONInPlace(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if mistake, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{})); ok {
		return nil, fmt.Errorf("%s is not valid JSON: %s", path, describe(mistake, text))
	}
	return text, nil
}

func describe(mistake *json.SyntaxError, text []byte) string {
	before, rest := text[:mistake.Offset-1], text[mistake.Offset-1:]
	line, column := bytes.Count(before, []byte("\n")), utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	whole, _ := utf8.DecodeRune(rest) // the error has only its first byte
	what := strings.Replace(mistake.Error(), strconv.QuoteRune(rune(rest[0])), strconv.QuoteRune(whole), 1)
	return fmt.Sprintf("line %d, column %d: %s", line+1, column+1, what)
}
