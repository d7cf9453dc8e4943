package era_test

import (
	"context"
	"os"
	"strings"

	"mcpipe/lib/era"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stdio"
	"mcpipe/lib/toolserver"
)

// A toolserver knows only the newest revision. Behind the stage, it serves a client of 2024.
func Example() {
	server := &toolserver.Server{Info: mcp.Implementation{Name: "demo", Version: "1"}}
	client := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05"}}`)
	end := era.New(era.Options{}).To(server.Open)
	if err := stdio.Serve(context.Background(), end, client, os.Stdout, rpc.DefaultLimit); err != nil {
		panic(err)
	}
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"demo","version":"1"}}}
}
