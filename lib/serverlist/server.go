package serverlist

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/clientconfig"
)

// The reasons for skipping an entry that are no fault of it.
var (
	ErrDisabled = errors.New("it is disabled")
	ErrSelf     = errors.New("it is this registry itself")
)

// A Server is one entry, with its variables filled in.
type Server struct {
	Name   string
	Source string // the file that has it
	Skip   error  // why it cannot be used, or nil
	Launch

	Description string
	Tags        []string
	BestFor     []string
	Heavy       bool

	Ephemeral bool          // it runs only while it has calls
	Idle      time.Duration // if not zero, it is stopped after so long with none
	Startup   time.Duration // how long it may take to start; zero if not set

	// Secrets are the values that may be credentials: those of the entry's
	// variables, environment and headers.
	Secrets []string

	imported bool
}

// A Launch is all that decides what a server offers. It has Argv or URL.
type Launch struct {
	Argv []string
	Env  map[string]string // laid over our own
	Dir  string            // "" for our own

	URL       string
	SSE       bool // it asks for the older transport
	AllowHTTP bool // the URL may be plain http beyond loopback
	Headers   map[string]string
	OAuth     OAuth

	Allowed []string // nil allows all tools
	Blocked []string
}

// OAuth holds an entry's settings for signing in, all optional.
type OAuth struct {
	ClientID, ClientSecret, ClientName, ClientMetadataURL string
	AuthMethod, RedirectURL, Scope                        string
}

// A resolver fills in the variables of one entry, and keeps its first fault.
type resolver struct {
	host    clientconfig.Host
	secrets []string
	err     error
}

func (r *resolver) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

func (r *resolver) expand(text clientconfig.Text) string {
	var whole string
	for _, part := range text {
		value, err := clientconfig.Text{part}.Expand(r.host)
		r.err = cmp.Or(r.err, err)
		if whole += value; part.Var != "" {
			r.secrets = append(r.secrets, value)
		}
	}
	return whole
}

func (r *resolver) expandSecrets(texts map[string]clientconfig.Text) map[string]string {
	values := map[string]string{}
	for key, text := range texts {
		values[key] = r.expand(text)
		_, credential, _ := strings.Cut(values[key], " ") // what follows Bearer
		r.secrets = append(r.secrets, values[key], credential)
	}
	return values
}

func (r *resolver) resolve(e clientconfig.Entry) Server {
	r.err = cmp.Or(e.Err, r.err)
	s := Server{Name: e.Name, Description: e.Description, Startup: e.StartupTimeout}
	s.Allowed, s.Blocked = e.AllowedTools, e.BlockedTools
	if e.URL != nil {
		s.URL, s.SSE, s.Headers = r.expand(e.URL), e.SSE, r.expandSecrets(e.Headers)
	} else {
		for _, word := range append([]clientconfig.Text{e.Command}, e.Args...) {
			s.Argv = append(s.Argv, r.expand(word))
		}
		s.Env = r.expandSecrets(e.Env)
		if e.Cwd != nil {
			s.Dir = r.host.Abs(r.expand(e.Cwd))
		}
		if s.Argv[0] = strings.TrimSpace(s.Argv[0]); strings.HasPrefix(s.Argv[0], "~/") {
			s.Argv[0] = r.host.Abs(s.Argv[0])
		}
	}
	if s.URL == "" && (s.Argv == nil || s.Argv[0] == "") {
		r.fail("its command or URL is empty")
	}
	slices.Sort(r.secrets)
	s.Secrets, s.Skip = slices.Compact(r.secrets), r.err
	if e.Disabled {
		s.Skip = ErrDisabled
	}
	return s
}

// isSelf reports whether s plainly serves this same list. The registry finds
// out the less plain cases when it greets them.
func (l *loader) isSelf(s Server) bool {
	argv := s.Argv
	for len(argv) > 0 && program(argv[0]) == "mcp-filter" && slices.Contains(argv, "--") {
		argv = argv[slices.Index(argv, "--")+1:]
	}
	if len(argv) == 0 {
		return false
	}
	config := s.Env[configVariable]
	for i, arg := range argv {
		if name, value, joined := strings.Cut(arg, "="); name == "-config" || name == "--config" {
			if config = value; !joined && i+1 < len(argv) {
				config = argv[i+1]
			}
		}
	}
	host := l.host
	host.Dir = cmp.Or(s.Dir, host.Dir)
	runs := func(name string) bool { // also through npx, uvx or python -m
		return slices.ContainsFunc(argv, func(arg string) bool { return program(arg) == name })
	}
	serves := program(argv[0]) == "mcp-registry" || runs("mcporter-bridge") || runs("mcporter_bridge") || runs("mcporter") && runs("serve")
	return serves && (config == "" || host.Abs(config) == l.Path)
}

// program returns the bare name in a path, or in a package with its version.
func program(word string) string {
	name, _, _ := strings.Cut(filepath.Base(word), "@")
	return strings.TrimSuffix(name, ".exe")
}
