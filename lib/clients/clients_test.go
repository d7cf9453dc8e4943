package clients_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
)

func host(t *testing.T, system string, env ...string) clients.Host {
	home := t.TempDir()
	return clients.Host{OS: system, Home: home, Dir: filepath.Join(home, "project"), Env: func(name string) (string, bool) {
		for _, pair := range env {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return strings.Replace(value, "~", home, 1), true
			}
		}
		return "", false
	}}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func create(t *testing.T, path, text string) {
	t.Helper()
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

const (
	classic  = "AppData/Roaming/Claude/claude_desktop_config.json"
	packaged = "AppData/Local/Packages/Claude_x/LocalCache/Roaming/Claude/claude_desktop_config.json"
	oldCline = ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"
)

func TestUserFiles(t *testing.T) {
	for _, c := range []struct{ client, system, env, present, want string }{
		{"claude", "linux", "", "", ".claude.json"},
		{"claude", "linux", "CLAUDE_CONFIG_DIR=~/c", "", "c/.claude.json"},
		{"claude-desktop", "linux", "XDG_CONFIG_HOME=relative", "", ".config/Claude/claude_desktop_config.json"},
		{"claude-desktop", "darwin", "", "", "Library/Application Support/Claude/claude_desktop_config.json"},
		{"claude-desktop", "windows", "", "", classic},
		{"claude-desktop", "windows", "", classic + "|" + packaged, packaged},
		{"codex", "linux", "CODEX_HOME=~/c", "", "c/config.toml"},
		{"cursor", "windows", "", "", ".cursor/mcp.json"},
		{"cline", "linux", "", "", ".cline/data/settings/cline_mcp_settings.json"},
		{"cline", "linux", "", oldCline, oldCline},
		{"cline", "linux", "CLINE_DIR=~/c", oldCline, "c/data/settings/cline_mcp_settings.json"},
		{"cline", "linux", "CLINE_DIR=~/c CLINE_DATA_DIR=~/d", "", "d/settings/cline_mcp_settings.json"},
		{"cline", "linux", "CLINE_DATA_DIR=~/d CLINE_MCP_SETTINGS_PATH=~/f", "", "f"},
		{"windsurf", "darwin", "", ".config/devin/config.json", ".config/devin/mcp_config.json"},
		{"windsurf", "darwin", "", ".codeium/windsurf/mcp_config.json", ".codeium/windsurf/mcp_config.json"},
		{"vscode", "windows", "APPDATA=~/a", "", "a/Code/User/mcp.json"},
		{"vscode", "linux", "", ".config/Code - Insiders/User/settings.json", ".config/Code - Insiders/User/mcp.json"},
		{"gemini", "linux", "GEMINI_CLI_HOME=~/g", "", "g/.gemini/settings.json"},
		{"zed", "linux", "XDG_CONFIG_HOME=~/x", "", "x/zed/settings.json"},
		{"zed", "darwin", "XDG_CONFIG_HOME=~/x", "", ".config/zed/settings.json"},
		{"zed", "windows", "", "", "AppData/Roaming/Zed/settings.json"},
		{"opencode", "darwin", "", ".config/opencode/opencode.jsonc", ".config/opencode/opencode.jsonc"},
		{"opencode", "linux", "OPENCODE_CONFIG_DIR=~/o", "", "o/opencode.json"},
		{"opencode", "linux", "OPENCODE_CONFIG=~/f", "", "f"},
		{"goose", "darwin", "", "", ".config/goose/config.yaml"},
		{"goose", "windows", "", "", "AppData/Roaming/Block/goose/config/config.yaml"},
		{"goose", "linux", "GOOSE_PATH_ROOT=~/g", "", "g/config/config.yaml"},
		{"registry", "linux", "", "", ".mcporter/mcporter.json"},
		{"registry", "linux", "XDG_CONFIG_HOME=~/x", "", "x/mcporter/mcporter.json"},
		{"registry", "linux", "XDG_CONFIG_HOME=~/x", ".mcporter/mcporter.jsonc", ".mcporter/mcporter.jsonc"},
		{"registry", "linux", "MCPORTER_CONFIG=f", "", "project/f"},
	} {
		h := host(t, c.system, strings.Fields(c.env)...)
		for path := range strings.FieldsFuncSeq(c.present, func(r rune) bool { return r == '|' }) {
			create(t, filepath.Join(h.Home, path), "")
		}
		if got := must(must(clients.Lookup(c.client)).Target(h, clients.User)).Path; got != filepath.Join(h.Home, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTwoPackagesAreRefused(t *testing.T) {
	h := host(t, "windows")
	create(t, filepath.Join(h.Home, packaged), "")
	create(t, filepath.Join(h.Home, strings.Replace(packaged, "_x", "_y", 1)), "")
	_, err := must(clients.Lookup("claude-desktop")).Target(h, clients.User)
	if err == nil || !strings.Contains(err.Error(), "Claude_x") || !strings.Contains(err.Error(), "Claude_y") {
		t.Errorf("got %v", err)
	}
}

// describe returns an entry's settings with its references filled in.
func describe(h clients.Host, e clients.Entry) string {
	if e.Err != nil {
		return e.Err.Error()
	}
	expand := func(text clients.Text) string {
		s, err := text.Expand(h)
		if err != nil {
			return "<" + err.Error() + ">"
		}
		return strings.Replace(s, h.Home, "~", 1)
	}
	words := []string{expand(e.Command) + expand(e.URL)}
	for _, arg := range e.Args {
		words = append(words, expand(arg))
	}
	values := map[string]string{}
	for _, texts := range []map[string]clients.Text{e.Env, e.Headers} {
		for name, text := range texts {
			values[name] = expand(text)
		}
	}
	return fmt.Sprint(words, values, " sse:", e.SSE, " off:", e.Disabled, " ", e.StartupTimeout, e.AllowedTools)
}

func TestEntries(t *testing.T) {
	for _, c := range []struct{ client, file, want string }{
		{"claude", `{"mcpServers":{"a":{"command":"c","args":["${T}","${U:-d}","$T","${U}"],"env":{"N":8080}}}}`,
			"[c v d $T <the variable U is not set>] map[N:8080] sse:false off:false 0s []"},
		{"claude-desktop", `{"mcpServers":{"a":{"command":"${T}"}}}`, "[${T}] map[] sse:false off:false 0s []"},
		{"gemini", `{"mcpServers":{"a":{"httpUrl":"$T/$U","timeout":1500,"includeTools":["x"]}}}`, "[v/$U] map[] sse:false off:false 1.5s [x]"},
		{"vscode", `{"servers":{"a":{"command":"${userHome}","args":["${workspaceFolder}/${env:T}","${input:k}"]}}}`,
			"[~ ~/project/v <only the client can fill in ${input:k}>] map[] sse:false off:false 0s []"},
		{"cline", `{"mcpServers":{"a":{"transport":{"url":"u"},"disabled":true}}}`, "[u] map[] sse:true off:true 0s []"},
		{"zed", `{"context_servers":{"a":{"command":{"path":"c","args":["x"],"env":{"A":"b"}}}}}`, "[c x] map[A:b] sse:false off:false 0s []"},
		{"opencode", `{"mcp":{"servers":{"a":{"command":["c","{env:T}"],"environment":{"A":"b"},"enabled":false}}}}`,
			"[c v] map[A:b] sse:false off:true 0s []"},
		{"codex", "[mcp_servers.a]\nurl='u'\nbearer_token_env_var='T'\nenv_http_headers={K='T'}\nstartup_timeout_ms=20",
			"[u] map[Authorization:Bearer v K:v] sse:false off:false 20ms []"},
		{"goose", "extensions:\n  d: {type: builtin}\n  a: {cmd: c, args: [1], env_keys: [T], available_tools: [], timeout: 3}",
			"[c 1] map[T:v] sse:false off:false 3s []"},
		{"cursor", `{"mcpServers":{"a":{"command":"c","env":[]}}}`, `"env" must be a map`},
		{"cursor", `{"mcpServers":{"a":{"command":[]}}}`, "the entry has neither a command nor a URL"},
	} {
		h := host(t, "linux", "T=v")
		file := must(must(clients.Lookup(c.client)).Target(h, clients.User))
		create(t, file.Path, c.file)
		entries := must(file.Entries())
		if len(entries) != 1 || entries[0].Name != "a" {
			t.Errorf("%s: got %v", c.file, entries)
		} else if got := filepath.ToSlash(describe(h, entries[0])); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.file, got, c.want)
		}
	}
}

// FuzzValue checks that a value which a client accepts means to it what it meant to the user.
func FuzzValue(f *testing.F) {
	for i, seed := range []string{"${T}", "a${env:T}b", "{env:T}", "$T", "${U:-d}", "$${T}", "${T}x", "{${T}}", "${input:${T}}"} {
		f.Add(uint8(i), seed)
	}
	h := clients.Host{Env: func(name string) (string, bool) { return "<" + name + ">", name != "U" }}
	f.Fuzz(func(t *testing.T, n uint8, typed string) {
		c := clients.All()[int(n)%len(clients.All())]
		value := c.Typed(typed)
		if value.String() != typed {
			t.Fatalf("parsed as %q", value)
		}
		encoded, err := c.Encode(clients.Entry{Name: "a", Command: clients.Literal("c"), Env: map[string]clients.Text{"A": value}})
		if err != nil {
			return
		}
		want, _ := value.Expand(h)
		if got, _ := c.Decode("a", gjson.Parse(encoded)).Env["A"].Expand(h); got != want {
			t.Fatalf("%s reads %s as %q, want %q", c.Name, encoded, got, want)
		}
	})
}

func TestASwitchIsReadHoweverItIsTyped(t *testing.T) {
	client, err := clients.Lookup("cursor")
	if err != nil {
		t.Fatal(err)
	}
	for setting, want := range map[string]bool{
		`"disabled":true`: true, `"disabled":"true"`: true, `"disabled":1`: true, `"enabled":"false"`: true, `"enabled":0`: true,
		`"disabled":"false"`: false, `"enabled":"true"`: false, `"enabled":null`: false,
	} {
		if got := client.Decode("a", gjson.Parse(`{"command":"a",`+setting+`}`)).Disabled; got != want {
			t.Errorf("with %s, disabled is %v", setting, got)
		}
	}
}

func TestVastListsOfServersAreRefused(t *testing.T) {
	file := must(clients.Lookup("cursor")).File(clients.User, "f")
	for _, args := range []string{strings.Repeat("1,", 100_001) + "1", `"` + strings.Repeat("x", 4<<20) + `"`} {
		if _, err := file.Parse([]byte(`{"mcpServers":{"a":{"args":[` + args + `]}}}`)); err == nil {
			t.Errorf("%.20s was accepted", args)
		}
	}
}
