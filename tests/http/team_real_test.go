//go:build real

package http_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func init() { programs = append(programs, "mcp-sse", "mcp-registry", "mcp-exec") }

func TestRealSingleSignOnAndPrometheus(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	provider := h.Start(t, node(t, "provider.mjs"))
	var found []string
	h.Eventually(t, "the provider listened", func() bool {
		found = regexp.MustCompile(`issuer (\S+)\n`).FindStringSubmatch(provider.Stderr())
		return found != nil
	})
	// The namespace is ours alone, so the ports are free.
	const address = "http://127.0.0.1:8001/mcp"
	dir := folder(t,
		"tokens", "prometheus scraper",
		"servers.json", `{"mcpServers":{"m":{"command":"mock","envFile":"users/${MCP_USER}.env"}}}`,
		"users/ada.env", "SECRET=of-ada", "rules/ada.json", `{"*status":1,"*echo":1}`,
		"users/bob.env", "SECRET=of-bob", "rules/bob.json", `{"*status":1}`,
		"browser", fmt.Sprintf("#!/bin/sh\nexec node '%s/tests/http/testdata/browser.mjs' \"$1\"", h.Root()),
		"prometheus.yml", `{global: {scrape_interval: 200ms}, scrape_configs: [{job_name: mcp,
			authorization: {credentials: scraper}, static_configs: [{targets: ["127.0.0.1:8001"]}]}]}`)
	gateway := h.Command(t, "mcp-http", "-addr", "8001", "-issuer", found[1], "-resource", address, "-scope", "mcp",
		"-token-file", "tokens", "-allow", "rules/${MCP_USER}.json", "--", "mcp-registry", "-config", "servers.json")
	gateway.Dir = dir
	s := start(t, gateway)
	s.do("GET", "/readyz", "").status(200)

	const registrysOwn = `"search_tools","describe_tool","call_tool","list_servers","activate_server","deactivate_server"`
	for user, allowed := range map[string]string{"ada": `"m__echo","m__status"`, "bob": `"m__status"`} {
		tools := "[" + registrysOwn + "," + allowed + "]"
		sdk := node(t, "signin.mjs", address)
		sdk.Env = append(sdk.Env, "TEST_USER="+user)
		seen := gjson.Parse(output(t, sdk))
		h.Want(t, seen, "tools", tools)
		h.Want(t, seen, "secret", "of-"+user)

		sse := h.Command(t, "mcp-sse", address)
		sse.Env = append(sse.Env, "TEST_USER="+user, "BROWSER="+filepath.Join(dir, "browser"))
		bridge := h.Start(t, sse)
		bridge.Handshake("2025-11-25", "{}")
		h.Want(t, bridge.Ask(h.Request("1", "tools/list", "{}")), "result.tools.#.name", tools)
		for name, want := range map[string]string{"SECRET": "of-" + user, "MCP_GROUPS": "friends-of-" + user} {
			h.Want(t, bridge.Ask(h.Call("2", "m__status", `{"env":"`+name+`"}`)), "result.structuredContent.env", want)
		}
		bridge.Finish()
	}

	page, err := s.bearing("scraper").do("GET", "/metrics", "").event()
	h.Check(t, err)
	lint := h.Command(t, "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(page)
	output(t, lint)
	h.Start(t, h.Command(t, "prometheus", "--config.file="+filepath.Join(dir, "prometheus.yml"),
		"--storage.tsdb.path="+h.Scratch(t), "--web.listen-address=127.0.0.1:9090"))
	prometheus := client{t: t, base: "http://127.0.0.1:9090", web: http.DefaultClient}
	query := "/api/v1/query?query=" + url.QueryEscape(`mcp_http_calls_total{tool="m__status",outcome="ok"}`)
	h.Eventually(t, "Prometheus had the calls", func() bool {
		r, err := prometheus.try(t.Context(), "GET", query, "")
		return err == nil && r.answer().Get("data.result.0.value.1").Str == "6"
	})
}

func TestRealRollingRestart(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	const callers, sessionsEach = 200, 5
	var lines strings.Builder
	for n := range callers {
		fmt.Fprintf(&lines, "user%d token%d\n", n, n)
	}
	tokens, key := file(t, lines.String()), file(t, sessionKey)
	replica := func(port string) *server {
		return serve(t, "-addr", port, "-token-file", tokens, "-session-key", key, "-shared", "-max-sessions", "1100",
			"-drain-delay", "2s", "--", "mock")
	}
	replicas := map[string]*server{"8001": replica("8001"), "8002": replica("8002")}
	proxy := startHAProxy(t)
	sdkCommand := node(t, "steady.mjs", proxy.base+"/mcp", "token0")
	sdkCommand.Env = append(sdkCommand.Env, "NODE_EXTRA_CA_CERTS="+proxy.pem)
	sdk := h.Start(t, sdkCommand)
	sdk.Next()

	// Each caller goes round its sessions, and asks the server whose it is.
	var answered atomic.Int64
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	sessions := make([][]client, callers)
	for n := range callers * sessionsEach {
		sessions[n%callers] = append(sessions[n%callers], proxy.bearing(fmt.Sprint("token", n%callers)).session())
	}
	for n, own := range sessions {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				var messages []gjson.Result
				r, err := own[i%sessionsEach].try(context.Background(), "POST", "/mcp", h.Call("1", "status", `{"env":"MCP_USER"}`))
				if err == nil {
					messages, err = r.rest()
				}
				if len(messages) != 1 || messages[0].Get("result.structuredContent.env").Str != fmt.Sprint("user", n) {
					t.Errorf("user%d got %v, %v", n, messages, err)
					return
				}
				answered.Add(1)
			}
		})
	}
	goRound := func() {
		goal := answered.Load() + callers*sessionsEach
		h.Eventually(t, "calls were answered", func() bool { return answered.Load() >= goal || t.Failed() })
	}
	for port, old := range replicas {
		goRound()
		old.Terminate()
		old.Wait()
		replica(port).do("GET", "/readyz", "").status(200)
		proxy.awaitUp(port)
	}
	goRound()
	rest, _ := sdk.Finish()
	report := gjson.Parse(rest[0])
	t.Logf("%d calls of the callers were answered; the official client reports %s", answered.Load(), report)
	h.Want(t, report, "failures", "[]")
	same(t, "whether the official client moved", report.Get("servers").Int() > 1, true)
}

func TestRealHAProxyReloadKeepsSessions(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	for _, port := range []string{"8001", "8002"} {
		serve(t, "-addr", port, "--", "mock")
	}
	proxy := startHAProxy(t)
	var sessions []client
	for range 20 {
		sessions = append(sessions, proxy.session())
	}
	proxy.reload()
	for i := range sessions { // in an order that round robin does not follow
		h.Want(t, sessions[i/2+i%2*10].call("count", "{}"), "content.0.text", "1")
	}
}

func TestRealSandboxedCommandIsRefused(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	s := serve(t, "--", "mock")
	shell := h.Start(t, h.Command(t, "mcp-exec", "-net", "-workspace", h.Scratch(t)))
	shell.Handshake("2025-11-25", "{}")
	h.WantIn(t, shell.Ask(h.Call("1", "run_command", `{"command":"curl -s `+s.base+`/metrics"}`)).Raw, "a sandboxed command may not")
	s.session()
}

func TestRealSystemdUnits(t *testing.T) {
	service := strings.Replace(read(t, example("mcp-http.service")), "/usr/local/bin/mcp-http", h.Program("mcp-http"), 1)
	verify := h.Command(t, "systemd-analyze", "verify", "--man=no", "./mcp-http.service", "./mcp-http.socket")
	verify.Dir = folder(t, "mcp-http.service", service, "mcp-http.socket", read(t, example("mcp-http.socket")))
	output(t, verify)

	socket := filepath.Join(h.Scratch(t), "s")
	s := &server{Session: h.Start(t, h.Command(t, "systemd-socket-activate", "-l", socket, h.Program("mcp-http"), "--", h.Program("mock")))}
	s.client = client{t: t, web: &http.Client{}}
	overUnix(s, socket)
	h.Eventually(t, "systemd listened", func() bool { return strings.Contains(s.Stderr(), "Listening on") })
	s.session()
}
