package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"mcpipe/lib/internal/linediff"
	"mcpipe/lib/internal/textfile"
)

// maxEdits bounds the edits of one call, each of which is a pass over the file.
const maxEdits = 1000

type editArgs struct {
	Path   string `json:"path"`
	Edits  []edit `json:"edits"`
	DryRun bool   `json:"dryRun,omitempty" jsonschema:"Only show the diff."`
}

type edit struct {
	OldText    string `json:"oldText" jsonschema:"Text that occurs exactly once, with its white space."`
	NewText    string `json:"newText"`
	ReplaceAll bool   `json:"replaceAll,omitempty" jsonschema:"Replace every occurrence."`
}

type difference struct {
	Diff string `json:"diff"`
	Note string `json:"note,omitempty"`
}

func (d difference) String() string { return withNotes(d.Diff, d.Note) }

func (w *Workspace) editFile(r request, args editArgs) (difference, error) {
	if len(args.Edits) > maxEdits {
		return difference{}, errors.New("the edits are over the limit of 1,000 in one call")
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	path, err := w.resolve(args.Path)
	if err != nil {
		return difference{}, err
	}
	old, err := w.load(path)
	switch {
	case err != nil:
		return difference{}, err
	case old.info.Size() > textfile.Limit:
		const format = "%s is over the limit of %d MiB; change it with run_command"
		return difference{}, fmt.Errorf(format, path, textfile.Limit>>20)
	case old.text == nil:
		return difference{}, fmt.Errorf("%s is not text; change it with run_command", path)
	}
	text := old.text
	for i, e := range args.Edits {
		if err := errors.Join(r.Err(), old.accepts(e.NewText)); err != nil {
			return difference{}, err
		}
		text, err = e.apply(text)
		if err != nil {
			return difference{}, fmt.Errorf("%s is unchanged, because in edit %d %w", path, i+1, err)
		}
	}
	if bytes.Equal(text, old.text) {
		return difference{Note: "the edits change nothing"}, nil
	}
	diff := linediff.Unified("a/"+path, "b/"+path, old.text, text, nil)
	result := difference{Diff: clip(diff, maxOutput), Note: "dry run: nothing was written"}
	if !args.DryRun {
		result.Note, err = w.replace(old, text)
	}
	if len(diff) > maxOutput {
		result.Note = joinNotes("the diff is cut here", result.Note)
	}
	return result, err
}

// apply returns text after the edit. A model writes \n whatever the file has, so
// oldText and newText get the file's line ends. The exception is an edit that
// changes only line ends, which is taken as it is.
func (e edit) apply(text []byte) ([]byte, error) {
	if e.OldText == "" {
		return nil, errors.New("oldText is empty; write_file replaces a whole file")
	}
	old, oldCRLF, newCRLF := []byte(e.OldText), []byte(toCRLF(e.OldText)), toCRLF(e.NewText)
	switch {
	case string(oldCRLF) == newCRLF, !bytes.Contains(text, []byte("\r\n")):
		newCRLF = e.NewText
	case bytes.Contains(text, oldCRLF) && (old[0] == '\n' || !bytes.Contains(text, old)):
		old = oldCRLF
	}
	first, last := bytes.Index(text, old), bytes.LastIndex(text, old)
	size := len(text) + bytes.Count(text, old)*(len(newCRLF)-len(old))
	switch {
	case first < 0 && len(withoutSpace(old)) > 0 && bytes.Contains(withoutSpace(text), withoutSpace(old)):
		return nil, errors.New("oldText differs from the file in its white space; " +
			"read the lines again and copy them exactly")
	case first < 0:
		return nil, errors.New("oldText was not found; read the file again")
	case first != last && !e.ReplaceAll:
		return nil, fmt.Errorf("oldText occurs more than once, first on line %d and last on line %d; "+
			"include more of its surroundings, or set replaceAll",
			1+bytes.Count(text[:first], []byte("\n")), 1+bytes.Count(text[:last], []byte("\n")))
	case size > textfile.Limit:
		return nil, fmt.Errorf("it would grow past the limit of %d MiB", textfile.Limit>>20)
	}
	return replaceAll(make([]byte, 0, size), text, old, e.NewText, newCRLF), nil
}

// replaceAll appends text to to, with each old replaced. The replacement is crlf on a line that
// ends in CRLF, and plain on any other. A last line with no end is treated as the line before it.
func replaceAll(to, text, old []byte, plain, crlf string) []byte {
	lastBreak := bytes.LastIndexByte(text, '\n')
	for done, lineEnd := 0, -1; ; {
		n := bytes.Index(text[done:], old)
		if n < 0 {
			return append(to, text[done:]...)
		}
		at, with := done+n, plain
		if at > lastBreak {
			lineEnd = lastBreak
		} else if at > lineEnd {
			lineEnd = at + bytes.IndexByte(text[at:], '\n')
		}
		if lineEnd > 0 && text[lineEnd-1] == '\r' {
			with = crlf
		}
		to = append(to, text[done:at]...)
		to = append(to, with...)
		done = at + len(old)
	}
}

// withoutSpace drops the white space of text.
func withoutSpace(text []byte) []byte {
	isSpace := func(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }
	return slices.DeleteFunc(slices.Clone(text), isSpace)
}
