package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"mcpipe/lib/internal/fspath"
)

// A Process is a running command with everything that it has started. None of
// them outlives the command, or us. Its methods are safe for concurrent use.
type Process struct {
	control *os.File // our end of the job's socket
	wait    func() Exit
}

// Signal sends sig to the command and all that it has started.
func (p *Process) Signal(sig syscall.Signal) { _, _ = p.control.Write([]byte{byte(sig)}) }

// Kill ends the command and all that it has started.
func (p *Process) Kill() { p.Signal(syscall.SIGKILL) }

// Wait returns once the command has ended and what it left has been killed.
func (p *Process) Wait() Exit { return p.wait() }

// starter holds what the chosen backend needs for each command.
type starter struct {
	abi    int    // the Landlock ABI in use
	bwrap  string // bubblewrap's path
	filter []byte // the seccomp program

	keepers keepers

	mu      sync.Mutex
	search  bool         // mounts cannot be disowned here
	stamp   fspath.Stamp // of /etc, as current was made
	current confinement
}

// A confinement is the view without the system's secrets.
type confinement struct {
	rules   []rule
	ruleset *os.File // the same, for Landlock
	disown  []string // the folders for which the keeper hides them
}

func preferred(write bool) []Backend {
	if write {
		return []Backend{Bwrap, Landlock}
	}
	return []Backend{Landlock, Bwrap}
}

func checkLimits(l Limits) error {
	if min(l.CPUSeconds, l.MemoryMB, l.MaxProcesses) < 0 {
		return errors.New("a resource limit cannot be negative")
	}
	return nil
}

// probe readies s.backend, or says why it does not work here.
func (s *Sandbox) probe() error {
	switch s.backend {
	case Landlock:
		return s.probeLandlock()
	case Bwrap:
		return s.probeBwrap()
	}
	return fmt.Errorf("%s does not exist on Linux", s.backend)
}

func (s *Sandbox) describe() string {
	if s.backend == Bwrap {
		return s.starter.bwrap + " with seccomp confines files, network and processes, and guards protected files under -write"
	}
	return fmt.Sprintf("Landlock ABI %d with seccomp confines files, network and processes; under -write, modes and times cannot be set", s.starter.abi)
}

// programs returns the executables that confinement itself rests on.
func (st *starter) programs() []string {
	self, _ := os.Executable()
	return []string{self, st.bwrap}
}

func (st *starter) close() {
	st.keepers.close()
	st.mu.Lock()
	defer st.mu.Unlock()
	st.current.ruleset.Close()
}

// confinement returns the rules as /etc now stands. Its files are replaced
// rather than rewritten, and a Landlock rule stays with the old file.
func (s *Sandbox) confinement(search bool) (_ confinement, err error) {
	st := &s.starter
	etc, _ := fspath.StampOf("/etc")
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.current.rules != nil && st.stamp == etc && (st.search || !search) {
		return st.current, nil
	}
	next, searched := confinement{disown: s.plain}, s.mixed
	if search = search || st.search; search {
		next.disown, searched = nil, slices.Concat(s.plain, s.mixed)
	}
	next.rules = s.view.withoutSecrets(searched)
	if s.backend == Landlock {
		if next.ruleset, err = newRuleset(st.abi, next.rules); err != nil {
			return next, err
		}
	}
	// Another call may be using the old ruleset, so the collector closes it.
	st.current, st.stamp, st.search = next, etc, search
	return next, nil
}

func (s *Sandbox) start(c Command) (*Process, error) {
	p, err := s.startWith(c, false)
	if errors.Is(err, errNotDisowned) {
		return s.startWith(c, true)
	}
	return p, err
}

func (s *Sandbox) startWith(c Command, search bool) (*Process, error) {
	j := job{
		Backend: s.backend, Argv: fspath.Pack(c.Argv), Env: fspath.Pack(c.Env), Dir: []byte(c.Dir), Home: []byte(s.private.home),
		Terminal: c.Terminal, Limits: s.limits, Handover: s.ward.Handover(),
	}
	if s.backend == None {
		return s.starter.keepers.start(j, c, nil)
	}
	now, err := s.confinement(search)
	if err != nil {
		return nil, err
	}
	j.Filter, j.Disown = s.starter.filter, fspath.Pack(now.disown)
	if s.backend == Landlock {
		j.JudgeSignals = s.starter.abi < abiScopes
	} else { // bubblewrap itself runs unconfined, so the command's variables reach it as options
		j.Argv, j.Env, j.Options = fspath.Pack(bwrapArgv(s.starter.bwrap, c.Argv)), nil, fspath.Pack(s.bwrapOptions(now.rules, c))
	}
	return s.starter.keepers.start(j, c, now.ruleset)
}
