package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/clients/mask"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/linediff"
	"mcpipe/lib/internal/safefile"
	"mcpipe/lib/internal/textfile"
)

// A config is a client's file, read for one edit.
type config struct {
	clients.File
	disk *safefile.File
	doc  *configedit.Document
}

// maxAttempts lets a dozen installs that start together all succeed.
const maxAttempts = 16

// retry reads a file and calls edit, and starts over if another program wrote
// the file in between.
func retry(file clients.File, edit func(*config) error) error {
	for range maxAttempts {
		disk, err := safefile.Read(file.Path)
		if err != nil {
			return err
		}
		doc, err := file.Parse(disk.Data)
		if err != nil {
			return fmt.Errorf("%w; the file is left as it is: correct it first", err)
		}
		if err := edit(&config{file, disk, doc}); !errors.Is(err, safefile.ErrChanged) {
			return err
		}
		diag.Printf("%s changed meanwhile; reading it again", file.Path)
	}
	return fmt.Errorf("%s: %w; quit %s and try again", file.Path, safefile.ErrChanged, file.Client.Title)
}

// diff shows how edited differs from the file, with secrets masked.
func (c *config) diff(edited *configedit.Document) string {
	var old, all mask.Masker
	entries := c.EntriesIn(c.doc)
	old.Learn(entries...)
	all.Learn(entries...)
	all.Learn(c.EntriesIn(edited)...)
	from := c.Path
	if !c.disk.Exists() {
		from = "/dev/null"
	}
	hide := func(text string) string { return all.Text(text, &old) }
	return linediff.Unified(from, c.Path, c.doc.Text(), edited.Text(), hide)
}

// without returns the document with no entry at path.
//
// A file cannot show whether its map of servers came with the entry or was
// there before, empty, nor how it was spaced. A backup can: if adding and
// deleting the entry turns it into what is left now, it is what was there.
func (c *config) without(path []string) (*configedit.Document, error) {
	edited, err := c.doc.Delete(path)
	if err != nil {
		return nil, err
	}
	left := edited.Bytes()
	for _, backup := range c.disk.Backups() {
		data, near := readNear(backup, left)
		if !near {
			continue
		}
		if bytes.Equal(data, left) {
			break
		}
		if before, err := configedit.Parse(c.Client.Format, data); err == nil && before.Becomes(edited, path) {
			return before, nil
		}
	}
	return edited, nil
}

// readNear reads a backup if it may differ from text in one small place alone.
func readNear(backup string, text []byte) (data []byte, near bool) {
	const small = 4 << 10 // far more than the maps around an entry take
	info, err := os.Stat(backup)
	if err != nil || max(int(info.Size())-len(text), len(text)-int(info.Size())) > small {
		return nil, false
	}
	data, err = textfile.ReadBytes(backup)
	head, tail := linediff.Common(data, text)
	return data, err == nil && len(text)-head-tail <= small
}
