//go:build real

package cfg_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/tests/harness"
)

// A user has a scratch HOME, and a working folder.
type user struct {
	t         *testing.T
	home, dir string
	env       []string
}

// newUser returns a user with a secret and a client's config, in which PROJECT
// stands for the working folder.
func newUser(t *testing.T, file, text string) (u user, config string) {
	u = user{t, t.TempDir(), t.TempDir(), []string{"MY_API_KEY=s3cr3t-value"}}
	config = filepath.Join(u.home, file)
	u.write(config, strings.ReplaceAll(text, "PROJECT", u.dir))
	return u, config
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := harness.Command(u.t, program, args...)
	cmd.Dir, cmd.Env = u.dir, append(harness.Env(u.home), u.env...)
	return cmd
}

func (u user) run(program string, args ...string) string {
	u.t.Helper()
	out, err := u.command(program, args...).CombinedOutput()
	u.t.Logf("%s %q:\n%s", filepath.Base(program), args, out)
	harness.Check(u.t, err)
	return string(out)
}

func (u user) write(path, text string) {
	harness.Check(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Check(u.t, os.WriteFile(path, []byte(text), 0o600))
}

// Each client's way to connect to its servers, returning what it then reports.
var realClients = []struct {
	name, file, before string
	connect            func(user) string
	want               string
}{
	{"claude", ".claude.json", `{"projects": {"PROJECT": {"hasTrustDialogAccepted": true}}}`, func(u user) string {
		return u.run(harness.NPM(u.t, "claude"), "mcp", "list")
	}, "Connected"},
	{"gemini", ".gemini/settings.json", "{\n  // mine\n  \"ui\": {}\n}\n", func(u user) string {
		u.env = append(u.env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		return u.run(harness.NPM(u.t, "gemini"), "mcp", "list")
	}, "- Connected"},
	{"opencode", ".config/opencode/opencode.jsonc", "{\n  \"autoupdate\": false, // mine\n}\n", func(u user) string {
		return u.run(harness.NPM(u.t, "opencode"), "mcp", "list")
	}, "mconnected"}, // after a colour code, so not "disconnected"
	{"codex", ".codex/config.toml", "# mine\nmodel = 'm'", func(u user) string {
		s := harness.Start(u.t, u.command(harness.NPM(u.t, "codex"), "app-server"))
		defer s.Finish()
		s.Ask(harness.Request("1", "initialize", `{"clientInfo":{"name":"test","version":"1"}}`))
		s.Send(`{"jsonrpc":"2.0","method":"initialized"}`)
		return s.Ask(harness.Request("2", "mcpServerStatus/list", "{}")).Get("result.data.#.tools.@keys").Raw
	}, `["echo"]`},
}

func TestRealClientsConnect(t *testing.T) {
	if !harness.Offline(t) {
		return
	}
	for _, client := range realClients {
		t.Run(client.name, func(t *testing.T) {
			u, config := newUser(t, client.file, client.before)
			project := u.dir
			u.dir = filepath.Join(t.TempDir(), `a "folder" é`)
			u.write(filepath.Join(u.dir, "tools.json"), `{"echo": 1}`)
			seen := filepath.Join(u.home, "seen")
			u.write(filepath.Join(u.dir, "server"), "#!/bin/sh\nprintf '%s|' \"$MY_API_KEY\" \"$@\" > "+seen+"\nexec mock\n")
			harness.Check(t, os.Chmod(filepath.Join(u.dir, "server"), 0o700))

			const awkward = "a b\\\"'#\t😀"
			u.run("mcp-cfg", "install", "-client", client.name, "-name", "chain", "-env", "MY_API_KEY", "-startup-timeout", "40",
				"--", "mcp-filter", "-allow", "tools.json", "--", "./server", awkward)
			text, err := os.ReadFile(config)
			if harness.Check(t, err); strings.Contains(string(text), "s3cr3t") {
				t.Errorf("the secret was written: %s", text)
			}
			harness.Check(t, os.Remove(seen))

			u.dir, u.env = project, append(u.env, "PATH="+os.Getenv("PATH")) // without our programs
			harness.WantIn(t, client.connect(u), client.want)
			text, err = os.ReadFile(seen)
			harness.Check(t, err)
			harness.WantIn(t, string(text), "s3cr3t-value|"+awkward+"|")
		})
	}
}

func TestRealClientsReachAURL(t *testing.T) {
	if !harness.Offline(t) {
		return
	}
	url := guardedServer(t)
	for _, client := range realClients {
		t.Run(client.name, func(t *testing.T) {
			u, _ := newUser(t, client.file, client.before)
			u.run("mcp-cfg", "install", "-client", client.name, "-url", url,
				"-header", "Authorization: Bearer ${MY_API_KEY}", "-header", "X-Key: ${MY_API_KEY}")
			harness.WantIn(t, client.connect(u), client.want)
		})
	}
}

// A client that filled in a header would put the secret on mcp-sse's command line.
func TestRealClientsLeaveHeadersToTheBridge(t *testing.T) {
	if !harness.Offline(t) {
		return
	}
	url := guardedServer(t)
	for _, client := range realClients {
		t.Run(client.name, func(t *testing.T) {
			u, _ := newUser(t, client.file, client.before)
			bridge, seen := filepath.Join(u.dir, "mcp-sse"), filepath.Join(u.home, "seen")
			u.write(bridge, "#!/bin/sh\necho \"$@\" > "+seen+"\nexec "+harness.Program("mcp-sse")+" \"$@\"\n")
			harness.Check(t, os.Chmod(bridge, 0o700))
			u.run("mcp-cfg", "install", "-client", client.name, "-no-check", "--",
				bridge, url, "-H", "Authorization: Bearer ${MY_API_KEY}", "-H", "X-Key: ${MY_API_KEY}")
			harness.WantIn(t, client.connect(u), client.want)
			text, err := os.ReadFile(seen)
			harness.Check(t, err)
			harness.WantIn(t, string(text), "Bearer ${MY_API_KEY} -H X-Key: ${MY_API_KEY}")
		})
	}
}

func TestRealClaudeFindsALocalServerInARepository(t *testing.T) {
	if !harness.Offline(t) {
		return
	}
	u, _ := newUser(t, ".claude.json", "{}")
	u.run("git", "init")
	u.dir = filepath.Join(u.dir, "sub")
	harness.Check(t, os.Mkdir(u.dir, 0o700))
	u.run("mcp-cfg", "install", "-client", "claude", "-scope", "local", "-name", "nested", "--", "mock")
	harness.WantIn(t, u.run(harness.NPM(t, "claude"), "mcp", "list"), "nested: ")
}
