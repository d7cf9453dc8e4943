// Package workspace gives a model tools to read, change and run the things in one folder.
//
// The file tools run in this process. They go through an [os.Root], so they cannot
// leave the folder, and they ask a [guard.Guard] about each path. Commands run in a sandbox.
//
// Start at tools.go, which lists the tools and the function behind each.
package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/mcp"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/sandbox/run"
	"mcpipe/lib/toolserver"
)

// maxOutput bounds the text of each result, in bytes.
const maxOutput = run.DefaultMaxOutput

// A Workspace is one folder and the processes started in it.
type Workspace struct {
	opened atomic.Pointer[os.Root] // the folder; see reopen
	dir    string                  // absolute and free of links
	alias  string                  // absolute, as the user named it
	box    *sandbox.Sandbox
	guard  *guard.Guard

	changing  sync.Mutex // held from reading a file to replacing it
	hugeInput sync.Mutex // see walker.reserveMemory
	processes processes
}

// Open serves dir. Commands start there, and may write to it beside what c
// grants. In a container, which is their confinement already, they have the
// whole machine and all its variables unless c asks for a kernel sandbox.
func Open(dir string, c sandbox.Config, inContainer bool) (*Workspace, error) {
	if err := guard.CheckRoot("-workspace", dir); err != nil {
		return nil, err
	}
	alias, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(alias)
	if err != nil {
		return nil, fmt.Errorf("the workspace must be a folder: %w", err)
	}
	c.Dir = alias
	if inContainer && c.Backend != sandbox.Landlock && c.Backend != sandbox.Namespaces {
		c.Backend, c.InContainer = sandbox.None, true
		c.Env = append(os.Environ(), c.Env...)
	}
	c.Write = append(slices.Clone(c.Write), alias)
	box, err := sandbox.New(c)
	if err != nil {
		root.Close()
		return nil, err
	}
	w := &Workspace{dir: box.Dir(), alias: alias, box: box, guard: box.Guard()}
	w.opened.Store(root)
	return w, nil
}

func (w *Workspace) root() *os.Root { return w.opened.Load() }

// reopen follows the path if the user has replaced the folder, as commands do.
// Other calls may still use the old root, so closing it is left to the garbage collector.
func (w *Workspace) reopen() error {
	now, err := os.Lstat(w.dir)
	if err != nil {
		return err
	}
	if old, err := w.root().Stat("."); err == nil && os.SameFile(old, now) {
		return nil
	}
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	// A command that can write above the workspace could have put a link on the way.
	opened, _ := root.Stat(".")
	if _, links := fspath.Resolve(w.dir); len(links) > 0 || !os.SameFile(opened, now) {
		root.Close()
		return fmt.Errorf("%s has been replaced by a link; start the server again if you mean that", w.dir)
	}
	w.opened.Store(root)
	return nil
}

// Notes returns what the user should be told once, at start-up.
func (w *Workspace) Notes() []string { return w.box.Notes() }

// Close kills the processes that still run.
func (w *Workspace) Close() error {
	w.processes.killAll()
	w.root().Close()
	return w.box.Close()
}

// Server returns the workspace's tools and its one resource.
func (w *Workspace) Server(info mcp.Implementation) *toolserver.Server {
	return &toolserver.Server{
		Info: info,
		Instructions: "The workspace is the folder " + w.dir + ". Paths are relative to it, " +
			"and commands start in it. " +
			"Use run_command for what ends by itself, and start_process for servers and interactive programs.",
		Tools: w.tools(),
		Resources: []toolserver.Resource{{
			Resource: mcp.Resource{
				URI: "internal://processes/list", Name: "processes", MIMEType: "application/json",
				Description: "The processes that start_process has started.",
			},
			Read: w.processes.list,
		}},
	}
}
