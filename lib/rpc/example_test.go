package rpc_test

import (
	"fmt"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func ExampleParse() {
	m := rpc.Parse(`{"jsonrpc":"2.0", "id":7, "method":"tools/call", "params":{"name":"echo"}}`)
	fmt.Println(m.Method, raw.String(m.Member("name")))
	fmt.Println(m.WithID("8").Text)
	fmt.Println(m.Reply(`{"content":[]}`).Text)
	// Output:
	// tools/call echo
	// {"jsonrpc":"2.0", "id":8, "method":"tools/call", "params":{"name":"echo"}}
	// {"jsonrpc":"2.0","id":7,"result":{"content":[]}}
}

// A signer is the Handler of a stage that adds its name to each result.
type signer struct {
	*rpc.Link
	name string
}

func (s signer) FromClient(m *rpc.Message) {
	if m.Kind != rpc.Request {
		s.Server.Send(m)
		return
	}
	s.Server.Forward(m, func(reply *rpc.Message) {
		if reply.Error == "" {
			seen := raw.Append(raw.Get(reply.Result, "seenBy"), raw.Quote(s.name))
			reply = reply.WithResult(raw.Set(reply.Result, seen, "seenBy"))
		}
		s.Client.Send(reply)
	})
}

func (s signer) FromServer(m *rpc.Message) { s.Client.Send(m) }

func sign(name string) rpc.Stage {
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return signer{link, name} })
	}
}

// A request passes the stages of a Chain in their order, and its response in reverse.
func ExampleChain() {
	emptyResults := func(client rpc.Conn) (rpc.Conn, error) {
		answer := func(m *rpc.Message) { client.Send(m.Reply("{}")) }
		return rpc.Funcs{OnSend: answer, OnClose: client.Close}, nil
	}
	client := rpc.Funcs{
		OnSend:  func(m *rpc.Message) { fmt.Println(m.Text) },
		OnClose: func(error) { fmt.Println("the server hung up") },
	}
	server, err := rpc.Chain(sign("first"), sign("second")).To(emptyResults)(client)
	if err != nil {
		panic(err)
	}
	server.Send(rpc.NewRequest("1", "ping", ""))
	server.Close(nil)
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"seenBy":["second","first"]}}
	// the server hung up
}
