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
	for _, c := range []struct {
		calls, size, most int
		delay             time.Duration // of the server, so that all calls are made before the first answer
	}{
		{2 * maxUnread, 1000, maxUnread * 1100, 0},
		{60, 900_000, transferBudget + overdrafts*900_000 + 60*2*smallAnswer, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var read atomic.Int64
			answers := make(chan *rpc.Message)
			conn := dial(t, func(r *http.Request) (int, io.Reader) {
				time.Sleep(c.delay)
				return 200, counted{answerOf(idOf(r), c.size), &read}
			}, func(m *rpc.Message) { answers <- m })
			for i := range c.calls {
				conn.Send(rpc.NewRequest(rpc.ID(strconv.Itoa(i)), "work", ""))
				synctest.Wait()
			}
			time.Sleep(2 * c.delay)
			before := read.Load()
			time.Sleep(3 * overdraftWait)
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

func TestClientMayWriteAllBeforeItReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan *rpc.Message)
		c := dial(t, func(r *http.Request) (int, io.Reader) { return 200, answerOf(idOf(r), 1) }, func(m *rpc.Message) { answers <- m })
		const small, large = maxUnread + 2*busyCalls, 2 * overdrafts
		start := time.Now()
		defer time.AfterFunc(time.Minute, func() { panic("Send waits for the client to read") }).Stop()
		for i := range small + large {
			params := ""
			if i >= small {
				params = raw.Array(raw.Quote(strings.Repeat("x", largeRequest)))
			}
			c.Send(rpc.NewRequest(rpc.ID(strconv.Itoa(i)), "work", params))
			synctest.Wait()
		}
		if took := time.Since(start); took != 0 {
			t.Errorf("writing took %v", took)
		}
		for range small + large {
			<-answers
		}
	})
}

func TestAnswersThatHangHoldUpAnotherOnlyBeyondTheBudget(t *testing.T) {
	const size = 2 << 20
	for hanging, wait := range map[int]time.Duration{overdrafts: 0, transferBudget/size + overdrafts + 1: overdraftWait} {
		synctest.Test(t, func(t *testing.T) {
			answers := make(chan *rpc.Message, hanging+1)
			conn := dial(t, func(r *http.Request) (int, io.Reader) {
				id := idOf(r)
				if id == `"last"` {
					return 200, answerOf(id, size)
				}
				return 200, io.MultiReader(io.LimitReader(answerOf(id, size), size), silence(time.Hour))
			}, func(m *rpc.Message) { answers <- m })
			for i := range hanging {
				conn.Send(rpc.NewRequest(rpc.ID(strconv.Itoa(i)), "work", ""))
				synctest.Wait()
			}
			start := time.Now()
			conn.Send(rpc.NewRequest(`"last"`, "work", ""))
			if m := <-answers; m.ID != `"last"` || time.Since(start) != wait {
				t.Errorf("after %v came %.100s", time.Since(start), m.Text)
			}
		})
	}
}
