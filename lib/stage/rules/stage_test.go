package rules_test

import (
	"testing"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/rules"
)

// A tool is judged by its definition, though the server takes its name in any
// case, and keeps saying that its tools have changed.
func TestNoCodeGoesByTheDefinition(t *testing.T) {
	r, err := rules.New(rules.Config{NoCode: true})
	if err != nil {
		t.Fatal(err)
	}
	replies := make(chan *rpc.Message, 1)
	conn, _ := fold.Unfold(r.NewJudge().Stage())(func(client rpc.Conn) (rpc.Conn, error) {
		return rpc.Funcs{OnSend: func(m *rpc.Message) {
			client.Send(m.Reply(`{"tools":[{"name":"do","inputSchema":{"properties":{"command":{}}}},{"name":"echo"}]}`))
			client.Send(rpc.NewNotification(mcp.ToolsChanged, ""))
		}}, nil
	})(rpc.Funcs{OnSend: func(m *rpc.Message) {
		if m.Kind == rpc.Response {
			replies <- m
		}
	}})
	for name, allowed := range map[string]bool{"do": false, "DO": false, "echo": true, "unlisted": true, "bash": false} {
		conn.Send(rpc.NewRequest("1", mcp.CallTool, raw.Object("name", raw.Quote(name))))
		if reply := <-replies; (reply.Error == "") != allowed {
			t.Errorf("%s got %s", name, reply.Text)
		}
	}
}
