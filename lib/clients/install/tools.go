package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/toolserver"
)

// Tools returns list and snippet, for a model. Neither writes a file or
// starts a program, and neither takes a path to read.
func Tools(h clients.Host) []toolserver.Tool {
	where := fmt.Sprintf(`"client":{"type":"string","enum":%s},"scope":{"type":"string","enum":["user","project","local"]}`, raw.Marshal(clients.Names()))
	readOnly := &mcp.Annotations{ReadOnly: true}
	return []toolserver.Tool{{
		Tool: mcp.Tool{
			Name:        "list",
			Description: "List the MCP servers in the configs of the user's AI clients, with secrets masked.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + where + `},"additionalProperties":false}`),
			Annotations: readOnly,
		},
		Run: func(_ context.Context, call *toolserver.Call) (mcp.ToolResult, error) { return listTool(h, call) },
	}, {
		Tool: mcp.Tool{
			Name:        "snippet",
			Description: "Show the config text that adds an MCP server to a client, for the user to paste. With no chain and no url, the server is mcp-registry.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + where + `,` +
				`"name":{"type":"string","description":"The server's name."},` +
				`"chain":{"type":"array","items":{"type":"string"},"description":"The command and its arguments."},` +
				`"url":{"type":"string","description":"A remote server's address, in place of a chain."},` +
				`"env":{"type":"array","items":{"type":"string"},"description":"NAME=VALUE, or NAME to pass a variable on."},` +
				`"headers":{"type":"array","items":{"type":"string"},"description":"NAME: VALUE, where ${VAR} refers to a variable."}` +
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
	if result.Servers, err = List(h, where); err != nil {
		result.Unreadable = strings.Split(err.Error(), "\n")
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
	snippets, err := Snippets(h, where, args.Server)
	if err != nil {
		return mcp.ToolResult{}, err
	}
	return mcp.Structured(snippets[0]), nil
}
