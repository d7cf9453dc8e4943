// Package sandbox starts commands that can touch only what they were granted,
// and ends them together with everything they started.
//
// A program that uses it calls [Enter] at the top of main, or of TestMain.
//
// Start reading at [New] and [Sandbox.Start]. view.go describes the files that
// commands see, in terms that each backend translates. Package guard names the
// secret and locked paths, and package supervisor does the work on Linux.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/sandbox/supervisor"
)

// Config says what commands may do. The zero value lets them read the system's
// folders, the user's toolchains and the current checkout. They can write only
// in a HOME and a temporary folder of their own.
type Config struct {
	Backend Backend // empty means Auto
	// Dir is the working folder. Empty means ours, unless that is HOME or above
	// it. Then it is the first folder of Write, or else the sandbox's own HOME.
	Dir string
	// Commands are the absolute paths of executables whose installations may be
	// read, beside those of the programs on PATH.
	Commands []string
	Read     []string // more files and folders to read; ~ is HOME
	Write    []string // files and folders to read and change
	Hide     []string // files and folders to keep closed within those
	Net      bool     // allow the network, and pass proxy and CA settings
	Hosts    []string // allow just these hosts, each as NAME[:PORT]
	Env      []string // NAME passes a variable of ours, NAME=VALUE sets one
	// Protect names files that stay unwritable whatever Write says, beside
	// those of child.Protected. One that lies in a Write folder must exist.
	Protect []string
	Limits  Limits

	// Server is the command line of the one server that the sandbox is for, if any.
	// The sandbox's HOME then belongs to that server, and is never cleared.
	Server []string
	// Package is that server's own folder within node_modules, if it has one.
	// The server may write there, and its changes are kept apart from the user's files.
	Package string
	// InContainer says that mounts already guard the writable folders. With no backend,
	// a background process is then still kept from making a reserved name.
	InContainer bool
	// Refused, if set, is called for each connection that Hosts does not allow.
	Refused func(proxy.Refusal)

	forHelp bool
}

// Limits bound one command with all that it starts. Zero means no limit.
type Limits = supervisor.Limits

// ForHelp returns the profile for reading help: what c can read, but starting
// in an empty folder, with nothing of the user's to write and no network.
func (c Config) ForHelp() Config {
	return Config{
		Backend: c.Backend, Dir: c.Dir, Commands: c.Commands, Read: c.Read, Hide: c.Hide, Env: c.Env,
		forHelp: true,
	}
}

// A Sandbox starts commands under one Config. They share its HOME, its temporary
// folder and its loopback. It is safe for concurrent use.
type Sandbox struct {
	config   Config
	backend  Backend
	userHome string      // the user's real one, or empty
	dir      string      // where commands start
	checkout []string    // the folders that the working folder brings with it
	repo     gitdir.Repo // around the working folder, or zero
	writes   []string    // the user's writable paths, as first resolved
	env      []string
	notes    []string

	private *private
	home    *home
	guard   *guard.Guard
	proxy   *proxy.Proxy // nil without Hosts

	mu       sync.Mutex
	closed   bool
	grants   []grant
	base     *view // all but the guard's paths
	view     *view // what the backend enforces
	version  int   // of the guard's paths in view
	configs  map[string]*configCopy
	running  map[*Process]bool
	enforcer enforcer
}

// New checks c and picks a backend. Where none can be enforced, the error
// wraps ErrUnavailable.
func New(c Config) (*Sandbox, error) {
	if !entered {
		return nil, errors.New("sandbox: the program did not call Enter")
	}
	if err := checkLimits(c.Limits); err != nil {
		return nil, err
	}
	s := &Sandbox{config: c, userHome: guard.Home(), running: map[*Process]bool{}, configs: map[string]*configCopy{}}
	s.mu.Lock() // the guard may tell of a change at once
	err := s.open()
	s.mu.Unlock()
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) open() (err error) {
	if err := s.resolveGrants(); err != nil {
		return err
	}
	if err := s.openProxy(); err != nil {
		return err
	}
	if s.private, err = newPrivate(); err != nil {
		return fmt.Errorf("cannot make the commands' temporary folder (set TMPDIR to a writable one): %w", err)
	}
	if err := s.settleDir(); err != nil {
		return err
	}
	if s.env, err = s.environment(); err != nil {
		return err
	}
	if err := s.openGuard(); err != nil {
		return err
	}
	return s.chooseBackend()
}

func (s *Sandbox) openProxy() error {
	hosts, err := proxy.ParseHosts(s.config.Hosts)
	switch {
	case err != nil || len(hosts) == 0:
		return err
	case s.config.Net:
		return errors.New("-net allows every host, so -host would limit nothing: give just one of them")
	}
	s.proxy, err = proxy.New(hosts, s.refused)
	return err
}

// settleDir decides where commands start, and opens the HOME that goes with it.
func (s *Sandbox) settleDir() error {
	dir, err := realFolder(textfile.Expand(s.config.Dir))
	if err != nil {
		return fmt.Errorf("working folder: %w", err)
	}
	isGranted := slices.ContainsFunc(s.grants, func(g grant) bool { return fspath.Within(dir, g.target) })
	if guard.TooWide(dir) && !isGranted && s.config.Backend != None {
		if s.config.Dir != "" && !s.config.forHelp {
			return fmt.Errorf("-dir %s would expose the whole home folder: "+
				"name a folder inside it, or add -read %[1]s if you mean that", dir)
		}
		note := "started in " + dir + ", which is too wide to expose, so commands run in "
		if i := slices.IndexFunc(s.writes, fspath.IsFolder); i >= 0 {
			dir, note = s.writes[i], note+s.writes[i]
		} else {
			dir, note = "", note+"a home folder of their own; name theirs with -dir"
		}
		s.notes = append(s.notes, note)
	}
	s.findCheckout(dir)
	if s.home, err = openHome(s.config, dir, s.grants, s.private); err != nil {
		return err
	}
	switch {
	case s.config.forHelp:
		dir = s.private.path(emptyFolder)
	case dir == "":
		dir = s.home.dir
	}
	s.dir = dir
	return nil
}

// findCheckout notes dir, the whole checkout that it is part of, and the folders
// in which git keeps that checkout's history.
func (s *Sandbox) findCheckout(dir string) {
	if dir == "" || guard.TooWide(dir) {
		return
	}
	s.checkout = []string{dir}
	repo, ok := gitdir.Find(dir)
	if !ok || guard.TooWide(repo.Top) || guard.TooWide(repo.Common) || !fspath.Within(repo.Dir, repo.Common) {
		return
	}
	s.repo, s.checkout = repo, []string{repo.Top}
	if fspath.Within(repo.Common, repo.Top) {
		return
	}
	s.checkout = append(s.checkout, repo.Common)
	// Without its git folder, a writable worktree or submodule could not commit.
	if inAny(repo.Top, s.writes) && !inAny(repo.Common, s.writes) && repo.Confirmed() {
		s.writes = append(s.writes, repo.Common)
		s.grants = append(s.grants, grant{repo.Common, repo.Common, writable})
	}
}

// openGuard starts the search for secrets. With no confinement only file tools heed it.
func (s *Sandbox) openGuard() (err error) {
	if s.config.Backend == None && len(s.writes) == 0 {
		return nil
	}
	c := guard.Config{Hide: append(slices.Clip(s.config.Hide), s.private.root), Changed: s.followChange}
	c.Read, c.Write = s.roots()
	if s.config.Backend != None {
		self, _ := os.Executable() // the next start runs it outside any sandbox
		c.Lock = append(slices.Clip(s.config.Protect), self)
	}
	s.guard, err = guard.New(c)
	return err
}

// Close ends the commands that still run, and removes the temporary folder.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.guard.Close()
	s.enforcer.close()
	s.proxy.Close()
	s.keepGitSettings()
	s.configs = nil
	s.home.close()
	return s.private.close()
}

// Backend returns the backend in use, never Auto.
func (s *Sandbox) Backend() Backend { return s.backend }

// Dir returns the folder in which commands start, free of links.
func (s *Sandbox) Dir() string { return s.dir }

// Home returns the HOME that commands have.
func (s *Sandbox) Home() string { return s.home.dir }

// Notes returns what the user should be told once, at start-up.
func (s *Sandbox) Notes() []string { return s.notes }

// Guard is for a caller that itself reads and writes, for a model, where commands can.
func (s *Sandbox) Guard() *guard.Guard { return s.guard }

// CreateOutput makes a file that later commands can read, under the same name,
// until Close. The name begins with prefix.
func (s *Sandbox) CreateOutput(prefix string) (*os.File, error) {
	return os.CreateTemp(s.private.path(sharedFolder), prefix+"-")
}

// Enforced is what holds for every command, whatever its arguments.
type Enforced struct {
	ReadOnly bool // it changes nothing outside the sandbox's own folders
	Offline  bool // it has no network
}

// Enforced reports what the kernel guarantees.
func (s *Sandbox) Enforced() Enforced {
	if s.backend == None {
		return Enforced{}
	}
	return Enforced{ReadOnly: len(s.writes) == 0, Offline: !s.online()}
}

func (s *Sandbox) online() bool { return s.config.Net || len(s.config.Hosts) > 0 }

// Folder resolves cwd, which may be empty or relative to Dir, to a folder in
// which a command can start. One that commands cannot read is an error.
func (s *Sandbox) Folder(cwd string) (string, error) {
	if cwd == "" {
		return s.dir, nil
	}
	if len(cwd) > fspath.MaxLength {
		return "", fmt.Errorf("the path is over the limit of %d bytes", fspath.MaxLength)
	}
	path := fspath.From(s.dir, textfile.Expand(cwd))
	// Judged before it is looked at, so that the error does not tell what exists outside.
	if target, _ := fspath.Resolve(path); s.backend != None && s.current().access(target) < readable {
		return "", fmt.Errorf("%s is outside the readable folders: use one within %s, "+
			"or have the server started with -read %s", cwd, s.dir, target)
	}
	return realFolder(path)
}

// current returns the view, which never changes once it is made.
func (s *Sandbox) current() *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view
}

// realFolder returns the absolute path, free of links, of an existing folder.
func realFolder(path string) (string, error) {
	target, _ := fspath.Resolve(path)
	info, err := os.Stat(target)
	if err != nil {
		return "", fmt.Errorf("%s: %w", target, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", target)
	}
	return target, nil
}

// inAny reports whether path is within one of the folders.
func inAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return fspath.Within(path, dir) })
}
