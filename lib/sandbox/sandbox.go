// Package sandbox starts commands that can touch only what they were granted,
// and ends them together with everything they started.
//
// A program that uses it calls [Enter] at the top of main, or of TestMain.
package sandbox

import (
	"errors"
	"fmt"
	"os"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox/ward"
)

// Config says what commands may do. The zero value lets them read the system's
// folders and the current checkout, and write to a private folder.
type Config struct {
	Backend Backend // empty means Auto
	// Dir is the working folder. Empty means ours, or the private folder when
	// ours is HOME or above it.
	Dir string
	// Commands are the absolute paths of the executables whose installations
	// may be read.
	Commands []string
	Read     []string // more files and folders to read; ~ is HOME
	Write    []string // files and folders to read and change
	Net      bool     // allow the network, and pass proxy and CA settings
	Env      []string // NAME passes a variable of ours, NAME=VALUE sets one
	// Protect names files that stay unwritable whatever Write says, beside
	// those of child.Protected. One that lies in a Write folder must exist.
	Protect []string
	Limits  Limits

	emptyDir bool // start in an empty folder instead of Dir
}

// Limits bound one command with all that it starts. Zero means no limit.
type Limits struct {
	CPUSeconds   int
	MemoryMB     int
	MaxProcesses int
}

// ForHelp returns the profile for reading help: what c can read, but starting
// in an empty folder, with nothing of the user's to write and no network.
func (c Config) ForHelp() Config {
	return Config{Backend: c.Backend, Dir: c.Dir, Commands: c.Commands, Read: c.Read, Env: c.Env, emptyDir: true}
}

// A Sandbox starts commands under one Config. They share one private folder,
// which lasts until Close. It is safe for concurrent use.
type Sandbox struct {
	backend      Backend
	net          bool
	limits       Limits
	dir          string
	env          []string
	view         *view
	private      *private
	ward         *ward.Ward // nil if commands can write nowhere, or anywhere
	plain, mixed []string   // of [view.exposedToRoot]
	notes        []string
	starter      starter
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
	private, err := newPrivate()
	if err != nil {
		return nil, fmt.Errorf("cannot make the command's private folder (set TMPDIR to a writable one): %w", err)
	}
	s := &Sandbox{net: c.Net, limits: c.Limits, private: private}
	if err := s.configure(c); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) configure(c Config) (err error) {
	if s.env, err = environment(c, s.private.home); err != nil {
		return err
	}
	if s.view, err = newView(c); err != nil {
		return err
	}
	granted := len(s.view.rules)
	if err := s.settleDir(c); err != nil {
		return err
	}
	s.private.link(s.view.home, s.view.named)
	s.view.add(s.private.home, writable)
	s.view.needed = append(s.view.needed, s.view.rules[granted:]...)
	s.view.hideOwnFolders()
	s.view.simplify()
	if !c.emptyDir { // no model chooses what help reads
		s.plain, s.mixed = s.view.exposedToRoot()
	}
	return s.choose(c)
}

// settleDir grants the working folder's checkout and decides where commands start.
func (s *Sandbox) settleDir(c Config) error {
	dir, err := realFolder(textfile.Expand(c.Dir))
	if err != nil {
		return fmt.Errorf("working folder: %w", err)
	}
	s.view.addCheckout(dir)
	switch {
	case c.emptyDir:
		s.dir = s.private.empty
		s.view.add(s.dir, readable)
	case c.Backend == None || s.view.access(dir) >= readable:
		s.dir = dir
	case c.Dir != "":
		return fmt.Errorf("-dir %s would expose the whole home folder: name a folder inside it, or add -read %[1]s if you mean that", dir)
	default:
		s.dir = s.private.home
		s.notes = append(s.notes, fmt.Sprintf("started in %s, which is too wide to expose: commands run in an empty folder; name theirs with -dir", dir))
	}
	return nil
}

// Close removes the private folder. Commands should have ended by then.
func (s *Sandbox) Close() error {
	s.starter.close()
	return s.private.remove()
}

// Backend returns the backend in use, never Auto.
func (s *Sandbox) Backend() Backend { return s.backend }

// Dir returns the folder in which commands start, free of links.
func (s *Sandbox) Dir() string { return s.dir }

// Notes returns what the user should be told once, at start-up.
func (s *Sandbox) Notes() []string { return s.notes }

// Changing is for a caller that itself writes, for a model, where commands can.
// It is [ward.Ward.Begin] for those folders.
func (s *Sandbox) Changing() (end func() string) { return s.ward.Begin() }

// Enforced is what holds for every command, whatever its arguments.
type Enforced struct {
	ReadOnly bool // it changes nothing outside the private folder
	Offline  bool // it has no network
}

// Enforced reports what the kernel guarantees.
func (s *Sandbox) Enforced() Enforced {
	if s.backend == None {
		return Enforced{}
	}
	return Enforced{ReadOnly: len(s.view.writes) == 0, Offline: !s.net}
}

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
	if target, _ := fspath.Resolve(path); s.backend != None && s.view.access(target) < readable {
		return "", fmt.Errorf("%s is outside the readable folders: use one within %s, or have the server started with -read %s", cwd, s.dir, target)
	}
	return realFolder(path)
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
