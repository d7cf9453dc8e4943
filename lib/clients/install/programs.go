package install

import (
	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
)

// A program is what must be known of one of ours to start it from another working folder.
type program struct {
	name  string
	flags func() []cli.Flag

	runsOperands bool     // the operands, and what follows "--", are commands
	runsNext     bool     // what follows "--" is a chain on this machine
	runsInImage  bool     // what follows "--" is a command within a container
	variables    []string // say where the program's own files, or its engine, are
}

// programs lists those of ours that can be part of a client's chain.
var programs = []program{{
	name:     "mcp-filter",
	flags:    flags.Filter,
	runsNext: true,
}, {
	name:         "mcp-exec",
	flags:        func() []cli.Flag { return flags.Exec(0) },
	runsOperands: true,
}, {
	name:         "mcp-helpschema",
	flags:        flags.Helpschema,
	runsOperands: true,
}, {
	name:      "mcp-sse",
	flags:     func() []cli.Flag { return flags.SSE(flags.SSEDefaults{}) },
	variables: []string{"XDG_STATE_HOME", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"},
}, {
	name:        "mcp-docker",
	flags:       flags.Docker,
	runsInImage: true,
	variables: []string{
		"MCP_DOCKER_IMAGE", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH",
		"CONTAINER_HOST", "CONTAINER_CONNECTION", "XDG_RUNTIME_DIR",
	},
}, {
	name:  "mcp-registry",
	flags: flags.Registry,
	variables: []string{
		configVariable, "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE",
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR",
		"GOOSE_PATH_ROOT",
	},
}}
