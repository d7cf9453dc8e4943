package serverlist

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	cursor   = ".cursor/mcp.json"
	vscode   = ".config/Code/User/mcp.json"
	opencode = ".config/opencode/opencode.json"
	codex    = ".codex/config.toml"
	gemini   = ".gemini/settings.json"
	goose    = ".config/goose/config.yaml"
)

// imported returns the first server of a user who has one client's file, and some that it may name.
func imported(t *testing.T, file, text string) (Server, string) {
	h := host(t, map[string]string{
		".mcporter/mcporter.json": `{"imports":["gemini","goose"]}`, file: text,
		"keys.env": "\ufeffA=file\r\nB=file\r\nC=\"1\\n2\"\r\nD=file", "bad.env": "A=1\nhush hush", ".config/opencode/token": "hush\n",
	}, map[string]string{"KEY": "key"})
	return load(t, h).Servers[0], h.Home
}

func TestImportedSettings(t *testing.T) {
	a := []string{"a"}
	for _, c := range []struct {
		file, text string
		want       Launch
	}{
		{vscode, `{"servers":{"s":{"command":"a","args":["~/b"],"envFile":"${userHome}/keys.env","env":{"B":"entry","D":null}}}}`,
			Launch{Argv: []string{"a", "~/b"}, Env: map[string]string{"A": "file", "B": "entry", "C": "1\n2"}, Unset: []string{"D"}}},
		{codex, "[mcp_servers.s]\ncommand='a'\nenv_vars=['KEY','UNSET']", Launch{Argv: a, Env: map[string]string{"KEY": "key"}}},
		{opencode, `{"mcp":{"s":{"command":["a"],"environment":{"T":"{file:token}"}}}}`, Launch{Argv: a, Env: map[string]string{"T": "hush"}}},
		{cursor, `{"mcpServers":{"s":{"url":"http://a","allowHttp":true,"auth":{"CLIENT_ID":"id","CLIENT_SECRET":"${env:KEY}","scopes":["x","y"]}}}}`,
			Launch{URL: "http://a", AllowHTTP: true, OAuth: OAuth{ClientID: "id", ClientSecret: "key", Scope: "x y"}}},
		{".claude.json", `{"mcpServers":{"s":{"url":"u","headersHelper":"h","oauth":{"clientId":"id","callbackPort":8080,"scopes":"x"}}}}`,
			Launch{URL: "u", HeaderCommand: "h", OAuth: OAuth{ClientID: "id", Scope: "x", RedirectURL: "http://localhost:8080/callback"}}},
		{codex, "[mcp_servers.s]\nurl='u'\nscopes=['x']\noauth_resource='r'", Launch{URL: "u", OAuth: OAuth{Scope: "x", Resource: "r"}}},
		{codex, "[mcp_servers.s]\nurl='u'\noauth={callback_url='http://localhost/cb',callback_port=7}",
			Launch{URL: "u", OAuth: OAuth{RedirectURL: "http://localhost:7/cb"}}},
		{codex, "[mcp_servers.s]\ncommand='a'\nenabled_tools=['x']", Launch{Argv: a, Allowed: []string{"x", "prompt:*", "resource:*"}}},
		{".config/opencode/config.json", `{"mcp":{"s":{"command":["a"]}}}`, Launch{Argv: a}},
		{".config/devin/mcp_config.json", `{"mcpServers":{"s":{"command":"a"}}}`, Launch{Argv: a}},
		{opencode, `{"mcp":{"s":{"url":"u","oauth":false}}}`, Launch{URL: "u", OAuth: OAuth{Off: true}}},
	} {
		got, home := imported(t, c.file, c.text)
		for i, word := range c.want.Argv {
			c.want.Argv[i] = filepath.FromSlash(strings.Replace(word, "~", home, 1))
		}
		if diff := cmp.Diff(c.want, got.Launch, cmpopts.EquateEmpty()); diff != "" || got.Skip != nil {
			t.Errorf("%s: %v (-want +got):\n%s", c.text, got.Skip, diff)
		}
	}
}

func TestImportsThatCannotRunAsInTheirClient(t *testing.T) {
	for _, c := range [][3]string{
		{vscode, `{"servers":{"s":{"command":"a","envFile":"~/missing"}}}`, "missing"},
		{vscode, `{"servers":{"s":{"command":"a","envFile":"~/bad.env"}}}`, "bad.env:2:"},
		{vscode, `{"servers":{"s":{"command":"a","envFile":["~/keys.env"]}}}`, "one file"},
		{vscode, `{"servers":{"s":{"command":"a","sandboxEnabled":true}}}`, "only its client can confine"},
		{vscode, `{"servers":{"s":{"command":"a","args":["${config:a.b}"]}}}`, "only the client can fill in ${config:a.b}"},
		{gemini, `{"mcpServers":{"s":{"httpUrl":"u","authProviderType":"google_credentials"}}}`, "google_credentials"},
		{goose, "extensions:\n  s: {type: stdio, cmd: a, env_keys: [TOKEN]}", "TOKEN is not set"},
	} {
		if got, _ := imported(t, c[0], c[1]); !strings.Contains(fmt.Sprint(got.Skip), c[2]) || strings.Contains(fmt.Sprint(got.Skip), "hush") {
			t.Errorf("%s is skipped because %v, want %s", c[1], got.Skip, c[2])
		}
	}
}

func TestSwitchesOutsideEntries(t *testing.T) {
	const server = `{"command":"a"}`
	h := host(t, map[string]string{
		".mcporter/mcporter.json":             `{"imports":["gemini"]}`,
		"project/.mcp.json":                   `{"mcpServers":{"c":` + server + `,"d":` + server + `}}`,
		"project/.claude/settings.local.json": `{"disabledMcpjsonServers":["b","c"]}`,
		gemini:                                `{"mcp":{"allowed":["e","f","G"],"excluded":["f"]},"mcpServers":{"e":` + server + `,"f":` + server + `,"G":` + server + `,"h":` + server + `}}`,
		".gemini/mcp-server-enablement.json":  `{"e":{"enabled":true},"g":{"enabled":false}}`,
	}, nil)
	write(t, filepath.Join(h.Home, ".claude.json"),
		fmt.Sprintf(`{"mcpServers":{"a":%s,"b":%[1]s},"projects":{%q:{"disabledMcpServers":["a"]}}}`, server, filepath.ToSlash(h.Dir)))
	on := ""
	for _, s := range trustAll(t, load(t, h), 1).Servers {
		if !errors.Is(s.Skip, ErrDisabled) {
			on += s.Name
		}
	}
	if on != "bde" {
		t.Fatalf("%q are on", on)
	}
}

func write(t *testing.T, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// trustAll returns the list once its files, of which there must be so many, are trusted.
func trustAll(t *testing.T, list *List, files int) *List {
	t.Helper()
	if len(list.Untrusted) != files {
		t.Fatalf("not trusted: %+v", list.Untrusted)
	}
	for _, file := range list.Untrusted {
		if err := file.Trust(); err != nil {
			t.Fatal(err)
		}
	}
	return list.Current()
}

func TestEnvFileOfTheWorkingFolderNeedsTrust(t *testing.T) {
	h := host(t, map[string]string{
		cursor:         `{"mcpServers":{"a":{"command":"a","envFile":"${workspaceFolder}/.env"},"b":{"command":"b","envFile":".env"}}}`,
		"project/.env": "A=1",
	}, nil)
	list := load(t, h)
	for _, value := range []string{"1", "22"} {
		write(t, filepath.Join(h.Dir, ".env"), "A="+value)
		if list = list.Current(); list.Servers[0].Skip == nil || list.Servers[1].Skip == nil {
			t.Fatalf("before trust: %+v", list.Servers)
		}
		if list = trustAll(t, list, 1); list.Servers[0].Skip != nil || list.Servers[1].Env["A"] != value {
			t.Fatalf("after trust: %+v", list.Servers)
		}
	}
}

func TestHeavyFolderBesideANamedListNeedsTrustIfItCameLater(t *testing.T) {
	const heavy, text = "heavy/available/a.json", `{"mcpServers":{"a":{"command":"a"}}}`
	named := map[string]string{"MCPORTER_CONFIG": "list.json"}
	h := host(t, map[string]string{"project/list.json": `{"imports":[]}`, "project/" + heavy: text}, named)
	if list := load(t, h); len(list.Servers) != 1 || !slices.Equal(list.Sources, []string{filepath.Join(h.Dir, "heavy", "available")}) {
		t.Fatalf("there from the start: %+v, with %q to lock", list.Servers, list.Sources)
	}
	h = host(t, map[string]string{"project/list.json": `{"imports":[]}`}, named)
	load(t, h)
	write(t, filepath.Join(h.Dir, heavy), text)
	if list := load(t, h); len(list.Servers) != 0 || len(trustAll(t, list, 1).Servers) != 1 {
		t.Fatalf("before trust: %+v", list.Servers)
	}
}

func TestStoredTrustStillCounts(t *testing.T) {
	const text = `{"mcpServers":{"a":{"command":"a"}}}`
	h := host(t, map[string]string{"project/.mcp.json": text}, nil)
	path := filepath.Join(h.Dir, ".mcp.json")
	write(t, filepath.Join(os.Getenv("XDG_STATE_HOME"), "mcpipe", "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(path)))),
		fmt.Sprintf(`{"format":1,"data":{"path":%q,"sha256":"%x"}}`, path, sha256.Sum256([]byte(text))))
	if list := load(t, h); len(list.Servers) != 1 {
		t.Fatalf("not trusted: %+v", list.Untrusted)
	}
}

func TestReplacedFileOfOneSizeAndTime(t *testing.T) {
	list := load(t, host(t, map[string]string{".mcporter/mcporter.json": `{"mcpServers":{"a":{"command":"1"}}}`}, nil))
	next, was := list.Path+".new", list.seen[list.Path].ModTime()
	write(t, next, `{"mcpServers":{"a":{"command":"2"}}}`)
	if err := errors.Join(os.Chtimes(next, was, was), os.Rename(next, list.Path)); err != nil || list.Current().Servers[0].Argv[0] != "2" {
		t.Fatalf("the change is not seen (%v)", err)
	}
}

func TestLimits(t *testing.T) {
	servers := func(n int) string {
		entries := make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"s%d":{"command":"a"}`, i)
		}
		return `{"mcpServers":{` + strings.Join(entries, ",") + "}}"
	}
	for _, c := range []struct {
		file, text string
		servers    int
	}{
		{".mcporter/mcporter.json", servers(maxServers), maxServers},
		{".mcporter/mcporter.json", servers(maxServers + 1), 0},
		{".mcporter/mcporter.json", servers(1) + strings.Repeat(" ", maxFile), 0},
		{"project/.mcp.json", servers(1) + strings.Repeat(" ", maxFile), 0},
		{".claude.json", servers(1) + strings.Repeat(" ", maxFile), 1},
		{".claude.json", servers(maxServers + 1), 0},
		{cursor, `{"a":{"command":"` + strings.Repeat("a", maxFile) + `"}}`, 0},
	} {
		list := load(t, host(t, map[string]string{c.file: c.text}, nil))
		if refused := strings.Contains(fmt.Sprint(list.Broken), "over the limit"); len(list.Servers) != c.servers || refused != (c.servers == 0) {
			t.Errorf("%s of %d bytes gives %d servers and %v", c.file, len(c.text), len(list.Servers), list.Broken)
		}
	}
	if s, _ := entry(t, `{"command":"a","args":["`+strings.Repeat("${LONG}", 1100)+`"]}`); !strings.Contains(fmt.Sprint(s.Skip), "over the limit") {
		t.Errorf("a long expansion gives %v", s.Skip)
	}
}
