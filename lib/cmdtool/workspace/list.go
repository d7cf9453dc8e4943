package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"
)

type entry struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Size   *int64 `json:"size,omitempty"`   // of a file
	Target string `json:"target,omitempty"` // of a symlink
}

func (w *Workspace) describe(path string, info fs.FileInfo) entry {
	e := entry{Name: filepath.Base(path), Type: kind(info.Mode())}
	if info.Mode().IsRegular() {
		e.Size = new(info.Size())
	} else if !info.IsDir() {
		e.Target, _ = w.root().Readlink(path)
	}
	return e
}

func (e entry) String() string {
	switch {
	case e.Size != nil:
		return fmt.Sprintf("%s (%d bytes)", e.Name, *e.Size)
	case e.Target != "":
		return e.Name + " -> " + e.Target
	case e.Type == "directory":
		return e.Name + "/"
	}
	return e.Name + " (" + e.Type + ")"
}

type fileInfo struct {
	entry
	Permissions string    `json:"permissions"`
	Modified    time.Time `json:"modified"`
}

func (f fileInfo) String() string {
	const format = "%s\ntype: %s\npermissions: %s\nmodified: %s"
	return fmt.Sprintf(format, f.entry, f.Type, f.Permissions, f.Modified.Format(time.RFC3339))
}

func (w *Workspace) getFileInfo(_ request, args pathArgs) (fileInfo, error) {
	path, err := w.resolveEntry(args.Path)
	if err != nil {
		return fileInfo{}, err
	}
	info, err := w.root().Lstat(path)
	if err != nil {
		return fileInfo{}, err
	}
	return fileInfo{
		entry:       w.describe(path, info),
		Permissions: fmt.Sprintf("%03o", info.Mode().Perm()),
		Modified:    info.ModTime().UTC().Truncate(time.Second),
	}, nil
}

type listArgs struct {
	Path string `json:"path,omitempty" jsonschema:"The default is the whole workspace."`
}

type listing struct {
	Entries []entry `json:"entries"`
	Note    string  `json:"note,omitempty"`
}

func (l listing) String() string { return withNotes(joinLines(l.Entries), l.Note) }

func joinLines[T any](items []T) string {
	var text strings.Builder
	for _, item := range items {
		fmt.Fprintln(&text, item)
	}
	return text.String()
}

// A quota is the number of bytes that a result can still take.
type quota int

// itemCost is the JSON around an item's text.
const itemCost = 32

// spend counts an item with n bytes of text, and reports whether it fits.
func (q *quota) spend(n int) bool {
	*q -= quota(n + itemCost)
	return *q >= 0
}

func (w *Workspace) listDirectory(r request, args listArgs) (listing, error) {
	path, err := w.resolve(args.Path)
	if err != nil {
		return listing{}, err
	}
	walker, end := w.walker(r, true)
	defer end()
	entries, err := walker.readDir(path)
	if err != nil {
		return listing{}, err
	}
	if len(entries) == 0 {
		return listing{[]entry{}, "the folder is empty"}, nil
	}
	var result listing
	left := quota(maxOutput)
	for i, found := range entries {
		e, at := entry{Name: found.name, Type: kind(found.kind)}, filepath.Join(path, found.name)
		if info, err := w.root().Lstat(at); err == nil { // it may have gone since
			e = w.describe(at, info)
		}
		if !left.spend(len(e.String())) {
			result.Note = fmt.Sprintf("%d more entries are left out; search_files finds them by name", len(entries)-i)
			break
		}
		result.Entries = append(result.Entries, e)
	}
	return result, nil
}

type treeArgs struct {
	listArgs
	Depth          int  `json:"depth,omitempty" jsonschema:"How many levels to show. The default is as many as fit."`
	IncludeIgnored bool `json:"includeIgnored,omitempty" jsonschema:"Also show what .gitignore excludes."`
}

type tree struct {
	Tree string `json:"tree"`
	Note string `json:"note,omitempty"`
	omissions
}

func (t tree) String() string { return withNotes(t.Tree, t.Note, t.note()) }

// directoryTree shows as many whole levels as fit, which tells more of a large
// tree than all of its first branch would.
func (w *Workspace) directoryTree(r request, args treeArgs) (tree, error) {
	if args.Depth < 0 {
		return tree{}, errors.New("depth cannot be negative")
	}
	top, err := w.resolve(args.Path)
	if err != nil {
		return tree{}, err
	}
	walker, end := w.walker(r, args.IncludeIgnored)
	defer end()
	var shown tree
	for depth := 1; ; depth++ {
		text, deeper, err := walker.drawTree(top, depth)
		switch {
		case errors.Is(err, errFull) && depth == 1:
			return tree{Tree: text, Note: "the rest is left out; search_files finds files by name"}, nil
		case errors.Is(err, errFull):
			shown.Note = fmt.Sprintf("levels below %d are left out; name a folder to see more", depth-1)
			return shown, nil
		case err != nil:
			return tree{}, err
		}
		shown = tree{Tree: cmp.Or(text, "[the folder is empty]"), omissions: walker.omitted}
		if !deeper || depth == args.Depth {
			return shown, nil
		}
	}
}

var errFull = errors.New("the result is full")

// drawTree draws depth levels below top, and reports whether there may be more.
func (w *walker) drawTree(top string, depth int) (text string, deeper bool, err error) {
	var lines strings.Builder
	w.omitted = omissions{}
	w.visit = func(n node) error {
		line := strings.Repeat("  ", n.depth-1) + n.name
		if n.kind.IsDir() {
			line += "/"
		}
		if lines.Len()+len(line) >= maxOutput {
			return errFull
		}
		lines.WriteString(line + "\n")
		if n.kind.IsDir() && n.depth == depth {
			deeper = true
			return fs.SkipDir
		}
		return nil
	}
	err = w.walk(top)
	return lines.String(), deeper, err
}
