package http_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

const sessionKey = "0123456789abcdef0123456789abcdef"

// at returns c as a client of another replica.
func (c client) at(s *server) client {
	c.base = s.base
	return c
}

func TestAnyReplicaResumesASealedSession(t *testing.T) {
	t.Parallel()
	tokens, pids := file(t, team), file(t, "")
	one := serve(t, "-token-file", tokens, "-session-key", file(t, sessionKey), "--", "mock")
	two := serve(t, "-token-file", tokens, "-session-key", file(t, "\uFEFF"+sessionKey+"\r\n"), "--", "mock", "-pid", pids)
	ada := one.bearing("a1").open("2025-06-18")
	hello := ada.call("status", "{}").Get("structuredContent.hello").Str
	ada.call("count", "{}")

	moved := ada.at(two)
	moved.bearing("b").post(h.Initialized).status(404)
	var calls sync.WaitGroup
	for _, id := range []string{"1", "2", "3"} {
		calls.Go(func() { moved.post(h.Call(id, "count", "{}")).answer() })
	}
	calls.Wait()
	h.Want(t, moved.call("count", "{}"), "content.0.text", "4") // the first server's state is lost
	h.Want(t, moved.call("status", "{}"), "structuredContent.hello", hello)
	same(t, "the number of children", len(running(t, pids)), 1)
	moved.do("DELETE", "/mcp", "").status(200)
	moved.post(h.Initialized).status(404)

	icon := strings.Replace(initialize("2025-11-25"), `"name":"test"`, `"icons":["`+strings.Repeat("x", 9000)+`"],"name":"test"`, 1)
	id := one.bearing("b").post(icon).status(200).Header.Get("Mcp-Session-Id")
	bob := two.bearing("b")
	for _, forged := range []string{"x", id[1:], id[:len(id)-4], id + "AAAA", strings.ToLower(id)} {
		bob.with("Mcp-Session-Id", forged).post(h.Initialized).status(404)
	}
	bob = bob.with("Mcp-Session-Id", id)
	h.Want(t, gjson.Parse(bob.call("status", "{}").Get("structuredContent.hello").Str), "clientInfo", `{"name":"test","version":"1"}`)

	unseen := one.bearing("b").session().at(two)
	unseen.do("DELETE", "/mcp", "").status(200)
	unseen.do("DELETE", "/mcp", "").status(404)
	unseen.get().status(404)
}

func overUnix(s *server, path string) {
	s.base = "http://any.example"
	s.web.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", path)
	}}
}

func TestUnixSocket(t *testing.T) {
	h.UnixOnly(t, "mode for a socket's file")
	t.Parallel()
	path := filepath.Join(h.Scratch(t), "s")
	killed := start(t, h.Command(t, "mcp-http", "-addr", "unix:"+path, "--", "mock"))
	out, _ := h.Command(t, "mcp-http", "-addr", path, "--", "mock").CombinedOutput()
	h.WantIn(t, string(out), "in use")
	h.Check(t, killed.Cmd.Process.Kill())
	killed.Wait()

	s := start(t, h.Command(t, "mcp-http", "-addr", path, "--", "mock"))
	overUnix(s, path)
	s.session()
	info, err := os.Stat(path)
	h.Check(t, err)
	same(t, "the mode", info.Mode().Perm(), 0o600)
}

func TestRestartOnAListenerOfSystemdRefusesNobody(t *testing.T) {
	h.UnixOnly(t, "systemd")
	t.Parallel()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	h.Check(t, err)
	defer listener.Close()
	socket, err := listener.File()
	h.Check(t, err)
	defer socket.Close()
	activate := func() *server {
		cmd := h.Command(t, "sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec mcp-http -session-key "$0" -- mock`, file(t, sessionKey))
		cmd.ExtraFiles = []*os.File{socket}
		return start(t, cmd)
	}
	first := activate()
	c := first.session()
	same(t, "what the child hears of the socket", c.env("LISTEN_FDS"), "")
	first.Terminate()
	_, status := first.Wait()
	same(t, "the exit status", status, 0)
	c.web.CloseIdleConnections()

	answers := make(chan *response, 1)
	go func() {
		r, _ := c.try(t.Context(), "POST", "/mcp", h.Call("1", "count", "{}"))
		answers <- r
	}()
	activate()
	h.Want(t, (<-answers).answer(), "result.content.0.text", "1")
}
