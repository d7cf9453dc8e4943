package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"mcpipe/lib/sandbox/proxy"
	"mcpipe/lib/sandbox/supervisor"
)

// entered records that Enter was called, without which the supervisor would run the program itself.
var entered bool

// MaxArguments is the most that Linux takes, as it is usually set up, in bytes.
const MaxArguments = 2 << 20

// maxRefusals is how many different refused hosts are kept for one command.
const maxRefusals = 10

// ErrTooLong refuses arguments that no program could be given.
var ErrTooLong = errors.New("the arguments are over the system's limit (128 KiB each, 2 MiB in all); " +
	"give long text as stdin")

// A Kind says how long a command runs, and so how the user's files are kept from it.
type Kind int

const (
	// Call is a command that its caller waits for. What it plants is set aside when it ends.
	Call Kind = iota
	// Background runs while the user works. It cannot make a reserved name, or change a git folder.
	Background
	// Server is like Background, but can commit.
	Server
)

// A Command is one program to start.
type Command struct {
	Argv []string // Argv[0] is an absolute path
	Dir  string   // as for [Sandbox.Folder]
	Env  []string // NAME=VALUE entries beyond the sandbox's own
	Kind Kind
	// The ends of pipes or of a pseudo-terminal, which the caller closes once
	// Start has returned. Nil is the null device.
	Stdin, Stdout, Stderr *os.File
	// Terminal makes Stdout the controlling terminal.
	Terminal bool
}

// Exit tells how a command ended.
type Exit struct {
	Code  int    // as a shell gives it: 128+N after signal N
	Limit string // the limit that stopped it, in words, if one did
	// Note says, in sentences, which hosts were refused, and what it wrote that was set aside or not kept.
	Note string
	// Refused has the hosts that the sandbox refused while it ran.
	Refused []proxy.Refusal
}

// A Process is a running command with everything that it has started. None of
// them outlives the command, or us. Its methods are safe for concurrent use.
type Process struct {
	started started
	kind    Kind
	wait    func() Exit
	refused []proxy.Refusal // under the Sandbox's mutex
}

// started is a command as its backend knows it.
type started interface {
	Signal(syscall.Signal)
	Wait() supervisor.Exit
}

// Signal sends sig to the command and all that it has started.
func (p *Process) Signal(sig syscall.Signal) { p.started.Signal(sig) }

// Kill ends the command and all that it has started.
func (p *Process) Kill() { p.Signal(syscall.SIGKILL) }

// Wait returns once the command has ended and what it left has been killed.
func (p *Process) Wait() Exit { return p.wait() }

// Start starts c in the sandbox. The caller must Wait for the process.
func (s *Sandbox) Start(c Command) (*Process, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	var err error
	if c.Dir, err = s.Folder(c.Dir); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the sandbox is closed")
	}
	end := s.begin(c.Kind)
	p := &Process{kind: c.Kind}
	if err = s.refresh(); err == nil {
		c.Env = s.commandEnv(c)
		p.started, err = s.start(c)
	}
	if err != nil {
		end()
		if errors.Is(err, syscall.E2BIG) {
			return nil, ErrTooLong
		}
		return nil, fmt.Errorf("cannot run %s: %w", c.Argv[0], err)
	}
	s.running[p] = true
	p.wait = sync.OnceValue(func() Exit { return s.finish(p, end) })
	return p, nil
}

func (c Command) check() error {
	if len(c.Argv) == 0 || !filepath.IsAbs(c.Argv[0]) {
		return errors.New("sandbox: a command needs an absolute path")
	}
	if slices.ContainsFunc(slices.Concat(c.Argv, c.Env), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return errors.New("an argument cannot hold a NUL character")
	}
	size := 0
	for _, arg := range c.Argv {
		size += len(arg)
	}
	if size > MaxArguments {
		return ErrTooLong
	}
	return nil
}

// begin readies the sandbox for a command, and returns the check for its end. The caller holds s.mu.
func (s *Sandbox) begin(kind Kind) (end func() string) {
	s.revive()
	if s.base.outdated() {
		s.makeBase()
	}
	if s.backend != None && (kind != Call || s.runs(Background) || s.runs(Server)) {
		s.guard.LockAll()
	}
	if s.backend == None || kind != Call {
		return func() string { return "" }
	}
	return s.guard.Begin()
}

// runs reports whether a command of this kind is running. The caller holds s.mu.
func (s *Sandbox) runs(kind Kind) bool {
	for p := range s.running {
		if p.kind == kind {
			return true
		}
	}
	return false
}

func (s *Sandbox) finish(p *Process, end func() string) Exit {
	ended := p.started.Wait()
	planted := end()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, p)
	exit := Exit{Code: ended.Code, Limit: ended.Limit, Refused: p.refused}
	var notes string
	for _, r := range p.refused {
		notes += fmt.Sprintf("The sandbox refused %s. Starting the server with -host %s allows it. ", r.Host, r.Allow())
	}
	if dropped := s.keepGitSettings(); dropped != "" {
		notes += dropped
		exit.Code = max(exit.Code, 1) // git took the change for done
	}
	exit.Note = strings.TrimSpace(notes + planted)
	return exit
}

// refused notes a host for each running command. The proxy cannot tell which one asked.
func (s *Sandbox) refused(r proxy.Refusal) {
	s.mu.Lock()
	for p := range s.running {
		if len(p.refused) < maxRefusals && !slices.Contains(p.refused, r) {
			p.refused = append(p.refused, r)
		}
	}
	s.mu.Unlock()
	if s.config.Refused != nil {
		s.config.Refused(r)
	}
}
