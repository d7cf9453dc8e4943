package clients

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/clients/configedit"
)

// Registry names the row for mcp-registry's own list, which is mcporter's.
const Registry = "registry"

// All returns every client. The rows are shared and must not be changed.
func All() []*Client { return table() }

var table = sync.OnceValue(func() []*Client {
	strict := configedit.Extras{Comments: true, TrailingCommas: true}
	return []*Client{{
		Name: "claude", Title: "Claude Code", rejects: strict, key: "mcpServers", program: "claude", folder: ".claude",
		handshakes: []string{"claude-code"}, FollowsProject: true, upward: toRoot, trusted: []string{".claude"},
		user:    func(h Host) []string { return in(h.variable("CLAUDE_CONFIG_DIR", h.Home), ".claude.json") },
		project: []string{".mcp.json"}, local: true,
		syntax: syntax{shell: true},
		shape: shape{
			stdioType: "stdio", command: "command", args: "args", env: "env",
			remoteType: "http", typedSSE: true, url: "url", headers: "headers",
		},
		reserved: []string{"workspace", "claude-in-chrome", "computer-use"},
	}, {
		Name: "claude-desktop", Title: "Claude Desktop", rejects: strict, key: "mcpServers",
		handshakes: []string{"claude-ai"},
		user: func(h Host) []string {
			const file = "Claude/claude_desktop_config.json"
			return append(h.packaged("Claude_", file), in(h.appData(), file)...)
		},
		shape: shape{command: "command", args: "args", env: "env"},
	}, {
		Name: "codex", Title: "Codex", Format: configedit.TOML, key: "mcp_servers", program: "codex",
		handshakes: []string{"codex"}, FollowsProject: true, upward: toCheckout, trusted: []string{".codex"},
		Inherits: InheritMinimal,
		user:     func(h Host) []string { return in(h.variable("CODEX_HOME", h.home(".codex")), "config.toml") },
		project:  []string{".codex/config.toml"},
		shape: shape{
			command: "command", args: "args", env: "env", cwd: "cwd",
			url: "url", headers: "http_headers", noSSE: true,
			passEnv: "env_vars", bearerEnv: "bearer_token_env_var", headersEnv: "env_http_headers",
			timeout: "startup_timeout_sec", timeoutUnit: time.Second,
		},
	}, {
		Name: "cursor", Title: "Cursor", key: "mcpServers", program: "cursor",
		handshakes: []string{"cursor"}, trusted: []string{".cursor"}, ProjectVariable: workspaceFolder,
		user:    func(h Host) []string { return in(h.Home, ".cursor/mcp.json") },
		also:    func(h Host) []string { return in(h.appData(), "Cursor/User/mcp.json") },
		project: []string{".cursor/mcp.json"},
		syntax:  syntax{env: "${env:", own: editorVariables},
		shape: shape{
			stdioType: "stdio", command: "command", args: "args", env: "env",
			url: "url", headers: "headers",
		},
	}, {
		Name: "cline", Title: "Cline", rejects: strict, key: "mcpServers", program: "cline", folder: ".cline",
		handshakes: []string{"cline"}, trusted: []string{".cline", ".clinerules"},
		user: func(h Host) []string {
			const file = "settings/cline_mcp_settings.json"
			data := h.variable("CLINE_DATA_DIR", filepath.Join(h.variable("CLINE_DIR", h.home(".cline")), "data"))
			path := h.variable("CLINE_MCP_SETTINGS_PATH", filepath.Join(data, file))
			if path != h.home(".cline/data/"+file) {
				return []string{path}
			}
			return append([]string{path}, in(h.appData(), "Code/User/globalStorage/saoudrizwan.claude-dev/"+file)...)
		},
		syntax: syntax{env: "${env:"},
		shape: shape{
			command: "command", args: "args", env: "env", cwd: "cwd",
			remoteType: "streamableHttp", url: "url", headers: "headers", typedSSE: true, untypedSSE: true,
			// Unless this is set, if only to its default, a server gets 3 s to start.
			timeout: "timeout", timeoutUnit: time.Second, timeoutDefault: time.Minute, timeoutCalls: true,
		},
	}, {
		Name: "windsurf", Title: "Windsurf", key: "mcpServers", program: "windsurf",
		handshakes: []string{"windsurf", "devin"}, trusted: []string{".windsurf", ".devin"},
		user: windsurfFiles, also: windsurfFiles,
		syntax: syntax{env: "${env:", own: fileReference},
		shape:  shape{command: "command", args: "args", env: "env", url: "serverUrl", headers: "headers"},
	}, {
		Name: "vscode", Title: "VS Code", key: "servers", program: "code",
		handshakes: []string{"visual studio code"}, trusted: []string{".vscode"}, ProjectVariable: workspaceFolder,
		user: func(h Host) []string {
			return in(h.appData(), "Code/User/mcp.json", "Code - Insiders/User/mcp.json")
		},
		also:    func(h Host) []string { return in(h.appData(), "Code - Insiders/User/mcp.json") },
		project: []string{".vscode/mcp.json"},
		syntax:  syntax{env: "${env:", own: editorVariables + "|" + vscodeVariables},
		shape: shape{
			stdioType: "stdio", command: "command", args: "args", env: "env",
			remoteType: "http", typedSSE: true, url: "url", headers: "headers",
		},
	}, {
		Name: "gemini", Title: "Gemini CLI", key: "mcpServers", program: "gemini",
		handshakes: []string{"gemini-cli"}, FollowsProject: true, trusted: []string{".gemini"},
		Inherits: InheritNonSecret,
		rejects:  configedit.Extras{TrailingCommas: true, Mark: true},
		user:     func(h Host) []string { return in(h.variable("GEMINI_CLI_HOME", h.Home), ".gemini/settings.json") },
		project:  []string{".gemini/settings.json"},
		syntax:   syntax{shell: true, bare: true},
		shape: shape{
			command: "command", args: "args", env: "env", cwd: "cwd",
			remoteType: "http", typedSSE: true, url: "url", headers: "headers",
			timeout: "timeout", timeoutUnit: time.Millisecond, timeoutCalls: true,
		},
	}, {
		Name: "zed", Title: "Zed", key: "context_servers", program: "zed",
		handshakes: []string{"zed"}, trusted: []string{".zed"},
		user: func(h Host) []string {
			const file = "zed/settings.json"
			windows := in(h.appData(), "Zed/settings.json")
			return h.bySystem(in(h.configHome(), file), in(h.home(".config"), file), windows)
		},
		project: []string{".zed/settings.json"},
		shape:   shape{command: "command", args: "args", env: "env", url: "url", headers: "headers", noSSE: true},
	}, {
		Name: "opencode", Title: "OpenCode", key: "mcp", program: "opencode",
		handshakes: []string{"opencode"}, FollowsProject: true, upward: toCheckout,
		trusted: []string{".opencode", ".openai"}, MergesFiles: true,
		user: func(h Host) []string {
			if file := h.variable("OPENCODE_CONFIG", ""); file != "" {
				return []string{file}
			}
			return in(h.variable("OPENCODE_CONFIG_DIR", filepath.Join(h.configHome(), "opencode")), openCodeFiles...)
		},
		also: func(h Host) []string {
			global := filepath.Join(h.configHome(), "opencode")
			chosen := h.variable("OPENCODE_CONFIG_DIR", global)
			return slices.Concat(in(chosen, openCodeFiles...), in(h.home(".opencode"), openCodeFiles...),
				in(global, openCodeFiles...), in(global, "config.json"))
		},
		project: slices.Concat(openCodeFiles, []string{".opencode/opencode.json", ".opencode/opencode.jsonc"}),
		syntax:  syntax{env: "{env:", own: `\{file:[^}]+\}`},
		shape: shape{
			stdioType: "local", command: "command", env: "environment",
			remoteType: "remote", url: "url", headers: "headers",
			timeout: "timeout", timeoutUnit: time.Millisecond, timeoutCalls: true,
		},
		reserved: []string{"servers"},
	}, {
		Name: "goose", Title: "Goose", Format: configedit.YAML, key: "extensions", program: "goose",
		handshakes: []string{"goose"},
		user: func(h Host) []string {
			if root := h.variable("GOOSE_PATH_ROOT", ""); root != "" {
				return in(root, "config/config.yaml")
			}
			unix := in(h.configHome(), "goose/config.yaml")
			return h.bySystem(unix, unix, in(h.appData(), "Block/goose/config/config.yaml"))
		},
		shape: shape{
			stdioType: "stdio", command: "cmd", args: "args", env: "envs", passEnv: "env_keys",
			remoteType: "streamable_http", url: "uri", headers: "headers", noSSE: true, labelled: true,
			timeout: "timeout", timeoutUnit: time.Second, timeoutCalls: true,
			barredEnv: strings.Fields(`PATH PATHEXT SYSTEMROOT WINDIR COMSPEC APPINIT_DLLS SESSIONNAME TEMP TMP
				LOCALAPPDATA USERPROFILE HOMEDRIVE HOMEPATH
				LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT LD_DEBUG LD_BIND_NOW LD_ASSUME_KERNEL
				DYLD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_FRAMEWORK_PATH PYTHONPATH PYTHONHOME NODE_OPTIONS RUBYOPT
				GEM_PATH GEM_HOME CLASSPATH GO111MODULE GOROOT`),
		},
	}, {
		Name: Registry, Title: "mcp-registry", key: "mcpServers",
		user: func(h Host) []string {
			if file := h.variable("MCPORTER_CONFIG", ""); file != "" {
				return []string{file}
			}
			names, home := []string{"mcporter.json", "mcporter.jsonc"}, h.home(".mcporter")
			folder := cmp.Or(h.xdg("XDG_CONFIG_HOME", "mcporter"), home)
			return append(in(folder, names...), in(home, names...)...)
		},
		project: []string{"config/mcporter.json"}, FollowsProject: true,
		syntax: syntax{shell: true, own: fileReference + `|\$\{input:[^}]+\}`},
		shape:  shape{command: "command", args: "args", env: "env", cwd: "cwd", url: "baseUrl", headers: "headers"},
	}}
})

// windsurfFiles returns the files of Windsurf and of Devin Desktop, as it is now called.
// The newer comes first once its folder exists.
func windsurfFiles(h Host) []string {
	const file = "devin/mcp_config.json"
	devin := h.bySystem(in(h.configHome(), file), in(h.home(".config"), file), in(h.appData(), file))
	older := in(h.home(".codeium"), "windsurf/mcp_config.json", "windsurf-next/mcp_config.json")
	if exists(filepath.Dir(devin[0])) {
		return append(devin, older...)
	}
	return append(older, devin...)
}

var openCodeFiles = []string{"opencode.json", "opencode.jsonc"}

const workspaceFolder = "${workspaceFolder}"

// Patterns for the variables that are a client's own.
const (
	fileReference   = `\$\{file:[^}]+\}`
	editorVariables = `\$\{(?:userHome|workspaceFolder|workspaceFolderBasename|pathSeparator|/)\}`
	// See https://code.visualstudio.com/docs/reference/variables-reference.
	vscodeVariables = `\$\{(?:input:|config:|command:|workspace|extensionInstall|file|relativeFile|cwd|execPath)[^}]*\}`
)
