package workspace

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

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
	before, code, err := w.readAll(path)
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
	if after, err = code.NewEncoder().String(after); err != nil {
		return difference{}, err
	}
	return result, w.replace(path, after)
}

// readAll returns a file's text, and the encoding that gives its bytes back.
func (w *Workspace) readAll(path string) (string, encoding.Encoding, error) {
	f, info, err := w.openFile(path)
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	if info.Size() > textfile.Limit {
		return "", nil, fmt.Errorf("%s is over the limit of %d MiB; change it with run_command", path, textfile.Limit>>20)
	}
	data, err := io.ReadAll(io.LimitReader(f, 2*textfile.Limit))
	if err != nil {
		return "", nil, err
	}
	code := encoding.Nop
	switch string(data[:min(2, len(data))]) {
	case "\xff\xfe":
		code = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "\xfe\xff":
		code = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	text, _ := code.NewDecoder().Bytes(data)
	if again, _ := code.NewEncoder().Bytes(text); isBinary(text) || string(again) != string(data) {
		return "", nil, fmt.Errorf("%s is not text; change it with run_command", path)
	}
	return string(text), code, nil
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
	case first < 0 && strings.Contains(squeeze(text), squeeze(e.OldText)):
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
