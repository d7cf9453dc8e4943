package configedit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Bounds on a YAML file, which aliases can make vast.
const (
	maxDepth    = 1000
	maxExpanded = 8 << 20
)

var errTooComplex = errors.New("nested deeper than 1,000 levels, or larger than 8 MiB with its aliases expanded")

func (yamlEditor) toJSON(text []byte) (string, error) {
	if rest, ok := bytes.CutPrefix(text, []byte("%YAML 1.2")); ok { // the decoder takes only 1.1 by name
		text = append([]byte("%YAML 1.1"), rest...)
	}
	var root, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&root)
	if err == nil {
		err = decoder.Decode(&second)
	}
	if err == nil {
		return "", errorIn(&second, "a second document starts here")
	}
	switch syntax, ok := errors.AsType[*yaml.LoadError](err); {
	case ok && syntax.Mark.Line == 0: // a byte that is not text
		return "", errorAt(text, min(syntax.Mark.Index, len(text)), syntax.Message)
	case ok:
		return "", &SyntaxError{syntax.Mark.Line, syntax.Mark.Column, syntax.Message}
	case !errors.Is(err, io.EOF):
		return "", err
	case root.IsZero() || root.Content[0].ShortTag() == "!!null":
		return "{}", nil
	}
	var w nodeWriter
	w.value(root.Content[0], 0)
	return string(w.json), w.err
}

func errorIn(n *yaml.Node, reason string) error { return &SyntaxError{n.Line, n.Column, reason} }

// A nodeWriter writes YAML as JSON. It follows aliases itself, so as to count their cost.
type nodeWriter struct {
	json  []byte
	spent int
	err   error
}

// enter returns the node that n stands for, or nil after an error or at a limit.
func (w *nodeWriter) enter(n *yaml.Node, depth int) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	w.spent += len(n.Value) + len(`"":,`)
	if w.err == nil && (depth > maxDepth || w.spent > maxExpanded) {
		w.err = errTooComplex
	}
	if w.err != nil {
		return nil
	}
	return n
}

func (w *nodeWriter) value(n *yaml.Node, depth int) {
	n = w.enter(n, depth)
	switch {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		w.json = append(w.json, '{')
		w.members(n, depth)
		w.json = append(bytes.TrimSuffix(w.json, []byte(",")), '}')
	case n.Kind == yaml.SequenceNode:
		w.json = append(w.json, '[')
		for _, element := range n.Content {
			w.value(element, depth+1)
			w.json = append(w.json, ',')
		}
		w.json = append(bytes.TrimSuffix(w.json, []byte(",")), ']')
	default:
		w.json = append(w.json, yamlToJSON(n)...)
	}
}

// members writes each member of a mapping, and a comma. What is merged in comes
// first, since the last of two equal keys wins.
func (w *nodeWriter) members(n *yaml.Node, depth int) {
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			w.merge(pair[1], depth+1)
		}
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := w.enter(pair[0], depth); {
		case key == nil:
			return
		case key.Kind != yaml.ScalarNode:
			w.err = errorIn(pair[0], "a key must be text")
		case pair[0].ShortTag() == "!!merge":
		case seen[key.Value]:
			w.err = errorIn(pair[0], "this key is given twice")
		default:
			seen[key.Value] = true
			w.json = append(w.json, Quote(key.Value)+":"...)
			w.value(pair[1], depth+1)
			w.json = append(w.json, ',')
		}
	}
}

func (w *nodeWriter) merge(from *yaml.Node, depth int) {
	switch n := w.enter(from, depth); {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		w.members(n, depth)
	case n.Kind == yaml.SequenceNode:
		for _, element := range slices.Backward(n.Content) {
			w.merge(element, depth+1)
		}
	default:
		w.err = errorIn(from, "only a map can be merged")
	}
}

// yamlToJSON keeps as text what JSON would not give back as it is written, such as a date or 1.10.
func yamlToJSON(n *yaml.Node) string {
	switch tag, lower := n.ShortTag(), strings.ToLower(n.Value); {
	case tag == "!!null":
		return "null"
	case tag == "!!bool" && (lower == "true" || lower == "false"):
		return lower
	case tag == "!!int" && json.Valid([]byte(n.Value)) && madeOf(n.Value, "-"):
		return n.Value
	}
	return Quote(n.Value)
}
