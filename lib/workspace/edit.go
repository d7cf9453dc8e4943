package workspace

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"mcpipe/lib/coding"
	"mcpipe/lib/textfile"
)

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

func (d difference) String() string { return notes(d.Diff, d.Note) }

func (w *Workspace) editFile(_ request, args editArgs) (difference, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	path, err := w.resolve(args.Path)
	if err != nil {
		return difference{}, err
	}
	before, saved, err := w.readAll(path)
	if err != nil {
		return difference{}, err
	}
	after := before
	for i, e := range args.Edits {
		if after, err = e.apply(after); err != nil {
			return difference{}, fmt.Errorf("%s is unchanged, because in edit %d %w", path, i+1, err)
		}
	}
	if after == before {
		return difference{Note: "the edits change nothing"}, nil
	}
	diff := udiff.Unified("a/"+path, "b/"+path, before, after)
	result := difference{Diff: clip(diff, maxOutput)}
	if len(diff) > maxOutput {
		result.Note = "the diff is cut here. "
	}
	if args.DryRun {
		result.Note += "dry run: nothing was written"
		return result, nil
	}
	return result, w.replace(path, saved.Encode([]byte(after)))
}

// readAll returns a file's text, and the coding that gives its bytes back.
func (w *Workspace) readAll(path string) (string, coding.Coding, error) {
	data, err := w.readStart(path, textfile.Limit+1)
	if err != nil {
		return "", coding.Coding{}, err
	}
	if len(data) > textfile.Limit {
		return "", coding.Coding{}, fmt.Errorf("%s is over the limit of %d MiB; change it with run_command", path, textfile.Limit>>20)
	}
	text, saved, err := coding.Decode(data)
	if err != nil || isBinary(text) {
		return "", saved, fmt.Errorf("%s is not text; change it with run_command", path)
	}
	return string(text), saved, nil
}

func (e edit) apply(text string) (string, error) {
	if e.OldText == "" {
		return "", errors.New("oldText is empty; write_file replaces a whole file")
	}
	// A model writes \n whatever the file has.
	if strings.Contains(text, "\r\n") {
		allCRLF := strings.Count(text, "\n") == strings.Count(text, "\r\n")
		if allCRLF || !strings.Contains(text, e.OldText) {
			toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
			e.OldText, e.NewText = toCRLF.Replace(e.OldText), toCRLF.Replace(e.NewText)
		}
	}
	first, last := strings.Index(text, e.OldText), strings.LastIndex(text, e.OldText)
	switch {
	case first < 0 && squeeze(e.OldText) != "" && strings.Contains(squeeze(text), squeeze(e.OldText)):
		return "", errors.New("oldText differs from the file in its white space; read the lines again and copy them exactly")
	case first < 0:
		return "", errors.New("oldText was not found; read the file again")
	case first != last && !e.ReplaceAll:
		return "", fmt.Errorf("oldText occurs more than once, first on line %d and last on line %d; include more of its surroundings, or set replaceAll",
			1+strings.Count(text[:first], "\n"), 1+strings.Count(text[:last], "\n"))
	case len(text)+strings.Count(text, e.OldText)*(len(e.NewText)-len(e.OldText)) > textfile.Limit:
		return "", fmt.Errorf("it would grow past the limit of %d MiB", textfile.Limit>>20)
	}
	return strings.ReplaceAll(text, e.OldText, e.NewText), nil
}

// squeeze drops the white space of text.
func squeeze(text string) string {
	return strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "").Replace(text)
}
