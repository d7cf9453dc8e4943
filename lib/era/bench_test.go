package era_test

import (
	"strconv"
	"testing"

	"mcpipe/lib/era"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// BenchmarkCall measures the stage's share of a translated call, with the parsing of both messages.
func BenchmarkCall(b *testing.B) {
	const params = `{"name":"echo","arguments":{"text":"hello"}}`
	b.Run("old client", func(b *testing.B) { benchmarkCall(b, params, true) })
	b.Run("new client", func(b *testing.B) { benchmarkCall(b, mcp.Stamp(params, elicits, ""), false) })
}

func benchmarkCall(b *testing.B, params string, newServer bool) {
	result := `{"content":[{"type":"text","text":"hello"}]}`
	if newServer {
		result = mcp.Finish(mcp.CallTool, result, "")
	}
	replies := make(chan *rpc.Message, 1)
	server, _ := era.Stage(func(client rpc.Conn) (rpc.Conn, error) {
		return rpc.Funcs{OnClose: client.Close, OnSend: func(m *rpc.Message) {
			switch {
			case m.Kind != rpc.Request:
			case m.Method == mcp.CallTool:
				client.Send(m.Reply(result))
			case m.Method == mcp.Discover && newServer:
				client.Send(m.Reply(discoverResult))
			case m.Method == mcp.Initialize && !newServer:
				client.Send(m.Reply(oldInitResult))
			default:
				client.Send(m.Fail(rpc.Errorf(rpc.CodeInvalidRequest, "wrong era")))
			}
		}}, nil
	}, era.Options{})(rpc.Funcs{OnSend: func(m *rpc.Message) { replies <- m }, OnClose: func(error) {}})
	defer server.Close(nil)
	b.ReportAllocs()
	for id := 0; b.Loop(); id++ {
		server.Send(rpc.NewRequest(rpc.ID(strconv.Itoa(id)), mcp.CallTool, params))
		if reply := <-replies; reply.Error != "" {
			b.Fatal(reply.Text)
		}
	}
}
