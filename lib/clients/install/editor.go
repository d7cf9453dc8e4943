package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/registry/serverlist"
)

// An Editor changes clients' files.
type Editor struct {
	Host clients.Host
	Info mcp.Implementation // how the check introduces itself
	Out  io.Writer          // gets results and differences

	DryRun  bool // show the difference; write nothing and start nothing
	Force   bool // replace a different entry of the same name
	NoCheck bool

	journal *journal        // of the command that is running
	tried   map[string]bool // whether each process that was checked passed
	told    []string        // the notes given so far
}

// Install adds a server to each selected file.
func (e *Editor) Install(ctx context.Context, where Selection, s Server) error {
	e.journal = &journal{Command: "install"}
	return where.each(e.Host, func(file clients.File) error {
		d, err := s.draft(e.Host, file)
		if err != nil {
			return err
		}
		if d.chain.Missing != nil && (e.NoCheck || e.DryRun) {
			d.note("%v", d.chain.Missing)
		}
		err = retry(file, func(c *config) error { return e.install(ctx, c, d) })
		if err != nil || file.Client.Name != clients.Registry || file.Scope != clients.User || e.DryRun {
			return err
		}
		list, _ := serverlist.Load(e.Host, where.path) // we have just written it
		return e.passVariables(ctx, list.Path, list.Variables())
	})
}

// tell gives each of d's notes once.
func (e *Editor) tell(d *draft) {
	for _, note := range d.notes {
		if !slices.Contains(e.told, note) {
			e.told = append(e.told, note)
			diag.Printf("%s", note)
		}
	}
}

func (e *Editor) install(ctx context.Context, c *config, d *draft) error {
	if rejected := c.Client.Rejects(c.doc); rejected != nil {
		d.note("%s cannot read %s until you save it without its %s",
			c.Client.Title, c.Path, strings.Join(rejected, " and "))
	}
	path := c.Locate(c.doc, d.Name)
	old, encoded, replace := c.doc.Get(path...), d.encoded, e.Force
	if entry := c.Client.Decode(d.Name, old); !e.Force && d.extends(entry) {
		encoded, replace = c.Client.Passing(entry, d.listed), true
	}
	if configedit.Equal(old, gjson.Parse(encoded)) {
		e.tell(d)
		fmt.Fprintf(e.Out, "%s: %s is already in %s\n", c.Client.Name, d.Name, c.Path)
		return nil
	}
	if d.secret {
		if err := c.checkUnshared(ctx); err != nil {
			return fmt.Errorf("a value looks like a secret, and %w: "+
				"keep it in a variable, and pass that with -env NAME, or write ${NAME} in single quotes", err)
		}
		c.disk.Private = true
	}
	e.tell(d)
	edited, err := c.doc.Set(path, encoded)
	if err != nil {
		return fmt.Errorf("%s: %w; add what 'mcp-cfg snippet' prints by hand", c.Path, err)
	}
	if old.Exists() && !replace {
		fmt.Fprint(e.Out, c.diff(edited))
		return fmt.Errorf("%s has a different %s: replace it with -force, or choose another -name", c.Path, d.Name)
	}
	if !e.NoCheck && !e.DryRun && d.URL == nil {
		if err := e.check(ctx, d); err != nil {
			return err
		}
	}
	if old.Exists() && !e.DryRun {
		fmt.Fprint(e.Out, c.diff(edited))
	}
	return e.write(ctx, c, edited, [][]string{path}, "installed "+d.Name+" in")
}

// Remove takes a server out of each selected client. It fails if none had it.
func (e *Editor) Remove(ctx context.Context, where Selection, name string) error {
	e.journal = &journal{Command: "remove"}
	found := false
	err := where.each(e.Host, func(target clients.File) error {
		file := where.holder(e.Host, target, name)
		return retry(file, func(c *config) error {
			path := c.Locate(c.doc, name)
			if !c.doc.Get(path...).Exists() {
				return nil
			}
			found = true
			edited, err := c.without(path)
			if err != nil {
				return fmt.Errorf("%s: %w; remove the entry by hand", c.Path, err)
			}
			return e.write(ctx, c, edited, [][]string{path}, "removed "+name+" from")
		})
	})
	if err == nil && !found {
		return fmt.Errorf("found no server named %s; 'mcp-cfg list' shows each one's -client and -scope", name)
	}
	return err
}

// write replaces a file by edited, in which the entries at paths have changed. It records that for undo first.
func (e *Editor) write(
	ctx context.Context, c *config, edited *configedit.Document, paths [][]string, done string,
) error {
	if e.DryRun {
		fmt.Fprint(e.Out, c.diff(edited))
		return c.disk.CheckWritable()
	}
	if err := cmp.Or(context.Cause(ctx), c.disk.CheckWritable()); err != nil {
		return err
	}
	j := e.journal
	j.Changes = append(j.Changes, c.changeTo(edited, paths))
	if err := j.save(); err != nil {
		return fmt.Errorf("%s is left as it is, since the change cannot be recorded for undo: %w", c.Path, err)
	}
	backup, err := c.disk.Replace(edited.Bytes())
	if err != nil && backup == "" && c.disk.Exists() { // then it was not written
		j.Changes = j.Changes[:len(j.Changes)-1]
		return errors.Join(err, j.save())
	}
	if err != nil {
		return err
	}
	dropOldJournals()
	if c.disk.Private && c.disk.Mode()&0o077 != 0 && e.Host.OS != "windows" {
		diag.Printf("%s may now hold a secret, so only you can read it", c.Path)
	}
	e.report(c, done, backup)
	return nil
}

func (e *Editor) report(c *config, done, backup string) {
	if c.disk.Linked() {
		diag.Printf("the other hard links to %s keep its old contents; a symbolic link would follow it", c.Path)
	}
	if backup != "" {
		backup = " (backup: " + backup + ")"
	}
	fmt.Fprintf(e.Out, "%s: %s %s%s\n", c.Client.Name, done, c.Path, backup)
}
