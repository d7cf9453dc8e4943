// Package document reads JSON, TOML and YAML files and changes one value in
// them while every other byte stays as it is.
//
// Whatever the format, values come out and go in as JSON. An edit is a splice
// of the text, and counts only once the new text has been parsed again and
// found to differ in that one value alone.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/coding"
)

// A Format is a file's syntax.
type Format int

// The formats. JSON includes JSONC: comments and trailing commas are read and
// kept, and a file that has none gains none.
const (
	JSON Format = iota
	TOML
	YAML
)

func (f Format) String() string { return [...]string{"JSON", "TOML", "YAML"}[f] }

// maxFileSize is the size of the largest file of any format.
const maxFileSize = 256 << 20

// maxSize is smaller for the formats whose parsers are slower.
func (f Format) maxSize() int { return [...]int{maxFileSize, 16 << 20, 1 << 20}[f] }

func (f Format) editor() editor { return [...]editor{jsonEditor{}, tomlEditor{}, yamlEditor{}}[f] }

// An editor knows one format. Its set and remove are given only text that
// toJSON accepts or set made, and a path that leads through maps.
type editor interface {
	toJSON(text []byte) (string, error)
	set(text []byte, path []string, value gjson.Result) []byte
	remove(text []byte, path []string) []byte
}

// A Document is a parsed file whose top level is a map. It never changes:
// edits return a new one.
type Document struct {
	format Format
	coding coding.Coding
	text   []byte // UTF-8, without a byte-order mark
	root   gjson.Result
}

// A Member is one key of a map, with its value.
type Member struct {
	Key   string
	Value gjson.Result
}

// Parse reads a file's bytes. A file with nothing but space and comments is
// an empty map. Bad syntax gives a *SyntaxError.
func Parse(format Format, data []byte) (*Document, error) {
	if limit := format.maxSize(); len(data) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB for a %s file", limit>>20, format)
	}
	text, saved, err := coding.Decode(data)
	if err != nil {
		return nil, err
	}
	return parseText(format, saved, text)
}

func parseText(format Format, saved coding.Coding, text []byte) (*Document, error) {
	view, err := format.editor().toJSON(text)
	if err != nil {
		return nil, err
	}
	root := gjson.Parse(view)
	if !root.IsObject() {
		start := len(text) - len(bytes.TrimLeft(text, space))
		return nil, errorAt(text, start, "the top level is not a map of settings")
	}
	return &Document{format, saved, text, root}, nil
}

// Bytes returns the file, in the encoding that it came in.
func (d *Document) Bytes() []byte { return d.coding.Encode(d.text) }

// Text returns the file as UTF-8, without a byte-order mark.
func (d *Document) Text() string { return string(d.text) }

// IsPlainJSON reports whether the file is JSON with no comment or trailing comma.
func (d *Document) IsPlainJSON() bool { return json.Valid(d.text) }

// Get returns the value at path; with no path, the whole document.
func (d *Document) Get(path ...string) gjson.Result { return Get(d.root, path...) }

// Get returns the value at path within v. Unlike in gjson, keys are plain
// text, and the last of two equal keys wins, as it does in JavaScript.
func Get(v gjson.Result, path ...string) gjson.Result {
	for _, key := range path {
		var found gjson.Result
		if v.IsObject() {
			v.ForEach(func(k, value gjson.Result) bool {
				if k.Str == key {
					found = value
				}
				return true
			})
		}
		v = found
	}
	return v
}

// Members lists a map's keys in order, each once and with its last value.
// Any other value has none.
func Members(v gjson.Result) []Member {
	if !v.IsObject() {
		return nil
	}
	var members []Member
	index := map[string]int{}
	v.ForEach(func(k, value gjson.Result) bool {
		if i, seen := index[k.Str]; seen {
			members[i].Value = value
		} else {
			index[k.Str] = len(members)
			members = append(members, Member{k.Str, value})
		}
		return true
	})
	return members
}

// Set returns the document with value, a JSON object, at path. It replaces
// the whole of any earlier value and makes the maps that lead to it.
func (d *Document) Set(path []string, value string) (*Document, error) {
	if err := d.leadsThroughMaps(path); err != nil {
		return nil, err
	}
	want := gjson.Parse(value)
	return d.verified(d.format.editor().set(d.text, path, want), path, want)
}

func (d *Document) leadsThroughMaps(path []string) error {
	parent := d.root
	for i, key := range path[:len(path)-1] {
		if parent = Get(parent, key); parent.Type != gjson.Null && !parent.IsObject() {
			return fmt.Errorf("%s is not a map", strings.Join(path[:i+1], "."))
		}
	}
	return nil
}

// Becomes reports whether d has no value at path, and turns into other when
// one is set there and deleted again. That leaves the maps that lead to it.
func (d *Document) Becomes(other *Document, path []string) bool {
	if d.coding.Mark != other.coding.Mark || d.Get(path...).Exists() || d.leadsThroughMaps(path) != nil {
		return false
	}
	e := d.format.editor()
	return bytes.Equal(e.remove(e.set(d.text, path, gjson.Parse("{}")), path), other.text)
}

// Delete returns the document without the value at path.
func (d *Document) Delete(path []string) (*Document, error) {
	if !d.Get(path...).Exists() {
		return d, nil
	}
	return d.verified(d.format.editor().remove(d.text, path), path, gjson.Result{})
}

// ErrUnsafe reports a layout in which an edit would have changed the meaning
// of something else, as when a YAML alias refers to the edited value.
var ErrUnsafe = errors.New("the file's layout does not let this one value change alone")

func (d *Document) verified(text []byte, path []string, want gjson.Result) (*Document, error) {
	edited, err := parseText(d.format, d.coding, text)
	if err != nil || !changedOnly(d.root, edited.root, path, want) {
		return nil, ErrUnsafe
	}
	return edited, nil
}
