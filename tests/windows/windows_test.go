//go:build windows && (real || wine)

// Package windows_test starts a Node server through npx.cmd, as nearly every config on Windows does.
package windows_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-exec", "mcp-filter", "mcp-http", "mcp-registry") }

// server has one tool. It gives the server's arguments, and the ids of it and of a child.
const server = `
const child = require("child_process").spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"], {stdio: "ignore"});
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  if (id === undefined) return;
  const result = {
    "initialize": {protocolVersion: "2025-11-25", capabilities: {tools: {}}, serverInfo: {name: "s", version: "1"}},
    "tools/list": {tools: [{name: "who", inputSchema: {type: "object"}}]},
    "tools/call": {content: [], structuredContent: {args: process.argv.slice(2), pids: [process.pid, child.pid]}},
  }[method];
  const answer = result ? {result} : {error: {code: -32601, message: "unknown"}};
  console.log(JSON.stringify({jsonrpc: "2.0", id, ...answer}));
});
`

const script = "@node server.js %*\r\n"

// awkward holds arguments that cmd.exe would cut, expand or run.
var awkward = []string{
	"db?a=1&echo.X", "pkg@^1.2", "%USERNAME%", "100%", "pkg@>=1.2", "a|b", "(a)", "a!b!", "a b", "", "a,b;c=d",
	`C:\a b\`, `{"key": "a value"}`, "grüße",
}

// command returns a program of ours that has Node on its PATH, and the server as a package of its folder.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := h.Command(t, name, args...)
	for i, variable := range cmd.Env {
		if strings.HasPrefix(variable, "PATH=") {
			cmd.Env[i] += ";" + os.Getenv("WINE_NODE")
		}
	}
	bin := filepath.Join(cmd.Dir, "node_modules", ".bin")
	h.Check(t, os.MkdirAll(bin, 0o755))
	for _, shim := range []string{"the-server", "the-server.cmd"} { // npm installs both
		h.Check(t, os.WriteFile(filepath.Join(bin, shim), []byte(script), 0o644))
	}
	h.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "server.js"), []byte(server), 0o644))
	return cmd
}

func TestRealArgumentsPassABatchFileWhole(t *testing.T) {
	cmd := command(t, "mcp-filter", slices.Concat([]string{"--", `.\a folder\start`}, awkward)...)
	h.Check(t, os.Mkdir(filepath.Join(cmd.Dir, "a folder"), 0o755))
	h.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "a folder", "start.cmd"), []byte(script), 0o644))
	var got []string
	args := h.Start(t, cmd).Ask(h.Call("1", "who", "{}")).Get("result.structuredContent.args")
	h.Check(t, json.Unmarshal([]byte(args.Raw), &got))
	if diff := cmp.Diff(awkward, got); diff != "" {
		t.Error(diff)
	}
}

func TestRealAnArgumentThatCannotPassIsRefused(t *testing.T) {
	out, _ := command(t, "mcp-filter", "--", "npx", "-y", `{"url":"a&b"}`).CombinedOutput()
	h.WantIn(t, string(out), "argument 2 of npx.cmd")
}

const url = "db?a=1&echo.X"

var npx = []string{"npx", "--offline", "--no", "--", "the-server", url}

// killAndCheck checks the server's answer, and that a forced kill of our program leaves nothing of the server.
func killAndCheck(t *testing.T, s *h.Session, reply gjson.Result) {
	h.Want(t, reply, "result.structuredContent.args", `["`+url+`"]`)
	h.Want(t, reply, "result.structuredContent.pids.#", "2")
	pids := reply.Get("result.structuredContent.pids").Array()
	running := func(pid gjson.Result) bool { return h.Running(int(pid.Int())) }
	if !running(pids[0]) || !running(pids[1]) {
		t.Fatal("the server's processes are not seen to run:", pids)
	}
	h.Check(t, s.Cmd.Process.Kill())
	h.Eventually(t, "the server and its child ended", func() bool { return !slices.ContainsFunc(pids, running) })
}

func TestRealNpxBehindTheFilter(t *testing.T) {
	s := h.Start(t, command(t, "mcp-filter", append([]string{"--"}, npx...)...))
	killAndCheck(t, s, s.Ask(h.Call("1", "who", "{}")))
}

func TestRealNpxBehindTheRegistry(t *testing.T) {
	cmd := command(t, "mcp-registry", "-config", "servers.json")
	argv, err := json.Marshal(npx)
	h.Check(t, err)
	list := `{"mcpServers":{"s":{"command":` + string(argv) + `}},"imports":[]}`
	h.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "servers.json"), []byte(list), 0o644))
	s := h.Start(t, cmd)
	killAndCheck(t, s, s.Ask(h.Call("1", "s__who", "{}")))
}

func TestRealNpxBehindHTTP(t *testing.T) {
	cmd := command(t, "mcp-http", append([]string{"-addr", "127.0.0.1:0", "-token-file", "token", "--"}, npx...)...)
	const token = "a-token-that-is-long-enough"
	h.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "token"), []byte(token), 0o600))
	s, address := h.Start(t, cmd), ""
	h.Eventually(t, "it listened", func() bool {
		address = regexp.MustCompile(`http://\S+/mcp`).FindString(s.Stderr())
		return address != ""
	})
	request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(h.Call("1", "who", "{}", h.Meta)))
	h.Check(t, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json"},
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"who"},
	}
	response, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	h.Check(t, err)
	killAndCheck(t, s, gjson.ParseBytes(body))
}

func TestRealNoCommandRunsUnasked(t *testing.T) {
	call := h.Call("1", "node", `{"argv":["-p","6*7"]}`)
	refusal := h.Start(t, command(t, "mcp-exec", "node")).Ask(call)
	h.Want(t, refusal, "result.structuredContent.executed", "false")
	for _, wayOut := range []string{"WSL", "mcp-docker", "-sandbox none"} {
		h.WantIn(t, refusal.Raw, wayOut)
	}

	s := h.Start(t, command(t, "mcp-exec", "-sandbox", "none", "node"))
	h.Want(t, s.Ask(call), "result.content.0.text", "42\n")
	h.Want(t, s.Ask(h.Call("2", "node", `{"version":true}`)), "result.structuredContent.argv.1", "--version")
}
