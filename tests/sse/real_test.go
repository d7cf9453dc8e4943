//go:build real

package sse

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	h "mcpipe/tests/harness"
)

func TestRealConformance(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	for version, required := range map[string]int{"2025-11-25": 18, "2026-07-28": 32} {
		text, err := os.ReadFile(filepath.Join(h.Root(), "tests/node_modules/@modelcontextprotocol/conformance/requirements", version+".yaml"))
		h.Check(t, err)
		var set struct{ Client []string }
		h.Check(t, yaml.Unmarshal(text, &set))
		equal(t, "the number of required scenarios", len(set.Client), required)
		checks := 0
		for _, scenario := range set.Client {
			t.Run(version+"/"+scenario, func(t *testing.T) { checks += conform(t, scenario, "--spec-version", version) })
		}
		t.Logf("%s: %d checks passed", version, checks)
	}
	conform(t, "auth/client-credentials-basic")
}

// conform runs a scenario and counts the checks that passed. A warning fails it, as does no check at all.
func conform(t *testing.T, scenario string, args ...string) int {
	cmd := h.Command(t, h.NPM(t, "conformance"), append([]string{"client", "--command", "driver", "--scenario", scenario, "-o", "out"}, args...)...)
	out, err := cmd.CombinedOutput()
	var report []byte
	_ = filepath.WalkDir(cmd.Dir, func(path string, _ os.DirEntry, _ error) (err error) {
		if filepath.Base(path) == "checks.json" {
			report, err = os.ReadFile(path)
		}
		return err
	})
	count := func(status string) int { return len(gjson.GetBytes(report, `#(status=="`+status+`")#`).Array()) }
	if err != nil || count("SUCCESS") == 0 || count("FAILURE")+count("WARNING") > 0 {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-3000):])
	}
	return count("SUCCESS")
}

// serveNode starts a server that listens on $PORT, and returns the function that kills it.
func serveNode(t *testing.T, name string, args ...string) (kill func()) {
	cmd := h.Command(t, name, args...)
	cmd.Env = append(cmd.Env, "PORT=3901")
	s := h.Start(t, cmd)
	h.Eventually(t, "the server listened", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:3901")
		return err == nil && conn.Close() == nil
	})
	return func() {
		h.Check(t, cmd.Process.Kill())
		s.Wait()
	}
}

func TestRealServerEverythingThroughARestart(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			kill := serveNode(t, h.NPM(t, "mcp-server-everything"), transport)
			s := start(t, nil, "http://127.0.0.1:3901"+path)
			s.Handshake(revision, `{"sampling":{}}`)
			for range 2 {
				h.Want(t, s.Ask(h.Call("1", "echo", `{"message":"hi"}`)), "result.content.0.text", "Echo: hi")
				s.Send(h.Call(`"sample"`, "trigger-sampling-request", `{"prompt":"p"}`))
				s.Send(`{"jsonrpc":"2.0","id":` + s.Until("method", "sampling/createMessage").Get("id").Raw +
					`,"result":{"role":"assistant","model":"m","content":{"type":"text","text":"sampled"}}}`)
				h.WantIn(t, s.Until("id", "sample").Get("result").Raw, "sampled")
				kill()
				kill = serveNode(t, h.NPM(t, "mcp-server-everything"), transport)
			}
			kill()
		})
	}
}

func TestRealTypeScriptSDKOfTheNewEra(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	serveNode(t, "node", filepath.Join(h.Root(), "tests/sse/testdata/modern.mjs"))
	const url, arguments = "http://127.0.0.1:3901/mcp", `{"region":"Zürich"}`
	h.Want(t, start(t, nil, url).Ask(h.Call("1", "where", arguments, h.Meta)), "result.content.0.text", "Zürich")
	h.Want(t, connect(t, url).Ask(h.Call("1", "where", arguments)), "result.content.0.text", "Zürich")
}

func TestRealOIDCProvider(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	provider := h.Start(t, h.Command(t, "node", filepath.Join(h.Root(), "tests/sse/testdata/provider.mjs")))
	var found []string
	h.Eventually(t, "the provider listened", func() bool {
		found = regexp.MustCompile(`issuer (\S+)\n`).FindStringSubmatch(provider.Stderr())
		return found != nil
	})
	issuer := found[1]
	given := []string{callbackPort(t), "-static-oauth-client-info", `{"client_id":"given","client_secret":"s&e:cret"}`}
	for name, args := range map[string][]string{"registered": nil, "given": given, "machine": append(given, "-client-credentials")} {
		t.Run(name, func(t *testing.T) {
			w := unstartedWorld(t) // only for its user
			w.url = issuer + "/mcp"
			s, tabs := w.bridge(args...), 0
			if name != "machine" {
				tabs = 1
				h.WantIn(t, w.visit(w.tab(1)), "Signed in")
			}
			wantAnswer(t, s)
			for range 2 { // the second needs the token that the first has rotated
				w.visit(issuer + "/expire")
				wantAnswer(t, w.bridge(args...))
			}
			equal(t, "the number of tabs", len(w.tabs()), tabs)
			equal(t, "the number of good refresh tokens", w.visit(issuer+"/alive"), strconv.Itoa(tabs))
			logout := w.run(append([]string{"logout", w.url}, args...)...)
			wantEnd(t, logout)
			equal(t, "what logout says", logout.Stderr(), "mcp-sse: signed out of "+w.url+"\n")
			equal(t, "the number of good refresh tokens", w.visit(issuer+"/alive"), "0")
		})
	}
}

func TestRealSignInWithChromium(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	_, err := exec.LookPath("chromium")
	h.Check(t, err)
	w := newWorld(t)
	w.change(func() { w.page = true })
	h.Check(t, os.WriteFile(w.browser, []byte(`cd && chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile \
		--virtual-time-budget=20000 --dump-dom "$1" > loading; mv loading page`), 0o600))
	wantAnswer(t, w.bridge())
	var page []byte
	h.Eventually(t, "the browser was done", func() bool {
		page, err = os.ReadFile(filepath.Join(w.home, "page"))
		return err == nil
	})
	h.WantIn(t, strings.ToLower(string(page)), "signed in")
	w.wantHits(t, "/authorize", 2)
}
