package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/mask"
	"mcpipe/lib/era"
	"mcpipe/lib/mcp"
	"mcpipe/lib/transport/child"
)

// checkTimeout is how long the main clients wait for a server to start.
const checkTimeout = 30 * time.Second

// desktopEnv returns the little that a client started from the desktop passes on.
func desktopEnv(h clients.Host) map[string]string {
	env := map[string]string{"PATH": "/usr/bin:/bin"}
	// A sign-in opens a browser.
	names := strings.Fields("HOME USER LOGNAME TMPDIR BROWSER DISPLAY WAYLAND_DISPLAY XAUTHORITY")
	if h.OS == "windows" {
		names = strings.Fields(`PATH PATHEXT SYSTEMROOT SYSTEMDRIVE COMSPEC TEMP USERPROFILE USERNAME
			APPDATA LOCALAPPDATA PROGRAMFILES`)
	}
	for _, name := range names {
		if value, set := h.Env(name); set {
			env[name] = value
		}
	}
	return env
}

// command returns the process that the client will start for d, with
// references filled in from our own environment. It shows their values to secrets.
func (d *draft) command(h clients.Host, secrets *mask.Masker) (cmd child.Command) {
	secrets.Learn(d.Entry)
	env := desktopEnv(h)
	if d.file.Scope == clients.Project { // its programs go by name
		env["PATH"], _ = h.Env("PATH")
		h.Dir = d.startIn
	}
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		if value, err := d.Env[name].Expand(h); err != nil {
			d.note("checking without %s: %v", name, err)
		} else {
			env[name] = value
			secrets.Value(name, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.Env = append(cmd.Env, name+"="+env[name])
	}
	for _, word := range append([]clients.Text{d.Command}, d.Args...) {
		value, err := word.Expand(h)
		if err != nil {
			value = word.String()
		}
		cmd.Argv = append(cmd.Argv, value)
	}
	cmd.Dir = cmp.Or(d.startIn, filepath.VolumeName(h.Dir)+string(filepath.Separator))
	return cmd
}

// check starts d's chain as its client will, unless that same process has
// been tried already.
func (e *Editor) check(ctx context.Context, d *draft) error {
	if d.chain.Missing != nil {
		return d.chain.Missing
	}
	var secrets mask.Masker
	cmd := d.command(e.Host, &secrets)
	e.tell(d)
	key := fmt.Sprintf("%q %q %q", cmd.Argv, cmd.Env, cmd.Dir)
	if passed, tried := e.tried[key]; passed {
		return nil
	} else if tried {
		return errors.New("the chain fails in the same way")
	}
	var stderr child.Tail
	cmd.Stderr = &stderr
	tools, err := countTools(ctx, cmd, e.Info, cmp.Or(d.StartupTimeout, checkTimeout))
	if err != nil {
		said := secrets.Text(strings.TrimSpace(err.Error()+"\n"+stderr.String()), &secrets)
		err = fmt.Errorf("the chain fails when started from %s with a bare environment: %s\n"+
			"pass variables with -env NAME and give files by their full paths, or use -no-check",
			cmd.Dir, strings.ReplaceAll(said, "\n", "\n    "))
	} else {
		fmt.Fprintf(e.Out, "%s starts and lists %s\n", d.Name, plural(tools, "tool"))
	}
	if e.tried == nil {
		e.tried = map[string]bool{}
	}
	e.tried[key] = err == nil
	return err
}

func countTools(ctx context.Context, cmd child.Command, info mcp.Implementation, timeout time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var tools []string
	session, err := mcp.Dial(ctx, era.Stage(cmd.Open, era.Options{}), info, nil)
	if err == nil {
		tools, err = session.List(ctx, mcp.Tools)
		session.End(err)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %v (-startup-timeout allows more)", timeout)
	}
	return len(tools), err
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
