// Mcp-docker runs an MCP server, or any command, in a container that always goes away.
package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/transport/container"
)

func main() {
	app.Main(app.Program{
		Name:    "mcp-docker",
		Summary: "Run an MCP server, or any command, in a hardened container that always goes away.",
		Usage: []string{
			"[OPTION]... -image IMAGE [-- COMMAND...]",
			"[OPTION]... -- COMMAND...",
			"[OPTION]... -mount DIR:" + container.WorkspaceDir,
		},
		Flags: append(flags.Docker(), &cli.StringFlag{Name: container.KeepFlag, Hidden: true}),
		Run:   run,
	})
}

func run(c *app.Context) error {
	engine := container.Engine{Program: c.String("engine"), Timeout: c.Time("engine-timeout")}
	if name := c.String(container.KeepFlag); name != "" {
		engine.Keep(name, os.Stdin, os.Stdout)
		return nil
	}
	spec := container.Spec{
		Engine: engine, Image: c.String("image"), Command: c.Next,
		Network: c.String("network"), Memory: c.String("memory"), CPUs: c.String("cpus"), User: c.String("user"),
		ReadOnly: c.Bool("read-only"), Extra: c.StringSlice("docker-arg"), Limit: c.Limit(),
	}
	var err error
	if spec.Mounts, err = mounts(c); err != nil {
		return err
	}
	if spec.Env, err = variables(c); err != nil {
		return err
	}
	switch {
	case len(c.Operands) > 0:
		return app.Usagef("unexpected %q; the image goes after -image, and the command after --", c.Operands[0])
	case engine.Timeout == 0:
		return app.Usagef("-engine-timeout must be more than 0")
	case spec.Image == "" && len(spec.Command) == 0 && !spec.HasWorkspace():
		return app.Usagef("name an -image, a command after --, or a workspace with -mount DIR:%s", container.WorkspaceDir)
	}
	return c.Serve(era.Stage(spec.Open, era.Options{Modern: c.Bool("modern")}))
}

func mounts(c *app.Context) ([]container.Mount, error) {
	var all []container.Mount
	for _, text := range c.StringSlice("mount") {
		mount, err := container.ParseMount(text)
		if err != nil {
			return nil, app.Usagef("-mount %s: %v", text, err)
		}
		all = append(all, mount)
	}
	return all, nil
}

func variables(c *app.Context) ([]string, error) {
	var all []string
	for _, name := range c.StringSlice("env-file") {
		more, err := container.ReadEnvFile(name)
		if err != nil {
			return nil, app.Usagef("-env-file: %v", err)
		}
		all = append(all, more...)
	}
	for _, text := range c.StringSlice("env") {
		variable, err := container.ParseVariable(text)
		if err != nil {
			return nil, app.Usagef("-env: %v", err)
		}
		all = append(all, variable)
	}
	return all, nil
}
