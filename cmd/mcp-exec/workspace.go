package main

import (
	"mcpipe/lib/app"
	"mcpipe/lib/cmdtool"
	"mcpipe/lib/cmdtool/workspace"
	"mcpipe/lib/era"
	"mcpipe/lib/transport/container"
)

func serveWorkspace(c *app.Context) error {
	o, err := cmdtool.FromFlags(c)
	switch {
	case err != nil:
		return err
	case c.String("workspace") == "":
		return app.Usagef("-workspace needs a folder")
	case len(o.Commands) > 0:
		return app.Usagef("unexpected %q; -workspace serves a shell, not named commands", o.Commands[0])
	case c.IsSet("audit"):
		return app.Usagef("to audit a workspace, put 'mcp-filter -audit FILE --' before it")
	}
	for _, flag := range []string{"dir", "config", "schema", "timeout", "max-output", "tty", "dry-run", "doctor"} {
		if c.IsSet(flag) {
			return app.Usagef("-%s does not go with -workspace", flag)
		}
	}
	grants, err := cmdtool.Grants(c)
	if err != nil {
		return err
	}
	w, err := workspace.Open(c.String("workspace"), grants, container.Inside())
	if err != nil {
		return err
	}
	defer w.Close()
	for _, note := range w.Notes() {
		app.Logf("%s", note)
	}
	return c.Serve(era.Stage(w.Server(app.Info(name)).Open, era.Options{}))
}
