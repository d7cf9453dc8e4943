// Package daemon keeps one server running in a background process, for all of a
// user's registries and shell calls to share.
//
// Each server has a daemon of its own, which listens on a Unix socket in a
// private folder. The socket is named by a digest of the launch, so launches that
// differ never meet. A client cannot make a daemon run anything else. On Windows
// a named pipe takes the socket's place.
//
// The socket carries MCP as stdio does, and the few notifications that are listed
// below. So a client can go on using a daemon that an earlier release started.
//
// Start with [Launch.End], which is the client's side. [Serve] is the daemon's.
package daemon

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"mcpipe/lib/internal/state"
	"mcpipe/lib/raw"
)

// Command is the operand that makes mcp-registry a daemon.
const Command = "daemon"

// protocol is part of each socket's name. Change it if the notifications change their meaning.
const protocol = 1

// The notifications between a daemon and its clients.
const (
	// noteReady is a daemon's first message. It has the server's "name". A daemon
	// that is about to exit does not send it.
	noteReady = "mcpipe/ready"
	// noteStderr has "text" that the server or the daemon wrote on stderr.
	noteStderr = "mcpipe/stderr"
	// noteExit has the "reason" why the daemon hangs up.
	noteExit = "mcpipe/exit"
	// noteStop asks the daemon to end its server and exit.
	noteStop = "mcpipe/stop"
)

// A Launch describes a server, and the daemon that is to run it.
type Launch struct {
	Name string
	// Server says how to reach the server. It is handed to the function that [Serve] is given.
	Server json.RawMessage
	// Idle is how long the daemon outlasts its last call, once it has no client.
	Idle time.Duration
	// Limit is the size of the largest message.
	Limit int

	// Identity is all that must be the same for two clients to share the server.
	Identity string `json:"-"`
	// Env and Dir are the daemon's own environment and working folder.
	Env []string `json:"-"`
	Dir string   `json:"-"`
}

// orders are what a new daemon reads on its standard input.
type orders struct {
	Launch
	Socket string
}

const socketSuffix = ".sock"

func socketFolder() (string, error) { return state.Path("shared") }

func (l Launch) socket() (string, error) {
	folder, err := socketFolder()
	machine, _ := os.Hostname() // a home folder may be mounted on several machines
	sum := sha256.Sum256([]byte(raw.Marshal([]any{protocol, machine, l.Name, l.Identity})))
	return filepath.Join(folder, fmt.Sprintf("%x%s", sum[:12], socketSuffix)), err
}
