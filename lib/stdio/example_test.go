package stdio_test

import (
	"context"
	"log"
	"os"
	"strings"
	"sync"

	"mcpipe/lib/rpc"
	"mcpipe/lib/stdio"
)

// The smallest server answers every request, and hangs up when it is closed.
func ExampleServe() {
	server := func(client rpc.Conn) (rpc.Conn, error) {
		var hangUp sync.Once
		return rpc.Funcs{
			OnSend: func(m *rpc.Message) {
				if m.Kind == rpc.Request {
					client.Send(m.Reply("{}"))
				}
			},
			OnClose: func(cause error) { hangUp.Do(func() { client.Close(cause) }) },
		}, nil
	}
	input := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	if err := stdio.Serve(context.Background(), server, input, os.Stdout, 0); err != nil {
		log.Fatal(err)
	}
	// Output: {"jsonrpc":"2.0","id":1,"result":{}}
}
