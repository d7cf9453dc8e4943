package shell

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// ErrArguments is within the error for words that do not fit a tool's schema.
var ErrArguments = errors.New("bad argument")

// typed returns the object that KEY=VALUE words stand for under a schema. A key
// whose value is an array may be repeated, with an item each time.
func typed(schema string, words []string) (string, error) {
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
		value, err := valueOf(raw.Get(properties, key), text)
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
	return "", fmt.Errorf("%q is not a JSON %s", text, strings.Join(types, " or "))
}

// typeOf returns the type of JSON text as schemas name it, or "" if it is not JSON.
func typeOf(text string) string {
	if !json.Valid([]byte(text)) {
		return ""
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n == math.Trunc(n) {
		return "integer"
	}
	return cmp.Or(map[byte]string{'{': "object", '[': "array", '"': "string", 't': "boolean", 'f': "boolean", 'n': "null"}[text[0]], "number")
}

// readArguments reads a JSON object, or nothing.
func readArguments(input io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(input, rpc.DefaultLimit+1))
	if err != nil {
		return "", err
	}
	if len(data) > rpc.DefaultLimit {
		return "", fmt.Errorf("%ws: the input is over the limit of %d MiB", ErrArguments, rpc.DefaultLimit>>20)
	}
	doc, err := configedit.Parse(configedit.JSON, data)
	if err != nil {
		return "", fmt.Errorf("%ws: the input must be one JSON object, or empty: %w", ErrArguments, err)
	}
	return strings.TrimSpace(doc.Get().Raw), nil
}
