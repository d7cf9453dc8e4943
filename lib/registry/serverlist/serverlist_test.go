package serverlist

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/text"
)

// host returns a machine with these files, whose paths begin at its home. ~ in a variable is that home.
func host(t *testing.T, files, env map[string]string) clients.Host {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for name, text := range files {
		write(t, filepath.Join(home, name), text)
	}
	var environ []string
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	return clients.Host{OS: "linux", Home: home, Dir: filepath.Join(home, "project"), Environ: environ, Env: func(name string) (string, bool) {
		value, set := env[name]
		return strings.Replace(value, "~", home, 1), set
	}}
}

func load(t *testing.T, h clients.Host) *List {
	t.Helper()
	list, err := Load(h, "")
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func entry(t *testing.T, text string) (Server, string) {
	h := host(t, map[string]string{".mcporter/mcporter.json": `{"mcpServers":{"s":` + text + `}}`, ".mcporter/my server": ""},
		map[string]string{"KEY": "k e y", "EMPTY": "", "LONG": strings.Repeat("x", 1000), "MCPORTER_DISABLE_KEEPALIVE": "other"})
	return load(t, h).Servers[0], h.Home
}

// short returns a path as a test writes it.
func short(path, home string) string { return filepath.ToSlash(strings.Replace(path, home, "~", 1)) }

func TestEntries(t *testing.T) {
	local := func(argv ...string) Server { return Server{Launch: Launch{Argv: argv, Dir: "~/.mcporter"}} }
	remote := func(authorization string) Server {
		return Server{Launch: Launch{URL: "https://a", Headers: map[string]string{"Authorization": authorization}}}
	}
	for text, want := range map[string]Server{
		`{"command":"a  'b c' \"\" d\\ e ${KEY}"}`:                              local("a", "b c", "", "d e", "k e y"),
		`{"command":"my server"}`:                                               local("my server"),
		`{"command":["a b","c"],"args":["ignored"]}`:                            local("a b", "c"),
		`{"executable":"~/a","args":["$KEY","$env:KEY","${EMPTY:-d}",1]}`:       local("~/a", "$KEY", "k e y", "d", "1"),
		`{"base_url":"https://a","command":"b","bearer_token":"${KEY}"}`:        remote("Bearer k e y"),
		`{"url":"https://a","bearerTokenEnv":"KEY","bearer_token_env":"OTHER"}`: remote("k e y"),
		`{"command":"a","cwd":"../b","env":{"A":"${UNSET}","B":"x-${env:KEY}"}}`: {
			Launch: Launch{Argv: []string{"a"}, Dir: "~/b", Env: map[string]string{"B": "x-k e y"}},
		},
		`{"serverUrl":"https://a","type":"sse","oauth_client_id":"id","oauthClientSecretEnv":"KEY","blockedTools":["x"]}`: {
			Launch: Launch{URL: "https://a", SSE: true, Blocked: []string{"x"},
				OAuth: OAuth{ClientID: "id", ClientSecret: "k e y", RedirectURL: "http://127.0.0.1/callback"}},
		},
		`{"command":"a","cwd":"${PWD:-.}","shared":true,"lifecycle":"keep-alive","ask":"x*","check":"c $A","pin":"p","maxOutput":9}`: {
			Shared: true, KeepAlive: true,
			Launch: Launch{Argv: []string{"a"}, Stages: Stages{[]string{"x*"}, "c $A", "~/.mcporter/p", "9"}},
		},
		`{"command":"a","sandbox":{}}`: {Launch: Launch{Argv: []string{"a"}, Dir: "~/.mcporter", Sandbox: &Sandbox{}}},
		`{"command":"a","cwd":"~/b","env":{"A":"1"},"sandbox":{"read":"~","write":["."],"hosts":["h"],"env":["KEY","B=2"]}}`: {
			Launch: Launch{
				Argv: []string{"a"}, Dir: "~/b", Env: map[string]string{"A": "1", "B": "2", "KEY": "k e y"},
				Sandbox: &Sandbox{[]string{"~"}, []string{"~/b"}, []string{"h"}, []string{"A", "B", "KEY"}, "~/b"},
			},
		},
		`{"url":"u","oauthGrant":"device_code","oauthTimeout":"2m","oauthClientMetadata":{"a":1},"oauthBindHost":"b",
		"oauthAuthorizeParams":{"p":"${KEY}"},"oauthAuthorizationServer":"i","oauthTokenEndpoint":"t","oauthSuccessUrl":"s",
		"oauthDisableResourceParameter":true,"oauth_use_id_token":true,"oauthRedirectUrl":"http://localhost:1"}`: {
			Launch: Launch{URL: "u", OAuth: OAuth{
				Grant: DeviceCode, Timeout: 2 * time.Minute, Metadata: `{"a":1}`, Params: map[string]string{"p": "k e y"},
				Issuer: "i", TokenEndpoint: "t", BindHost: "b", SuccessURL: "s", NoResource: true, UseIDToken: true,
				RedirectURL: "http://localhost:1/callback",
			}},
		},
		`{"url":"https://a","lifecycle":{"mode":"ephemeral","idleTimeoutMs":5},"tags":["t"],"best_for":"b","heavy":true}`: {
			Launch: Launch{URL: "https://a"}, Ephemeral: true, Idle: 5 * time.Millisecond, Tags: []string{"t"}, BestFor: []string{"b"}, Heavy: true,
		},
	} {
		got, home := entry(t, text)
		sameBelowHome := cmp.Comparer(func(a, b string) bool { return short(a, home) == short(b, home) })
		if diff := cmp.Diff(want, got, sameBelowHome, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(got, "Name", "Source", "Secrets", "origin")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestSkippedEntries(t *testing.T) {
	for text, reason := range map[string]string{
		`"a"`:                                 "not a map",
		`{}`:                                  "neither a command nor a URL",
		`{"command":"${EMPTY}"}`:              "is empty",
		`{"command":"a 'b"}`:                  "unfinished quote",
		`{"url":"https://${UNSET}"}`:          "UNSET is not set",
		`{"command":"a","lifecycle":"never"}`: "lifecycle",
		`{"command":"a","enabled":false}`:     "disabled",
		`{"command":"a","env":{"A":"$env:UNSET"}}`:               "UNSET is not set",
		`{"command":"a","allowedTools":[],"blockedTools":["b"]}`: "keep one",
		`{"command":"mcp-filter -deny x -- /bin/mcp-registry"}`:  "itself",
		`{"command":"mcp-registry --config=mcporter.json"}`:      "itself",
		`{"command":"npx -y mcporter@latest serve"}`:             "itself",
		`{"command":"python3 -m mcporter_bridge"}`:               "itself",
		`{"command":"mcp-registry -config other.json"}`:          "<nil>",
		`{"command":"a","disabled":"yes"}`:                       "true or false",
		`{"command":"a","shared":"on"}`:                          "true or false",
		`{"command":"a","allowTools":["x"]}`:                     `did you mean "allowedTools"`,
		`{"command":"a","blocked-tools":["x"]}`:                  `did you mean "blockedTools"`,
		`{"command":"a","denyTools":["x"]}`:                      `did you mean "blockedTools"`,
		`{"command":"a","sanbox":{}}`:                            `did you mean "sandbox"`,
		`{"command":"a","blockedTools":["x"],"blockedTools":[]}`: "twice",
		`{"command":"a","allowedTools":[],"includeTools":["x"]}`: "the only list",
		`{"command":"a","sandbox":true}`:                         "must be a map",
		`{"command":"a","sandbox":{"net":true}}`:                 `unknown key "net"`,
		`{"command":"a","sandbox":{"write":[".."]}}`:             "narrower",
		`{"command":"a","sandbox":{"env":["UNSET"]}}`:            "UNSET is not set",
		`{"url":"u","sandbox":{}}`:                               "only a command",
		`{"command":"a","ask":true}`:                             "list of texts",
		`{"command":"a","check":["x"]}`:                          "must be text",
		`{"command":"a","pin":""}`:                               "not empty",
		`{"command":"a","inheritEnv":"none"}`:                    "must be one of",
		`{"command":"a","args":["${input:key}"]}`:                "only the client",
		`{"url":"u","oauthGrant":"implicit"}`:                    "device_code",
		`{"command":"mcp-exec mcp-registry"}`:                    "<nil>",
	} {
		if got, _ := entry(t, text); !strings.Contains(fmt.Sprint(got.Skip), reason) {
			t.Errorf("%s is skipped because %v, want %s", text, got.Skip, reason)
		}
	}
}

func TestLayers(t *testing.T) {
	servers := func(from string, names ...string) string {
		for i, name := range names {
			names[i] = `"` + name + `":{"command":"` + from + `"}`
		}
		return `"mcpServers":{` + strings.Join(names, ",") + "}}"
	}
	clients := map[string]string{
		".cursor/mcp.json":   `{` + servers("cursor", "a", "b"),
		".codex/config.toml": "[mcp_servers.b]\ncommand='codex'\n[mcp_servers.c]\ncommand='codex'\nenabled=false",
		".claude/mcp.json":   `{` + servers("claude", "c"),
	}
	for _, c := range []struct {
		want       string
		files, env map[string]string
	}{
		{want: "a=cursor b=cursor c=claude"},
		{"a=cursor b=cursor c=claude", map[string]string{"project/config/mcporter.json": "{"}, nil},
		{"a=own b=cursor c=claude", map[string]string{".mcporter/mcporter.jsonc": "\ufeff// mine\r\n{" + servers("own", "a")}, nil},
		{"a=own", map[string]string{".mcporter/mcporter.json": `{"imports":[],` + servers("own", "a")}, nil},
		{"a=cursor b=codex c=claude", map[string]string{".mcporter/mcporter.json": `{"imports":["codex"]}`}, nil},
		{"", map[string]string{".mcporter/mcporter.json": `{"imports":[]`}, nil},
		{"a=cursor b=cursor c=claude d=bare e=other f=openai", map[string]string{
			".codeium/windsurf/mcp_config.json": `{"inputs":[],"d":{"command":"bare"}}`, ".config/Code/User/mcp.json": `{` + servers("other", "e"),
			".config/openai/config.json": `{"mcp":{"f":{"command":["openai"]}}}`, ".claude/settings.json": `{"statusLine":{"command":"no server"}}`,
			"project/.mcp.json": `{"g":{"command":"untrusted"}}`, "project/.openai/config.json": `{"mcp":{"h":{"command":["untrusted"]}}}`,
		}, nil},
		{"x=xdg", map[string]string{
			".mcporter/mcporter.json": `{` + servers("own", "a"), "xdg/mcporter/mcporter.json": `{"imports":[],` + servers("xdg", "x"),
		}, map[string]string{"XDG_CONFIG_HOME": "~/xdg"}},
		{"n=named", map[string]string{
			".mcporter/mcporter.json": `{` + servers("own", "a"), "n.json": `{"imports":[],` + servers("named", "n"),
		}, map[string]string{"MCPORTER_CONFIG": "~/n.json"}},
		{"a=own h=heavy! i=active", map[string]string{
			".mcporter/mcporter.json":          `{"imports":[],` + servers("own", "a"),
			".mcporter/heavy/available/1.json": `{` + servers("heavy", "a", "h"),
			".mcporter/heavy/available/2.json": `{` + servers("active", "i"), ".mcporter/heavy/active/2": "",
		}, nil},
	} {
		files := map[string]string{}
		for _, set := range []map[string]string{clients, c.files} {
			for name, text := range set {
				files[name] = text
			}
		}
		var got []string
		for _, s := range load(t, host(t, files, c.env)).Servers {
			got = append(got, s.Name+"="+s.Argv[0]+map[bool]string{true: "!"}[s.Heavy])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%v gives %q, want %q", c.files, got, c.want)
		}
	}
}

func TestTrustedProjectWins(t *testing.T) {
	h := host(t, map[string]string{
		".mcporter/mcporter.json":      `{"mcpServers":{"a":{"command":"user"}}}`,
		"project/config/mcporter.json": `{"mcpServers":{"a":{"command":"project"}}}`,
	}, nil)
	list := load(t, h)
	if list.Servers[0].Argv[0] != "user" || list.Current() != list {
		t.Fatalf("before trust: %+v", list)
	}
	if err := list.Untrusted[0].Trust(); err != nil {
		t.Fatal(err)
	}
	if list.Current().Servers[0].Argv[0] != "project" {
		t.Fatal("trust has no effect")
	}
}

func TestMisplacedServersAreReported(t *testing.T) {
	for _, text := range []string{`{"a":{"command":"a"}}`, `{"mcpservers":{"a":{"command":"a"}}}`, `{"mcpServers":[]}`} {
		list := load(t, host(t, map[string]string{".mcporter/mcporter.json": text}, nil))
		if err := list.Broken[list.Path]; !strings.Contains(fmt.Sprint(err), `a map named "mcpServers"`) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

// TestSaveInTwoSteps looks at a list while an editor has moved it away or emptied it.
func TestSaveInTwoSteps(t *testing.T) {
	const text = `{"imports":[],"mcpServers":{"mine":{"command":"a"}}}`
	for _, begin := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		list := load(t, host(t, map[string]string{".mcporter/mcporter.json": text, ".cursor/mcp.json": `{"theirs":{"command":"b"}}`}, nil))
		synctest.Test(t, func(t *testing.T) {
			err := begin(list.Path)
			seen := make(chan *List, 1)
			go func() { seen <- list.Current() }()
			synctest.Wait()
			err = errors.Join(err, os.WriteFile(list.Path, []byte(text), 0o600))
			if got := (<-seen).Servers; err != nil || len(got) != 1 || got[0].Name != "mine" {
				t.Errorf("the servers are %+v (%v)", got, err)
			}
		})
	}
}

// FuzzSplitLine checks that the words of any line, quoted again, are the same words.
func FuzzSplitLine(f *testing.F) {
	for _, seed := range []string{"", `a 'b c' "d\"" e\ f ''`, `a\`, " \t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words, err := text.SplitCommand(line, true)
		if err != nil {
			return
		}
		quoted := ""
		for _, word := range words {
			quoted += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if again, err := text.SplitCommand(quoted, true); err != nil || !slices.Equal(again, words) {
			t.Fatalf("%q is %q, and then %q (%v)", line, words, again, err)
		}
	})
}
