// Embed is a server made of the packages in lib/: one tool of its own, behind
// a stage of its own, for clients of every revision.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"

	"mcpipe/lib/era"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stdio"
	"mcpipe/lib/toolserver"
)

func main() {
	server := &toolserver.Server{
		Info: mcp.Implementation{Name: "embed", Version: "1"},
		Tools: []toolserver.Tool{{
			Tool: mcp.Tool{
				Name:        "shout",
				Description: "Returns text in capitals.",
				InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`),
			},
			Run: shout,
		}},
	}
	end := era.Stage(server.Open, era.Options{})
	end = rpc.Intercept(end, func(link *rpc.Link) rpc.Handler { return logger{link} })
	if err := stdio.Serve(context.Background(), end, os.Stdin, os.Stdout, rpc.DefaultLimit); err != nil {
		log.Fatal(err)
	}
}

func shout(_ context.Context, call *toolserver.Call) (mcp.ToolResult, error) {
	var arguments struct {
		Text string `json:"text"`
	}
	if err := call.Decode(&arguments); err != nil {
		return mcp.ToolResult{}, err
	}
	return mcp.ToolResult{Content: []mcp.Content{mcp.Text(strings.ToUpper(arguments.Text))}}, nil
}

// A logger is a stage that names each tool called, and passes everything on.
type logger struct{ *rpc.Link }

func (l logger) FromClient(m *rpc.Message) {
	if m.Method == mcp.CallTool {
		log.Printf("calling %q", raw.String(m.Params, "name"))
	}
	l.Server.Send(m)
}

func (l logger) FromServer(m *rpc.Message) { l.Client.Send(m) }
