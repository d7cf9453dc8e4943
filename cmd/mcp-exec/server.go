package main

import (
	"context"
	"slices"
	"time"

	"mcpipe/lib/app"
	"mcpipe/lib/cmdtool"
	"mcpipe/lib/rpc"
	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/sandbox/server"
	"mcpipe/lib/stage/audit"
)

// serverFlags are those that go with -server. The others are about tools, of which it makes none.
var serverFlags = []string{"server", "read", "write", "hide", "host", "net", "env", "dir", "sandbox", "audit", "debug"}

// runServer runs the server that follows "--" in the sandbox.
func runServer(c *app.Context) error {
	if len(c.Operands) > 0 || len(c.Next) == 0 {
		return app.Usagef("name the server after --, as in '%s -server -- mcp-server-memory'", name)
	}
	for _, flag := range c.FlagNames() {
		if !slices.Contains(serverFlags, flag) {
			return app.Usagef("-%s does not go with -server", flag)
		}
	}
	config, err := cmdtool.Grants(c)
	if err != nil {
		return err
	}
	log, err := audit.Open(c.String("audit"))
	if err != nil {
		return err
	}
	defer log.Close()
	config.Protect = []string{log.Path()}
	config.Refused = func(r proxy.Refusal) { auditRefusal(log, r) }
	s, err := server.Start(config, c.Next)
	if err != nil {
		// A client seldom shows stderr, so its first request gets the reason too.
		return c.Serve(func(rpc.Conn) (rpc.Conn, error) { return nil, err })
	}
	status := s.Wait(c.Ctx)
	if status != 0 {
		return app.Exit(status)
	}
	return context.Cause(c.Ctx)
}

func auditRefusal(log *audit.Log, r proxy.Refusal) {
	err := log.Write(audit.Entry{
		Time: time.Now(), Server: name, Verdict: audit.Deny, Rule: "-host", RefusedHosts: []string{r.Host.String()},
	})
	if err != nil {
		app.Logf("%v", err)
	}
}
