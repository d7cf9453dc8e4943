package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A change reports what was done to a path.
type change struct {
	Path   string `json:"path"`
	Result string `json:"result"`
	Note   string `json:"note,omitempty"`
}

func (c change) String() string { return withNotes(c.Path+": "+c.Result, c.Note) }

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (w *Workspace) writeFile(_ request, args writeArgs) (change, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	path, err := w.resolve(args.Path)
	if err != nil {
		return change{}, err
	}
	if namesFolder(args.Path) {
		return change{}, fmt.Errorf("%s names a folder; add the name of the file", args.Path)
	}
	old, err := w.load(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return change{}, err
	}
	if err := old.accepts(args.Content); err != nil {
		return change{}, err
	}
	// read_text_file hides a byte order mark, and a model writes \n whatever the file has.
	text, ends := args.Content, ""
	if old.coding.Mark != "" {
		text = strings.TrimPrefix(text, "\ufeff")
	}
	if allCRLF(old.text) && strings.Contains(text, "\n") && !strings.Contains(text, "\r") {
		text, ends = toCRLF(text), ", with the file's CRLF line ends"
	}
	content := []byte(text)
	remark, err := w.replace(old, content)
	return change{path, fmt.Sprintf("wrote %d bytes%s", len(old.coding.Encode(content)), ends), remark}, err
}

func allCRLF(text []byte) bool {
	lines := bytes.Count(text, []byte("\n"))
	return lines > 0 && lines == bytes.Count(text, []byte("\r\n"))
}

func toCRLF(text string) string {
	return strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
}

// prepare readies path to be written.
func (w *Workspace) prepare(path string) error {
	if err := w.checkChange(path); err != nil {
		return err
	}
	return w.root().MkdirAll(filepath.Dir(path), 0o777)
}

type pathArgs struct {
	Path string `json:"path"`
}

func (w *Workspace) createDirectory(_ request, args pathArgs) (change, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	path, err := w.resolve(args.Path)
	if err != nil {
		return change{}, err
	}
	if info, err := w.root().Stat(path); err == nil && info.IsDir() {
		return change{Path: path, Result: "exists already"}, nil
	}
	end := w.guard.Begin() // a new folder can complete a repository
	defer end()
	if err := w.prepare(path); err != nil {
		return change{}, err
	}
	if err := w.root().Mkdir(path, 0o777); err != nil {
		return change{}, err
	}
	return change{path, "created", end()}, nil
}

type moveArgs struct {
	Source      string `json:"source"`
	Destination string `json:"destination" jsonschema:"The whole new path, not the folder to move into."`
}

func (w *Workspace) moveFile(_ request, args moveArgs) (change, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	from, err := w.resolveEntry(args.Source)
	if err != nil {
		return change{}, err
	}
	to, err := w.resolveEntry(args.Destination)
	if err != nil {
		return change{}, err
	}
	source, err := w.root().Lstat(from)
	if err != nil {
		return change{}, err
	}
	if err := w.checkChange(from); err != nil {
		return change{}, err
	}
	// Where the file system ignores case, a new spelling names the source itself.
	existing, err := w.root().Lstat(to)
	respelled := err == nil && from != to && strings.EqualFold(from, to) && os.SameFile(source, existing)
	switch {
	case err == nil && !respelled:
		return change{}, fmt.Errorf("%s exists; give the whole new path, or remove it first", to)
	case namesFolder(args.Destination) && !source.IsDir():
		return change{}, fmt.Errorf("%s names a folder; give the whole new path", args.Destination)
	case !respelled && within(to, from):
		return change{}, fmt.Errorf("%s cannot be moved into itself", from)
	}
	end := w.guard.Begin()
	defer end()
	if err := w.prepare(to); err != nil {
		return change{}, err
	}
	if err := w.root().Rename(from, to); err != nil {
		return change{}, fmt.Errorf("cannot move %s to %s: %w", from, to, withoutPath(err))
	}
	return change{to, "moved here from " + from, end()}, nil
}
