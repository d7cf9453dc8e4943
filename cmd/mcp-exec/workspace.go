package main

import (
	"mcpipe/lib/app"
	"mcpipe/lib/cmdtool"
	"mcpipe/lib/cmdtool/workspace"
	"mcpipe/lib/era"
	"mcpipe/lib/transport/container"
)

// serveWorkspace serves a workspace, and beside it any commands that o names.
func serveWorkspace(c *app.Context, o cmdtool.Options) error {
	switch {
	case c.String("workspace") == "":
		return app.Usagef("-workspace needs a folder")
	case c.IsSet("audit"):
		return app.Usagef("to audit a workspace, put 'mcp-filter -audit FILE --' before it")
	}
	unfit := []string{"dir", "dry-run"}
	if !o.HasCommands() {
		unfit = append(unfit, "timeout", "max-output", "tty")
	}
	for _, flag := range unfit {
		if c.IsSet(flag) {
			return app.Usagef("-%s does not go with -workspace", flag)
		}
	}
	grants := o.Sandbox
	grants.Protect = o.Files()
	w, err := workspace.Open(c.String("workspace"), grants, container.Inside())
	if err != nil {
		return err
	}
	defer w.Close()
	for _, note := range w.Notes() {
		app.Logf("%s", note)
	}
	server := w.Server(app.Info(name))
	if !o.HasCommands() {
		return c.Serve(era.Stage(server.Open, era.Options{}))
	}
	o.Beside, o.Sandbox.Dir = server, c.String("workspace")
	return serveCommands(c, o)
}
