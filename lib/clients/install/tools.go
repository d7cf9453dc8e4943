package install

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/toolserver"
)

// Tools returns list and snippet, for a model. Neither writes a file or
// starts a program, and neither takes a path to read.
func Tools(h clients.Host) []toolserver.Tool {
	where := `"client":{"type":"string","enum":` + raw.Marshal(clients.Names()) + `},` +
		`"scope":{"type":"string","enum":["user","project","local"]}`
	const texts = `"type":"array","items":{"type":"string"}`
	readOnly := &mcp.Annotations{ReadOnly: true}
	return []toolserver.Tool{{
		Tool: mcp.Tool{
			Name:        "list",
			Description: "List the MCP servers in the configs of the user's AI clients, with their values masked.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + where + `},"additionalProperties":false}`),
			Annotations: readOnly,
		},
		Run: func(_ context.Context, call *toolserver.Call) (mcp.ToolResult, error) { return listTool(h, call) },
	}, {
		Tool: mcp.Tool{
			Name: "snippet",
			Description: "Show the config text that adds an MCP server to a client, for the user to paste. " +
				"With no chain and no url, the server is mcp-registry.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + where + `,` +
				`"name":{"type":"string","description":"The server's name."},` +
				`"chain":{` + texts + `,"description":"The command and its arguments."},` +
				`"url":{"type":"string","description":"A remote server's address, in place of a chain."},` +
				`"env":{` + texts + `,"description":"NAME=VALUE, or NAME to pass a variable on."},` +
				`"headers":{` + texts + `,"description":"NAME: VALUE, where ${VAR} refers to a variable."}` +
				`},"required":["client"],"additionalProperties":false}`),
			Annotations: readOnly,
		},
		Run: func(_ context.Context, call *toolserver.Call) (mcp.ToolResult, error) { return snippetTool(h, call) },
	}}
}

// choice is the arguments that both tools have.
type choice struct {
	Client string `json:"client"`
	Scope  string `json:"scope"`
}

func listTool(h clients.Host, call *toolserver.Call) (mcp.ToolResult, error) {
	var args choice
	if err := call.Decode(&args); err != nil {
		return mcp.ToolResult{}, err
	}
	where, err := Select(h, []string{args.Client}, args.Scope, "")
	if err != nil {
		return mcp.ToolResult{}, err
	}
	var result struct {
		Servers    []Listing `json:"servers"`
		Unreadable []string  `json:"unreadable,omitempty"`
	}
	result.Servers, err = List(h, where)
	if err != nil {
		result.Unreadable = strings.Split(err.Error(), "\n")
	}
	for i, listing := range result.Servers {
		result.Servers[i] = listing.withoutValues()
	}
	return mcp.Structured(result), nil
}

func snippetTool(h clients.Host, call *toolserver.Call) (mcp.ToolResult, error) {
	var args struct {
		choice
		Server
	}
	if err := call.Decode(&args); err != nil {
		return mcp.ToolResult{}, err
	}
	_, unknown := clients.Lookup(args.Client)
	if err := errors.Join(unknown, args.Validate()); err != nil {
		return mcp.ToolResult{}, err
	}
	where, err := Select(h, []string{args.Client}, args.Scope, "")
	if err != nil {
		return mcp.ToolResult{}, err
	}
	if serverlist.ConfigOf(args.Chain) != "" || strings.Contains(strings.Join(args.Env, " "), configVariable) {
		args.variables = []string{} // a model may not have us read a file of its choice
	}
	snippets, err := Snippets(h, where, args.Server)
	if err != nil {
		return mcp.ToolResult{}, err
	}
	return mcp.Structured(snippets[0]), nil
}
