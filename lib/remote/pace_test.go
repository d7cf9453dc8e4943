package remote

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A counted reader adds up what is read of it.
type counted struct {
	io.Reader
	total *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.total.Add(int64(n))
	return n, err
}

// dial opens a conversation, which ends with the test.
func dial(t *testing.T, transport fakeTransport, receive func(*rpc.Message)) rpc.Conn {
	server, err := New(Config{URL: "http://localhost/mcp"})
	if err != nil {
		t.Fatal(err)
	}
	server.transport.RegisterProtocol("http", transport)
	closed := make(chan struct{})
	conn, _ := server.Open(rpc.Funcs{OnSend: receive, OnClose: func(error) { close(closed) }})
	t.Cleanup(func() { conn.Close(nil); <-closed })
	return conn
}

func idOf(request *http.Request) string {
	body, _ := io.ReadAll(request.Body)
	return raw.Get(string(body), "id")
}

func answerOf(id string, size int) io.Reader {
	return strings.NewReader(fmt.Sprintf(`data: {"jsonrpc":"2.0","id":%s,"result":"%s"}`+"\n\n", id, strings.Repeat("x", size)))
}

func TestClientThatDoesNotReadSlowsTheServerAndLosesNothing(t *testing.T) {
	for _, c := range []struct{ calls, size, most int }{
		{2 * maxHeld, 1000, maxHeld * 1100},
		{maxLarge + 4, 3 * largeMessage, (3*maxLarge + 5) * largeMessage},
	} {
		synctest.Test(t, func(t *testing.T) {
			var read atomic.Int64
			answers := make(chan *rpc.Message)
			conn := dial(t, func(r *http.Request) (int, io.Reader) {
				return 200, counted{answerOf(idOf(r), c.size), &read}
			}, func(m *rpc.Message) { answers <- m })
			for i := range c.calls {
				conn.Send(rpc.NewRequest(rpc.ID(strconv.Itoa(i)), "work", ""))
				synctest.Wait()
			}
			before := read.Load()
			time.Sleep(3 * downloadWait)
			if total := read.Load(); total != before || total > int64(c.most) {
				t.Errorf("%+v: %d bytes were read", c, total)
			}
			for range c.calls {
				if m := <-answers; len(m.Result) != c.size+2 {
					t.Errorf("%+v: got %.200s", c, m.Text)
				}
			}
		})
	}
}

func TestLargeAnswersThatHangHoldUpNoOtherForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan *rpc.Message, maxLarge+1)
		conn := dial(t, func(r *http.Request) (int, io.Reader) {
			id := idOf(r)
			if id == `"last"` {
				return 200, answerOf(id, 2*largeMessage)
			}
			return 200, io.MultiReader(io.LimitReader(answerOf(id, 2*largeMessage), 2*largeMessage), silence(time.Hour))
		}, func(m *rpc.Message) { answers <- m })
		for i := range maxLarge {
			conn.Send(rpc.NewRequest(rpc.ID(strconv.Itoa(i)), "work", ""))
		}
		synctest.Wait()
		start := time.Now()
		conn.Send(rpc.NewRequest(`"last"`, "work", ""))
		if m := <-answers; m.ID != `"last"` || time.Since(start) != downloadWait {
			t.Errorf("after %v came %.100s", time.Since(start), m.Text)
		}
	})
}
