package shell

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// ErrArguments is within the error for words that do not fit a tool's schema.
var ErrArguments = errors.New("bad argument")

// argumentsOf returns the arguments of a call: from its words, or else from the input.
func argumentsOf(schema string, words []string, in *Input) (string, error) {
	if len(words) == 0 && !in.isTerminal() {
		return readArguments(in)
	}
	return typed(schema, words, in.readFile)
}

// typed returns the object that KEY=VALUE words stand for under a schema. A key
// whose value is an array may be repeated, with an item each time.
func typed(schema string, words []string, readFile func(name string) ([]byte, error)) (string, error) {
	arguments, properties := "{}", raw.Get(schema, "properties")
	var names []string
	for name := range raw.Members(properties) {
		names = append(names, name)
	}
	closed := len(names) > 0 && cmp.Or(raw.Get(schema, "additionalProperties"), "false") == "false"
	for _, word := range words {
		key, text, ok := strings.Cut(word, "=")
		switch {
		case !ok || key == "":
			return "", fmt.Errorf("%w %q: write KEY=VALUE", ErrArguments, word)
		case closed && !slices.Contains(names, key):
			return "", fmt.Errorf("%w %q: the parameters are %s", ErrArguments, key, strings.Join(names, ", "))
		}
		value, err := wordValue(cmp.Or(raw.Get(properties, key), raw.Get(schema, "additionalProperties")), text, readFile)
		if err != nil {
			return "", fmt.Errorf("%w %q: %w", ErrArguments, key, err)
		}
		if earlier := raw.Get(arguments, key); earlier != "" {
			if earlier[0] != '[' || value[0] != '[' {
				return "", fmt.Errorf("%w %q: it is given twice", ErrArguments, key)
			}
			value = raw.Array(slices.AppendSeq(slices.Collect(raw.Items(earlier)), raw.Items(value))...)
		}
		arguments = raw.Set(arguments, value, key)
	}
	return arguments, nil
}

// wordValue returns the JSON for what follows the = of a word: text, or @FILE.
func wordValue(schema, text string, readFile func(name string) ([]byte, error)) (string, error) {
	name, isFile := strings.CutPrefix(text, "@")
	switch {
	case !isFile || name == "":
		return valueOf(schema, text)
	case name[0] == '@':
		return valueOf(schema, name)
	}
	data, err := readFile(name)
	if err != nil {
		return "", err
	}
	encoding := cmp.Or(raw.String(schema, "contentEncoding"), raw.String(schema, "format"))
	if encoding == "base64" || encoding == "byte" {
		return raw.Marshal(data), nil
	}
	data, _, err = textfile.Decode(data)
	if err != nil || !utf8.Valid(data) {
		return "", fmt.Errorf("%s is not text; if the tool takes base64, pipe it through base64 to KEY=@-", text)
	}
	if types := fold.Types(schema); types == nil || slices.Contains(types, "string") {
		return raw.Quote(string(data)), nil // also if it happens to be JSON
	}
	return valueOf(schema, string(data))
}

// valueOf returns text as JSON of a type that schema allows. With no type, it
// is JSON if it can be read so.
func valueOf(schema, text string) (string, error) {
	types, literal := fold.Types(schema), strings.TrimSpace(text)
	kind, allows := typeOf(literal), func(name string) bool { return slices.Contains(types, name) }
	switch {
	case kind != "" && types == nil, kind != "string" && allows(kind), kind == "integer" && allows("number"):
		return literal, nil
	case types == nil || allows("string"):
		return raw.Quote(text), nil
	case allows("array") && !strings.HasPrefix(literal, "["):
		item, err := valueOf(raw.Get(schema, "items"), text)
		return raw.Array(item), err
	}
	return "", fmt.Errorf("%.200q is not a JSON %s", text, strings.Join(types, " or "))
}

// typeOf returns the type of JSON text as schemas name it, or "" if it is not JSON.
func typeOf(text string) string {
	if !json.Valid([]byte(text)) {
		return ""
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n == math.Trunc(n) {
		return "integer"
	}
	byFirstByte := map[byte]string{'{': "object", '[': "array", '"': "string", 't': "boolean", 'f': "boolean", 'n': "null"}
	return cmp.Or(byFirstByte[text[0]], "number")
}

// readArguments reads a JSON object, or nothing.
func readArguments(in *Input) (string, error) {
	data, err := in.readFile("-")
	if err != nil {
		return "", fmt.Errorf("%ws: %w", ErrArguments, err)
	}
	doc, err := configedit.Parse(configedit.JSON, data)
	if err != nil {
		return "", fmt.Errorf("%ws: the input must be one JSON object, or empty, unless KEY=@- takes it as text: %w",
			ErrArguments, err)
	}
	return strings.TrimSpace(doc.Get().Raw), nil
}
