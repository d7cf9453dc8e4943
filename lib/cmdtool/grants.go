package cmdtool

import (
	"slices"

	"mcpipe/lib/app"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/transport/container"
)

// ReadGrants returns the sandbox that mcp-helpschema's flags describe. It grants no writing and no network.
func ReadGrants(c *app.Context) (sandbox.Config, error) {
	config := sandbox.Config{Read: c.StringSlice("read"), Hide: c.StringSlice("hide"), Env: c.StringSlice("env")}
	if c.IsSet("sandbox") {
		backend, err := sandbox.ParseBackend(c.String("sandbox"))
		if err != nil {
			return config, app.Usagef("%v", err)
		}
		config.Backend = backend
	} else if container.Inside() && !slices.ContainsFunc(sandbox.Doctor(), func(c sandbox.Check) bool { return c.OK }) {
		config.Backend = sandbox.None // the container is the confinement
	}
	return config, nil
}

// Grants returns the sandbox that mcp-exec's flags describe.
func Grants(c *app.Context) (sandbox.Config, error) {
	config, err := ReadGrants(c)
	config.Dir = c.String("dir")
	config.Write = c.StringSlice("write")
	config.Net = c.Bool("net")
	if _, bad := proxy.ParseHosts(c.StringSlice("host")); bad != nil {
		return config, app.Usagef("%v", bad)
	}
	config.Hosts = c.StringSlice("host")
	return config, err
}
