// Package configedit reads JSON, TOML and YAML files and changes one value in
// them while every other byte stays as it is.
//
// Whatever the format, values come out and go in as JSON. An edit is a splice
// of the text, and counts only once the new text has been parsed again and
// found to differ in that one value alone.
//
// Start with [Parse], [Document.Set] and [Document.Delete]. Each format has a file.
// braces.go edits a map between braces, which all three formats have.
package configedit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"

	"mcpipe/lib/internal/textfile"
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

// maxSize is smaller for the formats whose parsers are slower.
func (f Format) maxSize() int { return [...]int{textfile.MaxBytes, 16 << 20, 1 << 20}[f] }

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
	coding textfile.Coding
	text   []byte // UTF-8, without a byte-order mark
	root   gjson.Result
}

// A Member is one key of a map, with its value.
type Member struct {
	Key   string
	Value gjson.Result
}

// Parse reads a file's bytes, which must not be changed afterwards. A file with
// nothing but space and comments is an empty map. Bad syntax gives a *SyntaxError.
func Parse(format Format, data []byte) (*Document, error) {
	if limit := format.maxSize(); len(data) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB for a %s file", limit>>20, format)
	}
	text, saved, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return parseText(format, saved, text)
}

func parseText(format Format, saved textfile.Coding, text []byte) (*Document, error) {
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
func (d *Document) Text() string { return shared(d.text) }

// shared spares a copy of a large text. No document's bytes are ever changed.
func shared(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// Extras are the things in a JSON file that standard JSON does not have.
type Extras struct{ Comments, TrailingCommas, Mark, UTF16 bool }

// Extras returns those that the file has. For other formats, only UTF16 is ever set.
func (d *Document) Extras() Extras {
	var x Extras
	if d.format == JSON && !json.Valid(d.text) {
		_, x = jsonEditor{}.standardize(d.text)
	}
	x.UTF16 = !utf8.ValidString(d.coding.Mark)
	x.Mark = d.format == JSON && d.coding.Mark == "\ufeff"
	return x
}

// Get returns the value at path; with no path, the whole document.
func (d *Document) Get(path ...string) gjson.Result { return Get(d.root, path...) }

// Get returns the value at path within v. Unlike in gjson, keys are plain
// text, and the last of two equal keys wins, as it does in JavaScript.
func Get(v gjson.Result, path ...string) gjson.Result {
	for _, key := range path {
		if !v.IsObject() {
			return gjson.Result{}
		}
		var found gjson.Result
		for k, value := range v.ForEach { // not through each, which allocates
			if k.Str == key {
				found = value
			}
		}
		v = found
	}
	return v
}

// each yields a map's keys and values as they are written. Any other value has none.
func each(v gjson.Result) iter.Seq2[gjson.Result, gjson.Result] {
	if !v.IsObject() {
		v = gjson.Result{}
	}
	return v.ForEach
}

// Members lists a map's keys in order, each once and with its last value.
// Any other value has none.
func Members(v gjson.Result) []Member {
	var members []Member
	index := map[string]int{}
	for k, value := range each(v) {
		if i, seen := index[k.Str]; seen {
			members[i].Value = value
		} else {
			index[k.Str] = len(members)
			members = append(members, Member{k.Str, value})
		}
	}
	return members
}

// Set returns the document with value, a JSON object, at path. It replaces
// the whole of any earlier value and makes the maps that lead to it.
func (d *Document) Set(path []string, value string) (*Document, error) {
	if err := d.checkPath(path); err != nil {
		return nil, err
	}
	want := gjson.Parse(value)
	return d.verified(d.format.editor().set(d.text, path, want), path, want)
}

// Bounds on the maps that lead to an edited value. Each repeat of its key costs a pass over the file.
const (
	maxKeys    = 1_000_000
	maxRepeats = 10
)

// checkPath reports why the value at path cannot be edited.
func (d *Document) checkPath(path []string) error {
	v := d.root
	for i, key := range path {
		if v.Type != gjson.Null && !v.IsObject() {
			return fmt.Errorf("%s is not a map", strings.Join(path[:i], "."))
		}
		var (
			keys, repeats int
			found         gjson.Result
		)
		for k, value := range each(v) {
			keys++
			if k.Str == key {
				found, repeats = value, repeats+1
			}
		}
		v = found
		switch {
		case keys > maxKeys:
			return fmt.Errorf("the map that holds %s is over the limit of 1,000,000 keys", key)
		case repeats > maxRepeats:
			return fmt.Errorf("the key %s is given more than %d times", key, maxRepeats)
		}
	}
	return nil
}

// Becomes reports whether d turns into other when a new value is set at path and
// then deleted. The two can differ, since the maps that lead to the value stay.
func (d *Document) Becomes(other *Document, path []string) bool {
	if d.coding.Mark != other.coding.Mark || d.Get(path...).Exists() || d.checkPath(path) != nil {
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
	if err := d.checkPath(path); err != nil {
		return nil, err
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
