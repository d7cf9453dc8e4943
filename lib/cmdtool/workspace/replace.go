package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"mcpipe/lib/internal/safefile"
	"mcpipe/lib/internal/textfile"
)

// An original is a file as it was read, before it is replaced.
type original struct {
	path   string
	info   fs.FileInfo // nil if there is no file yet
	text   []byte      // nil unless it is text within the limit
	coding textfile.Coding
}

// load reads the file at path. If there is none, the error is [fs.ErrNotExist] and the original is still usable.
func (w *Workspace) load(path string) (original, error) {
	o := original{path: path}
	f, info, err := w.openFile(path)
	if err != nil {
		return o, err
	}
	defer f.Close()
	o.info = info
	if info.Size() > textfile.Limit {
		return o, nil
	}
	data := make([]byte, info.Size())
	if _, err := f.ReadAt(data, 0); err != nil {
		return o, err
	}
	if text, saved, err := textfile.Decode(data); err == nil && !isBinary(text) {
		o.text, o.coding = text, saved
	}
	return o, nil
}

// accepts refuses to put UTF-8 beyond ASCII into a file of an unknown encoding, such as Latin-1.
func (o original) accepts(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) && !utf8.Valid(o.text) {
		return fmt.Errorf("%s is not UTF-8, and text beyond ASCII would damage it; "+
			"keep to ASCII with edit_file, or convert the file first with run_command", o.path)
	}
	return nil
}

// replace gives a file new text, in the encoding that it had. It returns a remark for the result, or "".
func (w *Workspace) replace(o original, text []byte) (remark string, err error) {
	if o.info != nil && o.info.Mode()&0o200 == 0 {
		return "", fmt.Errorf("%s is read-only; if it should change, chmod it first", o.path)
	}
	end := w.guard.Begin()
	defer end()
	if err := w.prepare(o.path); err != nil {
		return "", err
	}
	err = w.store(o, o.coding.Encode(text))
	if errors.Is(err, safefile.ErrChanged) {
		err = errors.New("something else wrote it meanwhile; read it again")
	}
	if err != nil {
		return "", fmt.Errorf("%s was not written: %w", o.path, withoutPath(err))
	}
	if o.info != nil && safefile.Linked(o.info) {
		remark = "the file had other hard links, which keep its old contents"
	}
	return joinNotes(remark, end()), nil
}

// store replaces the original with data, atomically where it can.
func (w *Workspace) store(o original, data []byte) error {
	draft, err := safefile.NewDraft(w.root(), o.path, o.info, data, 0o666)
	if errors.Is(err, safefile.ErrOwner) { // writing the draft has shown that the disk has space
		return w.overwrite(o, data)
	}
	if err != nil {
		return err
	}
	defer draft.Discard()
	return draft.Commit()
}

// overwrite writes another user's file in place, as editors do, so that it keeps its owner.
func (w *Workspace) overwrite(o original, data []byte) error {
	f, err := w.root().OpenFile(o.path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return safefile.ErrOwner
	}
	defer f.Close()
	if now, _ := f.Stat(); !safefile.Unchanged(o.info, now) {
		return safefile.ErrChanged
	}
	return safefile.Overwrite(f, data)
}
