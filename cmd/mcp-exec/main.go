// Mcp-exec serves command-line programs as MCP tools, and runs them in a sandbox.
package main

import (
	"os"
	"time"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/cmdtool"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/run"
)

const name = "mcp-exec"

// maxBinary is the most that model providers take as one picture.
const maxBinary = 3 << 20

// maxTimeout is what a call may ask for by default. A first build often takes minutes.
const maxTimeout = 10 * time.Minute

func main() {
	sandbox.Enter()
	app.Main(app.Program{
		Name:    name,
		Summary: "Serve commands as MCP tools, made from their own help and run in a sandbox.",
		Usage: []string{
			"[OPTION]... COMMAND...",
			"[OPTION]... [-config FILE] [-schema FILE] [-workspace DIR] [COMMAND]...",
			"-server [OPTION]... -- NEXT...",
			"-doctor [OPTION]... [COMMAND]...",
		},
		Flags: flags.Exec(run.DefaultMaxOutput),
		Run:   serve,
	})
}

func options(c *app.Context) (cmdtool.Options, error) {
	o, err := cmdtool.FromFlags(c)
	if err == nil {
		o.Sandbox, err = cmdtool.Grants(c)
	}
	o.ConfigFile, o.SchemaFile, o.AuditFile = c.String("config"), c.String("schema"), c.String("audit")
	o.Timeout, o.MaxOutput = c.Time("timeout"), c.Size("max-output")
	o.Terminal, o.DryRun = c.Bool("tty"), c.Bool("dry-run")
	if !c.IsSet("timeout") {
		o.MaxTimeout = maxTimeout
	}
	if !c.IsSet("max-output") {
		o.MaxBinary = maxBinary
	}
	switch {
	case err != nil:
		return o, err
	case o.MaxOutput == 0:
		return o, app.Usagef("-max-output must be more than 0")
	case !o.HasCommands() && !c.IsSet("workspace") && !c.Bool("doctor"):
		return o, app.Usagef("name a command to serve, as in '%s jq'", name)
	}
	return o, nil
}

func serve(c *app.Context) error {
	if c.Bool("server") {
		return runServer(c)
	}
	o, err := options(c)
	if err != nil {
		return err
	}
	if c.Bool("doctor") {
		if !cmdtool.Doctor(c.Ctx, os.Stdout, o, c.String("workspace")) {
			return app.Exit(1)
		}
		return nil
	}
	if c.IsSet("workspace") {
		return serveWorkspace(c, o)
	}
	return serveCommands(c, o)
}

func serveCommands(c *app.Context, o cmdtool.Options) error {
	set, err := cmdtool.New(o)
	if err != nil {
		return err
	}
	defer set.Close()
	return set.Serve(c, app.Info(name))
}
