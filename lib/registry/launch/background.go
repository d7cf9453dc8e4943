package launch

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/raw"
	"mcpipe/lib/registry/daemon"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/transport/child"
)

// defaultIdle is how long a daemon with no client outlasts its last call, unless the entry says.
const defaultIdle = 15 * time.Minute

// daemon describes the daemon that is to run t.
func (t target) daemon(s serverlist.Server) daemon.Launch {
	l := daemon.Launch{
		Name: s.Name, Server: json.RawMessage(raw.Marshal(t)), Idle: cmp.Or(s.Idle, defaultIdle),
		Limit: t.Options.MaxMessage, Identity: raw.Marshal(t.identity(s)), Env: inherited(s, t.Options.Shell),
	}
	if t.Command != nil {
		l.Dir = t.Command.Dir
	}
	if s.Ephemeral {
		l.Idle = 0
	}
	return l
}

// An identity is what tells one launch from another.
type identity struct {
	Launch    serverlist.Launch
	Dir       string
	Programs  []program
	Inherited []string
	Protected []string
}

// A program is an executable as it is now, so that an upgraded server is another launch.
type program struct {
	Path     string
	Size     int64
	Modified int64
}

func (t target) identity(s serverlist.Server) identity {
	id := identity{Launch: s.Launch, Inherited: inherited(s, t.Options.Shell)}
	id.Launch.Allowed, id.Launch.Blocked = nil, nil // each registry applies its own rules
	id.Launch.Stages = serverlist.Stages{}
	id.Inherited = slices.DeleteFunc(id.Inherited, func(variable string) bool {
		name := nameOf(variable)
		_, replaced := s.Env[name]
		return replaced || s.Shared && sessionVariables.has(name) && !identityVariables.has(name)
	})
	slices.Sort(id.Inherited)
	if s.Dir == "" && (t.Command != nil || s.HeaderCommand != "") {
		id.Dir, _ = os.Getwd()
	}
	if t.Command == nil {
		return id
	}
	for i, word := range t.Command.Argv {
		if i == 0 || t.Command.Argv[i-1] == "--" { // each program of a chain
			id.Programs = append(id.Programs, findProgram(word))
		}
		// A sandbox guards the rule files of the client that started it, and of no other.
		if strings.Contains(word, "mcp-exec") || strings.Contains(word, "mcp-docker") {
			id.Protected = slices.Concat(child.Protected(), child.Hidden())
		}
	}
	return id
}

func findProgram(name string) program {
	path, _ := child.LookPath(name)
	info, err := os.Stat(path)
	if err != nil {
		return program{} // the daemon says what is wrong
	}
	return program{path, info.Size(), info.ModTime().UnixNano()}
}

// OpenInDaemon is the [daemon.Opener] for the daemons that [End] starts.
func OpenInDaemon(server json.RawMessage, stderr io.Writer) (rpc.End, error) {
	var t target
	if err := json.Unmarshal(server, &t); err != nil {
		return nil, err
	}
	t.Options.Stderr = stderr
	end, err := t.end()
	if err != nil || t.Command != nil {
		return end, err // when a process dies its daemon ends, and the clients start another
	}
	// Only here is it known that a remote server has lost its session without running a call.
	return reconnect.New(reconnect.Options{}).To(end), nil
}
