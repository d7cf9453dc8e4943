//go:build real

package http_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func example(name string) string { return filepath.Join(h.Root(), "examples", "deploy", name) }

// A load is stateless clients that call without pause.
type load struct {
	answered, lost atomic.Int64
	stop           func()
}

func startLoad(c client, clients int) *load {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{stop: func() { cancel(); running.Wait() }}
	for n := range clients {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				request := h.Call("1", "sleep", fmt.Sprintf(`{"ms":%d,"mark":"%d/%d"}`, 10+3*n, n, i), h.Meta)
				var messages []gjson.Result
				r, err := c.describing(request).try(context.Background(), "POST", "/mcp", request)
				if err == nil {
					messages, err = r.rest()
				}
				if len(messages) == 1 && messages[0].Get("result.content.0.text").Str == "slept" {
					l.answered.Add(1)
				} else {
					l.lost.Add(1)
					c.t.Logf("lost a call: %v %v", messages, err)
				}
			}
		})
	}
	return l
}

// await returns when n more calls have been answered.
func (l *load) await(t *testing.T, n int64) {
	goal := l.answered.Load() + n
	h.Eventually(t, "calls were answered", func() bool { return l.answered.Load() >= goal })
}

// An haproxy runs the shipped configuration in front of ports 8001 and 8002.
type haproxy struct {
	socket string // for its statistics
	client
	process *h.Session
	pem     string
}

func startHAProxy(t *testing.T) *haproxy {
	cert, key, transport := certificate(t)
	transport.TLSClientConfig.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	p := &haproxy{pem: file(t, cert+key), socket: filepath.Join(h.Scratch(t), "stats")}
	p.client = client{t: t, base: "https://127.0.0.1:8443", web: &http.Client{Transport: transport, Timeout: time.Minute}}
	p.run()
	h.Eventually(t, "HAProxy listened", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:8443")
		return err == nil && conn.Close() == nil
	})
	return p
}

func (p *haproxy) run(args ...string) {
	stats := file(p.t, "global\n    stats socket "+p.socket+"\n")
	cmd := h.Command(p.t, "haproxy", append([]string{"-db", "-f", example("haproxy.cfg"), "-f", stats}, args...)...)
	cmd.Env = append(cmd.Env, "MCP_BIND=127.0.0.1:8443", "MCP_PEM="+p.pem,
		"MCP_REPLICA_1=127.0.0.1:8001", "MCP_REPLICA_2=127.0.0.1:8002")
	p.process = h.Start(p.t, cmd)
}

// reload returns when a new HAProxy has taken over, and the old one has ended.
func (p *haproxy) reload() {
	// A new HAProxy first looks for peers to learn from, and until then it teaches none.
	// The lowest two bits of the section's flags say that it has finished.
	finished := regexp.MustCompile(`id=reload .*flags=0x\w*[37bf]\b`)
	h.Eventually(p.t, "HAProxy could hand its table over", func() bool {
		conn, err := net.Dial("unix", p.socket)
		h.Check(p.t, err)
		defer conn.Close()
		fmt.Fprintln(conn, "show peers")
		report, _ := io.ReadAll(conn)
		return finished.Match(report)
	})
	old := p.process
	p.run("-sf", fmt.Sprint(old.Cmd.Process.Pid))
	old.Wait()
}

// awaitUp returns when HAProxy has seen the replica on a port come back.
func (p *haproxy) awaitUp(port string) {
	name := map[string]string{"8001": "one", "8002": "two"}[port]
	h.Eventually(p.t, "the replica was up", func() bool { return strings.Contains(p.process.Stderr(), name+" is UP") })
}

func TestRealHAProxyKeepsABusyReplica(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	only := serve(t, "-addr", "8001", "--", "mock")
	proxy := startHAProxy(t)
	session := proxy.session()
	h.Check(t, only.Cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(1500 * time.Millisecond) // as long as three of the checks' intervals
	h.Check(t, only.Cmd.Process.Signal(syscall.SIGCONT))
	h.Want(t, session.call("count", "{}"), "content.0.text", "1")
	if log := proxy.process.Stderr(); strings.Contains(log, "one is DOWN") {
		t.Errorf("HAProxy gave up the replica:\n%s", log)
	}
}

func TestRealHAProxy(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	// The namespace is ours alone, so the ports are free.
	tokens, record := file(t, "secret"), file(t, "")
	replica := func(port string) *server {
		return serve(t, "-addr", port, "-token-file", tokens, "-drain-delay", "3s", "--", "mock", "-modern", "-record", record)
	}
	one, two := replica("8001"), replica("8002")
	c := startHAProxy(t).client
	c.post(h.Initialized).status(401)
	c = c.bearing("secret")
	spread := func() bool {
		pid := func() string { return c.statelessCall("status", "{}").Get("structuredContent.pid").Raw }
		first := pid()
		return pid() != first
	}
	h.Eventually(t, "stateless requests were spread", spread)

	sessions := []client{c.session(), c.session()}
	stream, post := c.legacy()
	for i := 1; i <= 5; i++ {
		for _, session := range sessions {
			h.Want(t, session.call("count", "{}"), "content.0.text", fmt.Sprint(i))
		}
		post(h.Call("1", "count", "{}")).status(202)
		h.Want(t, stream.next(), "result.content.0.text", fmt.Sprint(i))
	}

	const clients = 16
	l := startLoad(c, clients)
	defer l.stop()
	l.await(t, 300)
	one.Terminate()
	_, status := one.Wait()
	l.await(t, 300)
	same(t, "the exit status", status, 0)
	same(t, "the number of calls lost on the drain", l.lost.Load(), 0)

	replica("8001")
	h.Eventually(t, "the new replica took calls", spread)
	h.Check(t, two.Cmd.Process.Kill())
	l.await(t, 600)
	if lost := l.lost.Load(); lost == 0 || lost > 2*clients { // those under way, and those put on its dead connections
		t.Errorf("%d calls were lost with the killed replica", lost)
	}
	t.Logf("%d calls were answered, and %d lost with the killed replica", l.answered.Load(), l.lost.Load())
	for _, session := range sessions {
		session.post(h.Initialized).status(404)
	}
	c.session()

	l.stop()
	text, err := os.ReadFile(record)
	h.Check(t, err)
	ran := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if mark := gjson.Get(line, "params.arguments.mark").Str; mark != "" {
			ran[mark]++
			same(t, "how often the call "+mark+" ran", ran[mark], 1)
		}
	}
}

func TestRealWorker(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	origin := serve(t, "-token-file", file(t, "inner"), "--", "mock")
	worker := h.Start(t, node(t, "miniflare.mjs", example("worker.mjs"), origin.base))
	defer worker.Finish()
	c := origin.client
	c.base = worker.Next().Get("url").Str
	same(t, "health", c.health().Raw, `{"status":"ok"}`)
	c.post(h.Initialized).status(401)
	c.bearing("inner").post(h.Initialized).status(401)
	c = c.bearing("outer")
	c.legacy()
	c = c.session()
	held := c.post(h.Call("1", "hold", "{}", withProgress))
	h.Want(t, held.next(), "method", "notifications/progress") // while the response is still open
	c.call("release", "{}")
	h.Want(t, held.answer(), "result.content.0.text", "released")
}

// TestRealDockerfile builds on a base of a static busybox and the mock server, and so fetches nothing.
func TestRealDockerfile(t *testing.T) {
	docker := func(args ...string) string {
		cmd := h.Command(t, "docker", args...)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+os.Getenv("DOCKER_HOST"))
		return strings.TrimSpace(output(t, cmd))
	}
	dir := t.TempDir()
	output(t, h.Command(t, "sh", "-ec", `cd "$0"; mkdir bin; cp "$(command -v busybox)" "$1" bin
		for applet in sh wget netstat; do ln -s busybox bin/$applet; done
		tar -cf base.tar bin; cp "$2" bin`, dir, h.Program("mock"), h.Program("mcp-http")))
	base, image := docker("import", filepath.Join(dir, "base.tar")), "localhost/mcpipe-http-test"
	docker("build", "-f", example("Dockerfile"), "-t", image, "--network=none", "--build-arg", "BASE="+base, "--build-arg", "INSTALL=true", dir)
	defer docker("rmi", image) // and with it the base, which has no name
	container := docker("run", "-d", "--network=none", "--read-only", "--cap-drop=ALL", "-e", "MCP_HTTP_TOKEN=secret", image, "--", "mock")
	defer docker("rm", "-f", container)
	h.Eventually(t, "it listened", func() bool { return strings.Contains(docker("exec", container, "netstat", "-ltn"), "0.0.0.0:8818") })
	h.WantIn(t, docker("exec", container, "wget", "-qO-", "--header=Authorization: Bearer secret", "--header=Host: host.docker.internal:8818",
		"--header=Content-Type: application/json", "--post-data="+initialize("2025-11-25"), "http://127.0.0.1:8818/mcp"), `"name":"mock"`)
	docker("stop", container)
	same(t, "the exit status", docker("wait", container), "0")
}
