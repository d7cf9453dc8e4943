package stdio_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/rpc"
	"mcpipe/lib/stdio"
)

const maxOpen = 20_000

func TestOpenCallsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var input strings.Builder
		for id := range maxOpen + 3 {
			fmt.Fprintf(&input, `{"jsonrpc":"2.0","id":%d,"method":"a"}`+"\n", id)
		}
		input.WriteString(rpc.NewCancel("7", "").Text + "\n")
		got, answers := make(chan *rpc.Message, 2*maxOpen), make(chan *rpc.Message, 2*maxOpen)
		var client rpc.Conn
		var end rpc.End = func(c rpc.Conn) (rpc.Conn, error) {
			client = c
			return rpc.Funcs{OnSend: func(m *rpc.Message) { got <- m }, OnClose: func(error) {}}, nil
		}
		r, w := io.Pipe()
		go func() { w.CloseWithError(stdio.Serve(t.Context(), end, strings.NewReader(input.String()), w, 0)) }()
		go func() { _ = rpc.ReadLines(r, 0, func(m *rpc.Message) { answers <- m }) }()

		if synctest.Wait(); len(got) != maxOpen || len(answers) != 0 {
			t.Fatalf("the server has %d calls and the client %d answers", len(got), len(answers))
		}
		client.Send((<-got).Reply("{}"))
		if synctest.Wait(); len(got) != maxOpen || (<-answers).Result != "{}" {
			t.Fatalf("after one answer the server has %d calls", len(got))
		}
		for range 2 {
			if refusal := <-answers; !strings.Contains(refusal.Error, "limit of 20000 open calls") {
				t.Fatal(refusal.Text)
			}
		}
		for range maxOpen {
			<-got
		}
		if m := <-got; m.Cancels() != "7" {
			t.Fatal("the input was not read on:", m.Text)
		}
		client.Close(nil)
	})
}

func TestThirtyLargeCallsHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var input []io.Reader
		large := strings.Repeat("x", 5<<20)
		for id := range 30 {
			input = append(input, strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"a","params":["`, id)),
				strings.NewReader(large), strings.NewReader("\"]}\n"))
		}
		input = append(input, strings.NewReader(`{"jsonrpc":"2.0","id":30,"method":"last"}`))
		start, calls := time.Now(), 0
		var end rpc.End = func(client rpc.Conn) (rpc.Conn, error) {
			time.AfterFunc(time.Second, func() { client.Close(nil) })
			return rpc.Funcs{OnClose: func(error) {}, OnSend: func(*rpc.Message) {
				if time.Since(start) == 0 {
					calls++
				}
			}}, nil
		}
		if err := stdio.Serve(t.Context(), end, io.MultiReader(input...), io.Discard, 0); err != nil || calls != 31 {
			t.Errorf("the server got %d calls at once: %v", calls, err)
		}
	})
}
