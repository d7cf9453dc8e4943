package httpd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/mux"
	"mcpipe/lib/transport/httpd/auth"
)

// These tests run on a fake clock, and fail if any goroutine outlives the server.

// pipes is a listener with no network and no buffers.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p *pipes) Close() error   { close(p.closed); return nil }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// send writes text on a new connection.
func (p *pipes) send(t *testing.T, text string) net.Conn {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	p.conns <- theirs
	if _, err := io.WriteString(ours, text); err != nil {
		t.Fatal(err)
	}
	return ours
}

func request(method, session, body string) string {
	return fmt.Sprintf("%s /mcp HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer t\r\nContent-Type: application/json\r\n"+
		"Accept: text/event-stream\r\nMcp-Session-Id: %s\r\nContent-Length: %d\r\n\r\n%s", method, session, len(body), body)
}

const (
	limit = 1 << 20
	hello = `{"jsonrpc":"2.0","id":0,"method":"initialize"}`
	ping  = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

func want(t *testing.T, conn net.Conn, status int) *http.Response {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil || response.StatusCode != status {
		t.Fatalf("got %v, %v; want status %d", response, err, status)
	}
	return response
}

func (p *pipes) open(t *testing.T) string {
	t.Helper()
	return want(t, p.send(t, request("POST", "", hello)), 200).Header.Get("Mcp-Session-Id")
}

// newTestServer returns a server of end that takes the token "t".
func newTestServer(t *testing.T, end rpc.End, opts Options) *Server {
	tokens, err := auth.NewTokens(auth.TokenOptions{Extra: "t"})
	if err != nil {
		t.Fatal(err)
	}
	opts.Backend = func(auth.Caller, func(error)) (rpc.Stage, rpc.End, error) { return nil, end, nil }
	opts.Access.Tokens, opts.Multiplex, opts.Idle, opts.Drain = tokens, mux.Share, time.Hour, time.Second
	return New(opts)
}

// onFakeClock runs test against a server with room for one session. Its end
// answers all requests but "hold", and gives test each client.
func onFakeClock(t *testing.T, test func(*testing.T, *pipes, <-chan rpc.Conn)) {
	onFakeClockWith(t, Options{MaxSessions: 1, Limit: limit}, test)
}

func onFakeClockWith(t *testing.T, opts Options, test func(*testing.T, *pipes, <-chan rpc.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		clients := make(chan rpc.Conn, 10)
		end := func(client rpc.Conn) (rpc.Conn, error) {
			clients <- client
			hangUp := sync.OnceFunc(func() { client.Close(nil) })
			return rpc.Funcs{OnClose: func(error) { hangUp() }, OnSend: func(m *rpc.Message) {
				if m.Kind == rpc.Request && m.Method != "hold" {
					client.Send(m.Reply("{}"))
				}
			}}, nil
		}
		server := newTestServer(t, end, opts)
		listener := &pipes{make(chan net.Conn), make(chan struct{})}
		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() { _ = server.Serve(ctx, listener) })
		defer time.Sleep(time.Second) // for which net/http lingers on a body that it has not read
		defer serving.Wait()
		defer stop()
		test(t, listener, clients)
	})
}

func TestSlowRequestsAreBounded(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, _ <-chan rpc.Conn) {
		start := time.Now()
		_, _ = io.ReadAll(p.send(t, "POST /mcp HTTP/1.1\r\n"))
		if took := time.Since(start); took != requestTimeout {
			t.Errorf("half a header was borne for %v", took)
		}
		want(t, p.send(t, strings.TrimSuffix(request("POST", "", hello), "}")), 408)
	})
}

func TestQuietStreamLivesAndKeepsItsSession(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, clients <-chan rpc.Conn) {
		session := p.open(t)
		stream := want(t, p.send(t, request("GET", session, "")), 200)
		client := <-clients
		time.AfterFunc(3*time.Hour+time.Second, func() { client.Send(rpc.NewNotification("late", "")) })
		comments := 0
		for lines := bufio.NewScanner(stream.Body); !strings.Contains(lines.Text(), "late"); {
			if !lines.Scan() {
				t.Fatal("the stream ended")
			}
			comments += strings.Count(lines.Text(), ": keep-alive")
		}
		if comments != int(3*time.Hour/heartbeat) {
			t.Errorf("%d comments came", comments)
		}
	})
}

func TestStalledReaderSlowsItsServerAndThenLosesItsStream(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, clients <-chan rpc.Conn) {
		session := p.open(t)
		want(t, p.send(t, request("GET", session, "")), 200)
		start, client := time.Now(), <-clients
		for range 100 {
			client.Send(rpc.NewNotification("flood", `{"x":"`+strings.Repeat("x", 100<<10)+`"}`))
		}
		if took := time.Since(start); took != stallTimeout {
			t.Errorf("the server was held up for %v", took)
		}
		want(t, p.send(t, request("POST", session, ping)), 200)
	})
}

func TestAbandonedSessionMakesRoom(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, _ <-chan rpc.Conn) {
		first := p.open(t)
		want(t, p.send(t, request("POST", "", hello)), 503)
		time.Sleep(abandonedAfter + time.Second)
		second := p.open(t)
		want(t, p.send(t, request("POST", first, ping)), 404)
		for range 3 { // use puts off its expiry
			time.Sleep(50 * time.Minute)
			want(t, p.send(t, request("POST", second, ping)), 200)
		}
		time.Sleep(61 * time.Minute)
		want(t, p.send(t, request("POST", second, ping)), 404)
	})
}

func TestListeningSessionGivesUpItsSlot(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, _ <-chan rpc.Conn) {
		stream := want(t, p.send(t, request("GET", p.open(t), "")), 200)
		go func() { _, _ = io.Copy(io.Discard, stream.Body) }()
		want(t, p.send(t, request("POST", "", hello)), 503)
		time.Sleep(abandonedAfter + time.Second)
		p.open(t)
	})
}

func TestSealedSessionOutlastsEvictionButNotIdlenessOrAge(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	writeErr := os.WriteFile(path, []byte(strings.Repeat("k", minKeySize)), 0o600)
	key, err := ReadSessionKey(path)
	if err := errors.Join(writeErr, err); err != nil {
		t.Fatal(err)
	}
	onFakeClockWith(t, Options{MaxSessions: 1, Limit: limit, SessionKey: key}, func(t *testing.T, p *pipes, _ <-chan rpc.Conn) {
		first := p.open(t)
		time.Sleep(2 * abandonedAfter)
		second := p.open(t)
		time.Sleep(2 * abandonedAfter)
		want(t, p.send(t, request("POST", first, ping)), 200)
		time.Sleep(2 * time.Hour)
		want(t, p.send(t, request("POST", first, ping)), 404)
		time.Sleep(sealLifetime)
		want(t, p.send(t, request("POST", second, ping)), 404)
	})
}

func TestStalledReaderDoesNotSlowASharedServer(t *testing.T) {
	onFakeClockWith(t, Options{MaxSessions: 1, Limit: limit, Shared: true}, func(t *testing.T, p *pipes, clients <-chan rpc.Conn) {
		want(t, p.send(t, request("GET", p.open(t), "")), 200)
		start, client := time.Now(), <-clients
		change := rpc.NewNotification(mcp.ToolsChanged, `{"x":"`+strings.Repeat("x", 100<<10)+`"}`)
		for range 2 * maxBehind / len(change.Text) {
			client.Send(change)
		}
		if took := time.Since(start); took != 0 {
			t.Errorf("the server was held up for %v", took)
		}
	})
}

// large returns the start of a request with a body of the largest size, and the rest.
func large(session string) (start, rest string) {
	body := ping + strings.Repeat(" ", limit-len(ping))
	return strings.TrimSuffix(request("POST", session, body), body), body
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, _ <-chan rpc.Conn) {
		session := p.open(t)
		start, rest := large(session)
		var uploads []net.Conn
		for range budgetFor(limit) / limit {
			uploads = append(uploads, p.send(t, start))
		}
		synctest.Wait()
		want(t, p.send(t, request("POST", session, ping)), 200)

		began := time.Now()
		time.AfterFunc(time.Second, func() { uploads[0].Close() })
		want(t, p.send(t, start+rest), 200)
		if took := time.Since(began); took != time.Second {
			t.Errorf("a body waited %v for room", took)
		}

		uploads[0] = p.send(t, start)
		time.AfterFunc(stallTimeout/2, func() { // they are slow, but not stalled
			for _, upload := range uploads {
				_, _ = io.WriteString(upload, rest[:chunkSize+1])
			}
		})
		synctest.Wait()
		want(t, p.send(t, start+rest), 429)
	})
}

func TestUnreadAnswersSlowTheirServer(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, clients <-chan rpc.Conn) {
		session := p.open(t)
		client, result := <-clients, `{"x":"`+strings.Repeat("x", budgetFor(limit)/4)+`"}`
		start := time.Now()
		for i := range 5 {
			held := rpc.NewRequest(rpc.ID(strconv.Itoa(i)), "hold", "")
			p.send(t, request("POST", session, held.Text))
			synctest.Wait()
			client.Send(held.Reply(result))
			if took := time.Since(start); took != time.Duration(i/4)*stallTimeout {
				t.Errorf("answer %d was taken after %v", i, took)
			}
		}
	})
}

// Its end may have got no further than the socket.
func TestLargeAnswerThatWasWrittenIsKeptForAWhile(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, clients <-chan rpc.Conn) {
		session, held := p.open(t), rpc.NewRequest("1", "hold", "")
		stream := want(t, p.send(t, request("POST", session, held.Text)), 200)
		(<-clients).Send(held.Reply(`{"x":"` + strings.Repeat("x", 2*writtenLimit) + `"}`))
		resume := strings.Replace(request("GET", session, ""), "Host:", "Last-Event-ID: 1-0\r\nHost:", 1)
		for range 2 {
			if n, _ := io.Copy(io.Discard, stream.Body); n < 2*writtenLimit {
				t.Fatalf("%d bytes came", n)
			}
			synctest.Wait()
			stream = want(t, p.send(t, resume), 200)
		}
		_, _ = io.Copy(io.Discard, stream.Body)
		time.Sleep(resumeWait + time.Second)
		want(t, p.send(t, resume), 400)
	})
}
