package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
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
	stamp   int64    // when /etc had last changed as the two below were made
	rules   []rule   // the view without the system's secrets
	ruleset *os.File // the same, for Landlock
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
	if st.ruleset != nil {
		st.ruleset.Close()
	}
}

// current returns the rules as /etc now stands. Its files are replaced rather
// than rewritten, and a Landlock rule stays with the old file.
func (s *Sandbox) current() ([]rule, *os.File, error) {
	st := &s.starter
	var etc unix.Stat_t
	_ = unix.Stat("/etc", &etc)
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.rules != nil && st.stamp == etc.Mtim.Nano() {
		return st.rules, st.ruleset, nil
	}
	rules := s.view.withoutSecrets()
	if s.backend == Landlock {
		ruleset, err := newRuleset(st.abi, rules)
		if err != nil {
			return nil, nil, err
		}
		st.ruleset = ruleset // another call may be using the old one, so the collector closes it
	}
	st.rules, st.stamp = rules, etc.Mtim.Nano()
	return st.rules, st.ruleset, nil
}

func (s *Sandbox) start(c Command) (*Process, error) {
	j := job{Backend: s.backend, Argv: pack(c.Argv), Env: pack(c.Env), Dir: []byte(c.Dir), Terminal: c.Terminal, Limits: s.limits, Handover: s.ward.Handover()}
	if s.backend == None {
		return s.starter.keepers.start(j, c, nil)
	}
	rules, ruleset, err := s.current()
	if err != nil {
		return nil, err
	}
	j.Filter = s.starter.filter
	if s.backend == Landlock {
		j.JudgeSignals = s.starter.abi < abiScopes
		return s.starter.keepers.start(j, c, ruleset)
	}
	// bubblewrap itself runs unconfined, so the command's variables reach it as options.
	j.Argv, j.Env = pack(bwrapArgv(s.starter.bwrap, c.Argv)), nil
	j.Options = pack(s.bwrapOptions(rules, c))
	return s.starter.keepers.start(j, c, nil)
}
