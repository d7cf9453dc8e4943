// Mcp-docker runs an MCP server, or any command, in a container that always goes away.
package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/stage/reconnect"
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
		Flags: append(flags.Docker(),
			&cli.StringFlag{Name: container.ReapFlag, Hidden: true},
			&cli.BoolFlag{Name: container.SidecarFlag, Hidden: true}),
		Run: run,
	})
}

func run(c *app.Context) error {
	engine := container.Engine{Program: c.String("engine"), Timeout: c.Time("engine-timeout")}
	if name := c.String(container.ReapFlag); name != "" {
		engine.Reap(name, os.Stdin, os.Stdout)
		return nil
	}
	hosts, err := proxy.ParseHosts(c.StringSlice("host"))
	if err != nil {
		return app.Usagef("%v", err)
	}
	if c.Bool(container.SidecarFlag) {
		return c.Filter(func() error { return container.Sidecar(hosts) })
	}
	spec := container.Spec{
		Engine: engine, Image: c.String("image"), Command: c.Next, Hide: c.StringSlice("hide"), Hosts: hosts,
		Network: c.String("network"), Memory: c.String("memory"), CPUs: c.String("cpus"), User: c.String("user"),
		ReadOnly: c.Bool("read-only"), Extra: c.StringSlice("docker-arg"), Limit: c.Limit(),
	}
	spec.Mounts, err = mounts(c)
	if err != nil {
		return err
	}
	spec.Env, err = variables(c)
	if err != nil {
		return err
	}
	switch {
	case len(c.Operands) > 0:
		return app.Usagef("unexpected %q; the image goes after -image, and the command after --", c.Operands[0])
	case engine.Timeout == 0:
		return app.Usagef("-engine-timeout must be more than 0")
	case len(hosts) > 0 && spec.Network != "" && spec.Network != "none":
		return app.Usagef("-host cannot be enforced on -network %s; give one of the two", spec.Network)
	case spec.Image == "" && len(spec.Command) == 0 && !spec.HasWorkspace():
		const format = "name an -image, a command after --, or a workspace with -mount DIR:%s"
		return app.Usagef(format, container.WorkspaceDir)
	}
	end := spec.End(c.Ctx)
	if len(spec.Mounts) > 0 {
		end = reconnect.New(reconnect.Options{OnlyAfterBounce: true})(end)
	}
	return c.Serve(era.Stage(end, era.Options{Modern: c.Bool("modern")}))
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
