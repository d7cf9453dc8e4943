package install

// A Stage is what must be known of one of our programs to move it to another
// working folder. Flags are named without dashes. A test compares the table
// with each program's -help.
type Stage struct {
	Name     string
	Paths    []string // flags whose value is a file or a folder
	Switches []string // flags with no value, beside those that every program has

	mounts   []string // flags whose value is SOURCE:TARGET
	atFiles  []string // flags whose value is text or @FILE
	programs []string // flags whose value is a program
	passes   []string // flags whose value, if it has no "=", is a variable to pass on
	expands  []string // flags in whose value the program itself fills in ${NAME}
	relays   []string // flags whose value is for another's program
	names    []string // flags whose value can lend the chain a name

	runsOperands bool     // the operands, and what follows "--", are commands
	runsNext     bool     // what follows "--" is a chain on this machine
	dirFlags     []string // flags that replace the working folder; the first is added if none is given
	variables    []string // say where the program's own files, or its engine, are
}

// CommonSwitches are the flags with no value that every program has.
var CommonSwitches = []string{"debug", "version", "help", "h"}

// Stages lists our programs that can be part of a chain.
var Stages = []Stage{{
	Name:     "mcp-filter",
	Paths:    []string{"allow", "audit", "trace"},
	Switches: []string{"read-only", "init", "explain", "fold", "modern"},
	runsNext: true,
}, {
	Name:         "mcp-exec",
	Paths:        []string{"dir", "read", "write", "config", "schema", "audit", "workspace"},
	Switches:     []string{"net", "dry-run", "tty", "doctor", "all", "no-man"},
	passes:       []string{"env"},
	runsOperands: true,
	dirFlags:     []string{"dir", "workspace"},
}, {
	Name:         "mcp-helpschema",
	Paths:        []string{"read", "help-file", "man-file"},
	Switches:     []string{"ir", "no-man", "all", "serve"},
	passes:       []string{"env"},
	runsOperands: true,
}, {
	Name:  "mcp-sse",
	Paths: []string{"allow", "ca-file", "header-file", "client-cert", "client-key"},
	Switches: []string{
		"allow-http", "modern", "silent", "ipv4", "disable-cookies", "keep-alive", "enable-proxy", "no-oauth", "device-code",
		"client-credentials", "disable-resource-parameter", "use-id-token", "skip-issuer-metadata-validation",
	},
	atFiles:   []string{"static-oauth-client-metadata", "static-oauth-client-info"},
	expands:   []string{"header", "H", "static-oauth-client-info"},
	relays:    []string{"header-command"},
	variables: []string{"XDG_STATE_HOME", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"},
}, {
	Name:     "mcp-docker",
	Paths:    []string{"env-file"},
	Switches: []string{"read-only", "modern"},
	mounts:   []string{"mount", "v"},
	passes:   []string{"env", "e"},
	programs: []string{"engine"},
	relays:   []string{"docker-arg"},
	names:    []string{"image"},
	variables: []string{
		"MCP_DOCKER_IMAGE", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH",
		"CONTAINER_HOST", "CONTAINER_CONNECTION", "XDG_RUNTIME_DIR",
	},
}, {
	Name:      "mcp-registry",
	Paths:     []string{"config"},
	Switches:  []string{"modern", "json"},
	variables: []string{"MCPORTER_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME"},
}}
