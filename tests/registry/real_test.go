//go:build real

package registry

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// TestRealServersOverHTTP has the MCP Inspector use four real servers and a remote one, through mcp-http.
func TestRealServersOverHTTP(t *testing.T) {
	if !h.Offline(t) { // so the ports are ours
		return
	}
	u := home{t, t.TempDir()}
	u.list(fmt.Sprintf(`"everything":{"command":%q},"fs":{"command":%q,"args":["."]},
		"browser":{"command":[%q,"--headless","--executable-path","/no-such-browser"]},
		"memory":{"command":%q,"env":{"MEMORY_FILE_PATH":%q}},"remote":{"url":"http://127.0.0.1:3001/mcp"}`,
		h.NPM(t, "mcp-server-everything"), h.NPM(t, "mcp-server-filesystem"), h.NPM(t, "playwright-mcp"),
		h.NPM(t, "mcp-server-memory"), u.path("memory")))
	u.write("note.txt", "a note")
	listening := func(address string) {
		h.Eventually(t, address+" is served", func() bool {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
	}
	h.Start(t, u.command(h.NPM(t, "mcp-server-everything"), "streamableHttp"))
	listening("127.0.0.1:3001")
	h.Start(t, u.warm().command("mcp-http", "-addr", "127.0.0.1:8080", "-modern", "--", "mcp-registry"))
	listening("127.0.0.1:8080")

	for _, era := range []string{"legacy", "modern"} {
		inspect := func(args ...string) gjson.Result {
			cmd := u.command(h.NPM(t, "mcp-inspector"), append([]string{"--cli", "http://127.0.0.1:8080/mcp", "--protocol-era", era}, args...)...)
			cmd.Stderr = os.Stderr
			out, err := cmd.Output()
			if err != nil && !gjson.GetBytes(out, "isError").Bool() {
				t.Fatalf("%s: %v\n%s", cmd, err, out)
			}
			return gjson.ParseBytes(out)
		}
		call := func(tool string, arguments ...string) gjson.Result {
			args := []string{"--method", "tools/call", "--tool-name", tool}
			for _, argument := range arguments {
				args = append(args, "--tool-arg", argument)
			}
			return inspect(args...)
		}
		within := func(tool, arguments string) gjson.Result {
			return call("call_tool", "name="+tool, "arguments="+arguments)
		}

		if names := inspect("--method", "tools/list").Get("tools.#.name").Raw; !strings.Contains(names, "memory__read_graph") || strings.Contains(names, "browser__") {
			t.Fatalf("want the small servers listed and the largest folded, got %s", names)
		}
		h.Want(t, call("search_tools", "query=screenshot of the page"), "structuredContent.tools.0.name", "browser__browser_take_screenshot")
		h.Want(t, call("memory__read_graph"), "structuredContent.entities.#", "0")
		h.Want(t, within("fs__read_text_file", `{"path":"`+u.path("note.txt")+`"}`), "content.0.text", "a note")
		h.Want(t, within("everything__get-tiny-image", "{}"), "content.1.mimeType", "image/png")
		h.WantIn(t, within("everything__get-structured-content", `{"location":"Chicago"}`).Get("structuredContent").Raw, "temperature")
		h.WantIn(t, within("remote__get-sum", `{"a":1,"b":2}`).Get("content.0.text").Str, "is 3")
		// The server's own complaint shows that it is reached, with no browser to install.
		h.WantIn(t, within("browser__browser_navigate", `{"url":"about:blank"}`).Get("content.0.text").Str, "no-such-browser")
		// With no token, mcp-http withholds what can run code, and the fold is no way around that.
		h.Want(t, call("search_tools", "query=evaluate javascript"), `structuredContent.tools.#(name=="browser__browser_evaluate")`, "")
		h.Want(t, inspect("--method", "prompts/get", "--prompt-name", "remote__simple-prompt"), "messages.0.role", "user")
	}
}

// TestRealClientsShareOneCopy has two clients of different makes, and the shell, use one Node server.
func TestRealClientsShareOneCopy(t *testing.T) {
	u := sharingHome(t, fmt.Sprintf(`"ev":{"command":["sh","-c","echo $$ >>starts; exec $0",%q],"shared":true}`,
		h.NPM(t, "mcp-server-everything")))
	h.WantIn(t, u.shell("call ev.toggle-subscriber-updates"), "Started")
	out, err := u.command(h.NPM(t, "mcp-inspector"), "--cli", h.Program("mcp-registry"),
		"--method", "tools/call", "--tool-name", "ev__toggle-subscriber-updates").Output()
	h.Check(t, err)
	h.WantIn(t, string(out), "Stopped")
	h.WantIn(t, u.modern().text("ev__toggle-subscriber-updates", "{}"), "Started")
	if starts := u.pids("starts"); len(starts) != 1 {
		t.Fatalf("it ran as %v", starts)
	}
}

// host is a client of the TypeScript SDK that shows views. It prints the tools of the
// servers, the type of the first view, and what the view's own call gives.
const host = `
const {Client} = require("@modelcontextprotocol/sdk/client/index.js");
const {StdioClientTransport} = require("@modelcontextprotocol/sdk/client/stdio.js");
(async () => {
	const capabilities = {extensions: {"io.modelcontextprotocol/ui": {mimeTypes: ["text/html;profile=mcp-app"]}}};
	const client = new Client({name: "host", version: "1"}, {capabilities});
	await client.connect(new StdioClientTransport({command: "mcp-registry"}));
	for (const name of ["monitor", "odd"]) await client.callTool({name: "activate_server", arguments: {name}});
	const {tools} = await client.listTools();
	const view = await client.readResource({uri: tools.find(t => t._meta?.ui?.resourceUri)._meta.ui.resourceUri});
	const polled = await client.callTool({name: "poll-system-stats", arguments: {}});
	console.log(JSON.stringify({tools: tools.map(t => t.name), view: view.contents[0].mimeType, polled}));
	await client.close();
})()`

func TestRealHostShowsAViewBesideBadSchemas(t *testing.T) {
	u := echoingHome(t, "odd", hasTools+`"tools":[{"name":"a","inputSchema":{"properties":{"x":true},"required":null}},
		{"name":"b","title":7,"outputSchema":{"type":"object","properties":{"x":{"$ref":"#/nowhere"}}}},
		{"name":"c","outputSchema":{"type":"object","properties":{"x":{"type":"int"}}}}]`)
	u.list(fmt.Sprintf(`"odd":{"command":"sh echoing odd"},"monitor":{"command":[%q,"--stdio"]}`,
		h.NPM(t, "mcp-system-monitor-server")))
	cmd := u.command("node", "-e", host)
	cmd.Env, cmd.Stderr = append(cmd.Env, "NODE_PATH="+filepath.Join(h.Root(), "tests", "node_modules")), os.Stderr
	out, err := cmd.Output()
	h.Check(t, err)
	got := gjson.ParseBytes(out)
	h.WantIn(t, got.Get("tools").Raw, `"monitor__poll-system-stats","odd__a","odd__b","odd__c"`)
	h.Want(t, got, "view", "text/html;profile=mcp-app")
	h.WantIn(t, got.Get("polled.structuredContent").Raw, "memory")
}
