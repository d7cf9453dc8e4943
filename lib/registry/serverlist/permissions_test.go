package serverlist

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	own            = ".mcporter/mcporter.json"
	claude         = ".claude.json"
	claudeSettings = ".claude/settings.json"
	db             = `{"mcpServers":{"my.db":{"command":"a"}}}`
)

// offered returns which of some tools a server lets through, or why it is skipped.
func offered(s Server) string {
	if s.Skip != nil {
		return s.Skip.Error()
	}
	tools := []string{"query", "drop_table", "drop.view", "dropship"}
	if s.Allowed != nil {
		tools = coveredBy(tools, s.Allowed)
	}
	blocked := coveredBy(tools, s.Blocked)
	return strings.Join(slices.DeleteFunc(tools, func(tool string) bool { return slices.Contains(blocked, tool) }), " ")
}

func TestDenialsCarryOver(t *testing.T) {
	deny := func(patterns string) string { return `{"permissions":{"deny":[` + patterns + `]}}` }
	openCode := func(rules string) string { return `{"mcp":{"my.db":{"command":["a"]}},` + rules + `}` }
	for _, c := range []struct {
		want  string
		files map[string]string
	}{
		{"query drop.view dropship", map[string]string{claude: db, claudeSettings: deny(`"Bash(rm:*)","mcp__my_db__drop_table"`)}},
		{"query dropship", map[string]string{claude: db, "project/.claude/settings.local.json": deny(`"mcp__*__drop_*"`)}},
		{"query drop_table drop.view dropship", map[string]string{claude: db, claudeSettings: deny(`"mcp__my","mcp__my_db2"`)}},
		{"denies all", map[string]string{claude: db, claudeSettings: deny(`"mcp__my_db"`)}},
		{"denies all", map[string]string{claude: db, claudeSettings: deny(`"mcp__*"`)}},
		{"cannot be read", map[string]string{claude: db, claudeSettings: `{"permissions":`}},
		{"cannot be read", map[string]string{claude: db, claudeSettings: deny(`{}`)}},
		{"query", map[string]string{cursor: db, claude: db, claudeSettings: deny(`"mcp__my_db__drop*"`)}},
		{"query", map[string]string{cursor: db, ".cursor/cli-config.json": deny(`"Mcp(my.db:drop*)"`)}},
		{"query", map[string]string{opencode: openCode(`"permission":{"my_db_*":"deny","my_db_query":"allow"}`)}},
		{"query drop_table", map[string]string{opencode: openCode(`"tools":{"*view":false,"my_db_dropship":false}`)}},
		{"denies all", map[string]string{
			opencode: openCode(`"tools":{"my*":false}`), "project/opencode.json": `{"permission":"allow"}`,
		}},
		{"drop.view dropship", map[string]string{
			gemini:                    `{"tools":{"exclude":["mcp_my.db_query"]},` + db[1:],
			".gemini/policies/a.toml": "[[rule]]\nmcpName='my.db'\ntoolName=['drop_table']\ndecision='deny'\npriority=1",
		}},
		{"drop_table drop.view dropship", map[string]string{
			goose: "extensions:\n  my.db: {cmd: a}", ".config/goose/permission.yaml": "user: {never_allow: [my_db__query]}",
		}},
	} {
		c.files[own] = `{"imports":["gemini","goose"]}`
		got := offered(load(t, host(t, c.files, nil)).Servers[0])
		if got != c.want && (!strings.Contains(got, ":") || !strings.Contains(got, c.want)) {
			t.Errorf("%v gives %q, want %q", c.files, got, c.want)
		}
	}
}

func TestRemaindersMatchWhatThePatternDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*]{1,6}`).Draw(t, "pattern")
		prefix, tool := rapid.StringMatching(`[ab]{1,3}`).Draw(t, "prefix"), rapid.StringMatching(`[ab]{1,3}`).Draw(t, "tool")
		want, _ := path.Match(pattern, prefix+tool)
		if globs := remainders(pattern, prefix); len(coveredBy([]string{tool}, globs)) == 1 != want {
			t.Fatalf("the remainders are %q", globs)
		}
	})
}

func TestClientIsNotOfferedWhatItHas(t *testing.T) {
	files := map[string]string{
		own: `{"mcpServers":{"twin":{"command":"t","env":{"A":"${KEY}"}},"my.db":{"command":"a"},
			"other":{"command":"t","env":{"A":"another account"}}}}`,
		claude:         `{"mcpServers":{"c":{"command":"c"}}}`,
		claudeSettings: `{"permissions":{"deny":["mcp__my_db__drop*"]}}`,
		codex:          "[mcp_servers.x]\ncommand='t'\nenv={A='${KEY}'}\n[mcp_servers.c]\ncommand='c'\nenabled=false",
		cursor:         `{"mcpServers":{"renamed":{"command":"t","env":{"A":"${env:KEY}"}}}}`,
	}
	list := load(t, host(t, files, map[string]string{"KEY": "k", ClientVariable: "cursor"}))
	for info, want := range map[string]string{"claude-code": "c", "codex-mcp-client": "x", "unknown": "renamed twin"} {
		var has []string
		for _, s := range list.For(info).Servers {
			if errors.Is(s.Skip, ErrClientHasIt) {
				has = append(has, s.Name)
			}
			if s.Name == "my.db" && (offered(s) == "query") != (info == "claude-code") {
				t.Errorf("%s gets %s", info, offered(s))
			}
		}
		if strings.Join(has, " ") != want {
			t.Errorf("%s has %q, want %q", info, has, want)
		}
	}
}

func TestWhichVariablesAServerGets(t *testing.T) {
	list := load(t, host(t, map[string]string{
		own: `{"imports":["gemini"],"mcpServers":{"a":{"command":"a","env":{"T":"${A}","P":"${PATH}${UNSET:-}"}},
			"b":{"url":"u","bearerTokenEnv":"B"},"c":{"command":"docker run -e C -e B=1 x$word"},
			"d":{"command":"d","args":["${D}"],"disabled":true},"m":{"command":"m","inheritEnv":"minimal"}}}`,
		codex:  "[mcp_servers.x]\ncommand='x'\nenv_vars=['A']",
		gemini: `{"mcpServers":{"g":{"command":"g"}}}`,
	}, map[string]string{"A": "1", "B": "1", "C": "1", "D": "1", "E": "1", "MY_TOKEN": "1", "PATH": "/", "MCP_USER": "u"}))
	got := map[string]string{}
	for _, s := range list.Servers {
		got[s.Name] = strings.Join(s.Withheld, " ")
	}
	want := map[string]string{
		"a": "B C D", "b": "", "c": "A B D", "d": "", "m": "A B C D E MY_TOKEN", "x": "B C D E MY_TOKEN", "g": "A B C D MY_TOKEN",
	}
	if !maps.Equal(got, want) {
		t.Errorf("withheld: %q", got)
	}
	if got := strings.Join(list.Variables(), " "); got != "A B C UNSET" {
		t.Errorf("the list names %s", got)
	}
}

func TestNothingIsDroppedInSilence(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"":                             {own: db, cursor: db},
		"hidden by a different server": {own: db, cursor: `{"mcpServers":{"my.db":{"command":"b"}}}`},
		"more than once":               {own: `{"mcpServers":{"a":{"command":"a"},"a":{"command":"b"}}}`},
		`unknown key "arg"`:            {own: `{"mcpServers":{"a":{"command":"a","arg":["b"]}}}`},
		`unknown key "import"`:         {own: `{"import":[]}`},
		"starts without T":             {own: `{"mcpServers":{"a":{"command":"a","env":{"T":"${UNSET}"}}}}`},
		"gets ${TOKEN} as text":        {cursor: `{"mcpServers":{"a":{"url":"u","headers":{"A":"Bearer ${TOKEN}"}}}}`},
		"oauthClientSecretEnv":         {claude: `{"mcpServers":{"a":{"url":"u","oauth":{"clientId":"i"}}}}`},
	} {
		notes := strings.Join(load(t, host(t, files, nil)).Notes, "\n")
		if !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%v draws %q, want %q", files, notes, want)
		}
	}
}

func TestCallersFiles(t *testing.T) {
	files := map[string]string{
		own:                       `{"mcpServers":{"s":{"url":"u","envFile":"users/${MCP_USER}.env","bearerToken":"${TOKEN}"}}}`,
		".mcporter/users/ann.env": "TOKEN=hers", ".mcporter/admin.env": "TOKEN=his", ".mcporter/users/.env": "TOKEN=his",
	}
	for user, want := range map[string]string{
		"ann": "Bearer hers<nil>", "bob": "bob.env", "../admin": "part of a path", `..\admin`: "part of a path",
		"": "part of a path", "..": "part of a path",
	} {
		s := load(t, host(t, files, map[string]string{"MCP_USER": user, "TOKEN": "the operator's"})).Servers[0]
		if got := fmt.Sprint(s.Headers["Authorization"], s.Skip); !strings.Contains(got, want) || (s.Skip == nil) != (user == "ann") {
			t.Errorf("%q gets %s", user, got)
		}
	}
}

func TestAnyClientsFileCanBeNamed(t *testing.T) {
	for name, text := range map[string]string{
		"a.toml": "[mcp_servers.s]\ncommand='v'", "a.yml": "extensions:\n  s: {cmd: v}",
		"a.json": `{"servers":{"s":{"command":"${env:V}"}}}`, "b.json": `{"context_servers":{"s":{"command":"v"}}}`,
		"c.jsonc": `{"mcp":{"s":{"command":["{env:V}"]}}}`, "other/.gemini/settings.json": `{"mcpServers":{"s":{"command":"$V"}}}`,
		"v/.cursor/mcp.json": `{"mcpServers":{"s":{"command":"${workspaceFolderBasename}"}}}`,
	} {
		h := host(t, map[string]string{name: text, cursor: db}, map[string]string{"V": "v"})
		list, err := Load(h, filepath.Join(h.Home, name))
		if err != nil || len(list.Servers) != 1 || !slices.Equal(list.Servers[0].Argv, []string{"v"}) {
			t.Errorf("%s gives %+v (%v)", name, list.Servers, err)
		}
	}
}

func TestProjectFilesAreFoundFromASubfolder(t *testing.T) {
	h := host(t, map[string]string{
		"project/.git/HEAD": "", ".mcp.json": `{"mcpServers":{"a":{"command":"a"}}}`,
		"project/.codex/config.toml":      "[mcp_servers.b]\ncommand='b'",
		"project/.opencode/opencode.json": `{"mcp":{"c":{"command":["c"]}}}`,
		"opencode.json":                   `{"mcp":{"beyond":{"command":["d"]}}}`, "project/.cursor/mcp.json": db,
	}, nil)
	h.Dir = filepath.Join(h.Dir, "sub", "folder")
	if list := trustAll(t, load(t, h), 3); len(list.Servers) != 3 {
		t.Errorf("the servers are %+v", list.Servers)
	}
}
