package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
)

// Undo takes back the last install, remove or adopt that has not been undone.
//
// It goes through the changes backwards. So the clients have their servers again before
// the list loses them, and a run that is cut short can be repeated.
func (e *Editor) Undo(ctx context.Context) error {
	paths, err := journalPaths()
	if err != nil || len(paths) == 0 {
		return cmp.Or(err, errors.New("there is nothing to undo"))
	}
	j, err := state.Load[journal](paths[0], journalFormat)
	if err != nil {
		return fmt.Errorf("%w; delete it to undo the command before", err)
	}
	fmt.Fprintf(e.Out, "undoing %s\n", j.Command)
	var conflicts []error
	for _, ch := range slices.Backward(j.Changes) {
		client, err := clients.Lookup(ch.Client)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if client.Name == clients.Registry && j.Command == "adopt" && len(conflicts) > 0 {
			diag.Printf("%s is left as it is, since it has a server that no client has", ch.Path)
			continue
		}
		var conflict error
		err = retry(clients.File{Client: client, Path: ch.Path, Key: ch.Key}, func(c *config) (err error) {
			conflict, err = e.revert(c, ch)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w; once that is fixed, run undo again", client.Name, err)
		}
		if conflict != nil {
			conflicts = append(conflicts, conflict)
		}
	}
	if !e.DryRun {
		conflicts = append(conflicts, os.Remove(paths[0]))
	}
	return errors.Join(conflicts...)
}

// revert takes back one change. The conflict names the entries that were to be put back, but have changed since.
func (e *Editor) revert(c *config, ch change) (conflict, err error) {
	var restored *configedit.Document
	untouched := c.disk.Exists() && digest(c.disk.Data) == ch.After
	if untouched {
		restored, err = c.Parse(ch.spliced(c.disk.Data, ch.Offset))
	} else {
		restored, conflict, err = ch.revertEntries(c)
	}
	switch {
	case err != nil:
		return nil, err
	case restored == c.doc:
		fmt.Fprintf(e.Out, "%s: nothing to take back in %s\n", c.Client.Name, c.Path)
		return conflict, nil
	case e.DryRun:
		fmt.Fprint(e.Out, c.diff(restored))
		return conflict, c.disk.CheckWritable()
	case untouched && ch.Mode == 0:
		return nil, e.unmake(c, ch)
	}
	backup, err := c.disk.Replace(restored.Bytes())
	if err != nil {
		return nil, err
	}
	if !untouched {
		e.report(c, "restored the entries, and kept later changes, in", backup)
		return conflict, nil
	}
	e.report(c, "restored", "")
	// We may have made it private, for a secret that is now gone.
	if c.disk.Mode() != ch.Mode && c.disk.Mode() == ch.Mode&^0o077 {
		err = os.Chmod(c.disk.Target, ch.Mode)
	}
	return nil, err
}

// unmake deletes a file that the change made, and the folders that were made for it.
func (e *Editor) unmake(c *config, ch change) error {
	if err := c.disk.Delete(); err != nil {
		return err
	}
	for _, folder := range ch.Folders {
		os.Remove(folder) // unless something else is there by now
	}
	e.report(c, "deleted", "")
	return nil
}

// spliced returns data with the old text in place of the new, which is at offset.
func (ch change) spliced(data []byte, offset int) []byte {
	return slices.Concat(data[:offset], ch.Removed, data[offset+len(ch.Added):])
}

// revertEntries takes back each entry that is still as the change left it.
func (ch change) revertEntries(c *config) (restored *configedit.Document, conflict, err error) {
	work := *c
	for _, entry := range ch.Entries {
		name, now := entry.Path[len(entry.Path)-1], work.doc.Get(entry.Path...)
		switch {
		case configedit.Equal(now, gjson.Parse(entry.Before)):
		case !configedit.Equal(now, gjson.Parse(entry.After)) && entry.Before == "":
			diag.Printf("%s in %s has changed since, and stays", name, c.Path)
		case !configedit.Equal(now, gjson.Parse(entry.After)):
			changed := fmt.Errorf("%s in %s has changed since, and is not put back", name, c.Path)
			conflict = errors.Join(conflict, changed)
		case entry.Before == "":
			work.doc, err = work.without(entry.Path)
		default:
			work.doc, err = work.doc.Set(entry.Path, entry.Before)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %s: %w", c.Path, name, err)
		}
	}
	// If the text that we wrote is still there, the old text also brings back comments and order.
	if at := bytes.Index(c.disk.Data, ch.Added); at >= 0 && work.doc != c.doc {
		if spliced, err := c.Parse(ch.spliced(c.disk.Data, at)); err == nil && sameSettings(spliced, work.doc, c.Key) {
			return spliced, conflict, nil
		}
	}
	return work.doc, conflict, nil
}

// sameSettings reports whether two documents mean the same. An empty map of servers counts as none.
func sameSettings(a, b *configedit.Document, key []string) bool {
	if len(configedit.Members(b.Get(key...))) == 0 && !a.Get(key...).Exists() {
		if trimmed, err := b.Delete(key); err == nil {
			b = trimmed
		}
	}
	return configedit.Equal(a.Get(), b.Get())
}
