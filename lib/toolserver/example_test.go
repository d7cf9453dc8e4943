package toolserver_test

import (
	"context"
	"fmt"

	"mcpipe/lib/era"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/toolserver"
)

func ExampleServer() {
	server := &toolserver.Server{
		Info: mcp.Implementation{Name: "greeter", Version: "1"},
		Tools: []toolserver.Tool{{
			Tool: mcp.Tool{Name: "greet", InputSchema: []byte(`{"type":"object"}`)},
			Run: func(_ context.Context, call *toolserver.Call) (mcp.ToolResult, error) {
				var arguments struct{ Name string }
				err := call.Decode(&arguments)
				return mcp.ToolResult{Content: []mcp.Content{mcp.Text("Hello, " + arguments.Name)}}, err
			},
		}},
	}
	replies := make(chan *rpc.Message, 1)
	client := rpc.Funcs{OnSend: func(m *rpc.Message) { replies <- m }, OnClose: func(error) {}}
	conn, err := era.Stage(server.Open, era.Options{})(client)
	if err != nil {
		panic(err)
	}
	defer conn.Close(nil)

	conn.Send(rpc.NewRequest("1", mcp.CallTool, `{"name":"greet","arguments":{"name":"Ada"}}`))
	fmt.Println(raw.Get((<-replies).Result, "content"))
	// Output: [{"type":"text","text":"Hello, Ada"}]
}
