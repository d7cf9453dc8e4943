// Package registry tests mcp-registry from outside.
package registry

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-registry", "mcp-filter", "mcp-http", "mcp-exec") }

func TestScripts(t *testing.T) { h.Scripts(t, "testdata") }

// A home is a user with a list. Servers run in the list's folder.
type home struct {
	t   *testing.T
	dir string
}

// newHome takes the members of "mcpServers".
func newHome(t *testing.T, servers string) home {
	t.Parallel()
	u := home{t, h.Scratch(t)}
	u.list(servers)
	return u
}

func (u home) path(name string) string { return filepath.Join(u.dir, ".mcporter", name) }

func (u home) write(name, text string) {
	h.Check(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	h.Check(u.t, os.WriteFile(u.path(name+".new"), []byte(text), 0o600))
	h.Check(u.t, os.Rename(u.path(name+".new"), u.path(name)))
}

func (u home) list(servers string) { u.write("mcporter.json", `{"mcpServers":{`+servers+`}}`) }

func (u home) command(program string, args ...string) *exec.Cmd {
	cmd := h.Command(u.t, program, args...)
	cmd.Env = h.Env(u.dir)
	return cmd
}

// warm fills the cache.
func (u home) warm() home {
	if out, err := u.command("mcp-registry", "doctor").CombinedOutput(); err != nil {
		u.t.Fatalf("doctor: %v\n%s", err, out)
	}
	return u
}

// pids returns the processes that have noted themselves in a file.
func (u home) pids(name string) []int {
	text, _ := os.ReadFile(u.path(name))
	var pids []int
	for _, field := range strings.Fields(string(text)) {
		pid, err := strconv.Atoi(field)
		h.Check(u.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func (u home) wantEnded(name string) {
	u.t.Helper()
	h.Eventually(u.t, "a process starts", func() bool { return len(u.pids(name)) > 0 })
	for _, pid := range u.pids(name) {
		h.Eventually(u.t, "the process ends", func() bool { return !h.Running(pid) })
	}
}

// A client talks to a registry in one era.
type client struct {
	*h.Session
	t    *testing.T
	meta []string // the new era's
}

func (u home) old(args ...string) client {
	c := client{Session: h.Start(u.t, u.command("mcp-registry", args...)), t: u.t}
	c.Handshake("2025-11-25", `{"elicitation":{},"sampling":{},"roots":{"listChanged":true}}`)
	return c
}

func (u home) modern(args ...string) client {
	meta := strings.Replace(h.Meta, "{}", `{"elicitation":{}}`, 1)
	return client{h.Start(u.t, u.command("mcp-registry", args...)), u.t, []string{meta}}
}

func (c client) request(id, method string, members ...string) string {
	return h.Request(id, method, "{"+strings.Join(append(members, c.meta...), ",")+"}")
}

func (c client) ask(method string, members ...string) gjson.Result {
	c.t.Helper()
	return c.Ask(c.request(`"q"`, method, members...))
}

func (c client) call(tool, arguments string) gjson.Result {
	c.t.Helper()
	return c.Ask(h.Call(`"c"`, tool, arguments, c.meta...))
}

func (c client) text(tool, arguments string) string {
	c.t.Helper()
	return c.call(tool, arguments).Get("result.content.0.text").Str
}

func (c client) want(tool, arguments, text string) {
	c.t.Helper()
	h.Want(c.t, c.call(tool, arguments), "result.content.0.text", text)
}

func (c client) lists(tool string) bool {
	return c.ask("tools/list").Get(`result.tools.#(name=="` + tool + `")`).Exists()
}

func (c client) wantListed(tool string, want bool) {
	c.t.Helper()
	if c.lists(tool) != want {
		c.t.Fatalf("%s is listed: %t", tool, !want)
	}
}

// server returns what list_servers says of one.
func (c client) server(name string) gjson.Result {
	return c.call("list_servers", "{}").Get(`result.structuredContent.[active,available,skipped].@flatten.#(name=="` + name + `")`)
}

// eras runs a test for each era of client with each era of server, which is in place of MOCK.
func eras(t *testing.T, servers string, test func(t *testing.T, u home, c client)) {
	for name, open := range map[string]func(home, ...string) client{"old": home.old, "new": home.modern} {
		for _, mock := range []string{"mock", "mock -modern"} {
			t.Run(name+" client with "+mock, func(t *testing.T) {
				u := newHome(t, strings.ReplaceAll(servers, "MOCK", mock)).warm()
				test(t, u, open(u))
			})
		}
	}
}
