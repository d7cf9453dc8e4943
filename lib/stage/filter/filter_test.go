package filter_test

import (
	"os"
	"path/filepath"
	"testing"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/filter"
	"mcpipe/lib/stage/rules"
)

// BenchmarkCall gives what the stages add to an allowed call, with no parsing and no pipes.
func BenchmarkCall(b *testing.B) {
	dir := b.TempDir()
	b.Setenv("XDG_CACHE_HOME", dir)
	allow := filepath.Join(dir, "rules.json")
	if err := os.WriteFile(allow, []byte(`{"echo":1,"bl*":1,"secret":0}`), 0o600); err != nil {
		b.Fatal(err)
	}
	for name, config := range map[string]filter.Config{
		"none":    {},
		"allow":   {Rules: rules.Config{File: allow}},
		"pin+ask": {Rules: rules.Config{Ask: []string{"delete_*"}}, Pin: filepath.Join(dir, "pins.json")},
	} {
		b.Run(name, func(b *testing.B) { benchmarkCall(b, config) })
	}
}

func benchmarkCall(b *testing.B, config filter.Config) {
	f, err := filter.New(config)
	if err != nil {
		b.Fatal(err)
	}
	call := rpc.NewRequest("12345", mcp.CallTool, `{"name":"echo","arguments":{"text":"marker"}}`)
	result := call.Reply(`{"content":[{"type":"text","text":"marker"}]}`)
	server := func(client rpc.Conn) (rpc.Conn, error) {
		return rpc.Funcs{OnClose: client.Close, OnSend: func(m *rpc.Message) {
			if m.Method == mcp.ListTools {
				client.Send(m.Reply(`{"tools":[{"name":"echo"}]}`))
			} else {
				client.Send(result)
			}
		}}, nil
	}
	replies := make(chan *rpc.Message, 1)
	conn, err := f.Stage().To(server)(rpc.Funcs{OnSend: func(m *rpc.Message) { replies <- m }, OnClose: func(error) {}})
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close(nil)
	b.ReportAllocs()
	for b.Loop() {
		conn.Send(call)
		if reply := <-replies; reply != result {
			b.Fatal(reply.Text)
		}
	}
}
