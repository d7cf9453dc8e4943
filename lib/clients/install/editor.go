package install

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
)

// An Editor changes clients' files.
type Editor struct {
	Host clients.Host
	Info mcp.Implementation // how the check introduces itself
	Out  io.Writer          // gets results and differences

	DryRun  bool // show the difference; write nothing and start nothing
	Force   bool // replace a different entry of the same name
	NoCheck bool

	tried map[string]bool // whether each process that was checked passed
	told  []string        // the notes given so far
}

// Install adds a server to each selected file.
func (e *Editor) Install(ctx context.Context, where Selection, s Server) error {
	return where.each(e.Host, func(file clients.File) error {
		d, err := s.draft(e.Host, file.Client)
		if err != nil {
			return err
		}
		if d.chain.Missing != nil && (e.NoCheck || e.DryRun) {
			d.note("%v", d.chain.Missing)
		}
		return retry(file, func(c *config) error { return e.install(ctx, c, d) })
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
		d.note("%s cannot read %s until you save it without its %s", c.Client.Title, c.Path, strings.Join(rejected, " and "))
	}
	e.tell(d)
	path := c.Locate(c.doc, d.Name)
	old := c.doc.Get(path...)
	if configedit.Equal(old, gjson.Parse(d.encoded)) {
		fmt.Fprintf(e.Out, "%s: %s is already in %s\n", c.Client.Name, d.Name, c.Path)
		return nil
	}
	edited, err := c.doc.Set(path, d.encoded)
	if err != nil {
		return fmt.Errorf("%s: %w; add what 'mcp-cfg snippet' prints by hand", c.Path, err)
	}
	if old.Exists() && !e.Force {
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
	return e.write(ctx, c, edited, "installed "+d.Name+" in")
}

// Remove takes a server out of each selected file. It fails if none had it.
func (e *Editor) Remove(ctx context.Context, where Selection, name string) error {
	found := false
	err := where.each(e.Host, func(file clients.File) error {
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
			return e.write(ctx, c, edited, "removed "+name+" from")
		})
	})
	if err == nil && !found {
		return fmt.Errorf("found no server named %s; 'mcp-cfg list' shows each one's -client and -scope", name)
	}
	return err
}

func (e *Editor) write(ctx context.Context, c *config, edited *configedit.Document, done string) error {
	if e.DryRun {
		fmt.Fprint(e.Out, c.diff(edited))
		return c.disk.CheckWritable()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	backup, err := c.disk.Replace(edited.Bytes())
	if err != nil {
		return err
	}
	if c.disk.Linked() {
		diag.Printf("the other hard links to %s keep its old contents; a symbolic link would follow it", c.Path)
	}
	if backup != "" {
		backup = " (backup: " + backup + ")"
	}
	fmt.Fprintf(e.Out, "%s: %s %s%s\n", c.Client.Name, done, c.Path, backup)
	return nil
}
