package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/sandbox/supervisor"
)

// backends are those of this system, best first.
var backends = []Backend{Namespaces, Landlock}

// Enter does the supervisor's work and exits, if this process was started as
// one. Otherwise it returns at once.
func Enter() {
	entered = true
	supervisor.Enter()
}

// An enforcer holds what the chosen backend needs for each command.
type enforcer struct {
	client  *supervisor.Client
	policy  supervisor.Policy
	ruleset *os.File // Landlock's, or nil
	uses    int      // of the ruleset
	gitDirs []string
	private privateSearch
	noIDMap bool // so the system's private files must be searched for
}

func (e *enforcer) close() {
	if e.client != nil {
		e.client.Close()
		for _, listener := range e.client.Listeners {
			listener.Close()
		}
	}
	e.ruleset.Close()
	e.client, e.ruleset = nil, nil
}

func checkLimits(l Limits) error {
	if min(l.CPUSeconds, l.MemoryMB, l.MaxProcesses) < 0 {
		return errors.New("a resource limit cannot be negative")
	}
	return nil
}

// try readies s.backend and runs a trial in it, or says why it does not work here.
func (s *Sandbox) try() error {
	e := &s.enforcer
	e.policy = supervisor.Policy{Namespaces: s.backend == Namespaces, ABI: landlockABI(), Net: s.config.Net}
	switch {
	case s.backend == Seatbelt:
		return errors.New("seatbelt exists only on macOS")
	case s.backend == Landlock && e.policy.ABI == 0:
		return errors.New("landlock is off or missing (it needs Linux 5.13, with landlock in the lsm= boot option)")
	}
	err := s.launch()
	if err == nil && s.backend != None {
		err = s.trial()
	}
	switch {
	case err == nil:
		return nil
	case s.backend == Namespaces:
		return fmt.Errorf("namespaces cannot be used (%w): %s", err, whyNoNamespaces(err))
	case strings.Contains(err.Error(), "listener"):
		return fmt.Errorf("landlock cannot be used (%w): before Linux 6.12 it needs a seccomp listener, "+
			"and something above us has one, as WSL2 does with networkingMode=mirrored", err)
	}
	return fmt.Errorf("%s cannot be used (%w)", s.backend, err)
}

// launch starts the supervisor, and makes the base view while it does.
func (s *Sandbox) launch() (err error) {
	e := &s.enforcer
	setup := supervisor.Setup{Net: s.config.Net, Limits: s.config.Limits}
	setup.Disks = append([]string{s.private.root, s.home.dir}, s.writes...)
	setup.CloseProc = s.backend == Landlock
	if s.backend == Namespaces {
		setup.Stage = s.private.path(stageFolder)
		if setup.Filter, err = supervisor.NewFilter(e.policy); err != nil {
			return err
		}
	}
	if s.proxy != nil {
		setup.Listen = s.proxy.Addresses()
	}
	ready := make(chan error)
	go func() {
		var err error
		if e.client, err = supervisor.Launch(s.backend == Namespaces, s.config.Net); err == nil {
			err = e.client.Setup(setup)
		}
		ready <- err
	}()
	s.makeBase()
	if err := <-ready; err != nil {
		return err
	}
	for _, listener := range e.client.Listeners {
		s.proxy.Serve(listener)
	}
	return nil
}

// trial takes every step of starting a command. It shows nothing but the sandbox's
// own folders, so it need not wait for the search for secrets.
func (s *Sandbox) trial() error {
	v := newView()
	v.set(s.private.path(tmpFolder), rule{access: writable, origin: named})
	if err := s.apply(v, guard.Paths{}); err != nil {
		return err
	}
	p, err := s.start(Command{Dir: "/"})
	if err != nil {
		return err
	}
	if exit := p.Wait(); exit.Code != 0 {
		return fmt.Errorf("a trial ended with status %d", exit.Code)
	}
	return nil
}

// revive starts a new supervisor if ours has been killed. If that fails, the next command says so.
func (s *Sandbox) revive() {
	if e := &s.enforcer; e.client == nil || e.client.Ended() {
		e.close()
		if s.launch() != nil {
			e.close()
		}
	}
}

// enforce makes v hold, less the system's private files.
func (s *Sandbox) enforce(v *view, paths guard.Paths) error {
	e := &s.enforcer
	if e.client == nil {
		return supervisor.ErrEnded
	}
	if s.backend == None { // see Config.InContainer
		return e.client.Show(supervisor.View{Reserved: paths.Absent, Writable: s.writes})
	}
	isRoot := os.Geteuid() == 0
	if !s.config.forHelp && !s.mapsRoot() { // no model chooses what help reads
		e.private.hide(v, isRoot)
	}
	err := s.apply(v, paths)
	if errors.Is(err, supervisor.ErrNoIDMap) {
		e.noIDMap = true
		return s.enforce(v, paths)
	}
	return err
}

// mapsRoot reports whether the system's folders are mounted so that root does not
// own them. Then root reads only what every user can, and nothing needs searching.
func (s *Sandbox) mapsRoot() bool {
	return s.backend == Namespaces && os.Geteuid() == 0 && !s.enforcer.noIDMap
}

func (s *Sandbox) apply(v *view, paths guard.Paths) (err error) {
	e := &s.enforcer
	v.simplify()
	shown := supervisor.View{Reserved: paths.Absent, Before: paths.Before}
	_, shown.Writable = s.roots()
	e.gitDirs = paths.GitDirs
	ruleset := e.ruleset
	if s.backend == Landlock {
		ruleset, err = fileRuleset(e.policy.ABI, v)
	} else {
		shown.Mounts = s.mounts(v, paths.Pinned)
		if ruleset == nil {
			ruleset, err = socketRuleset(e.policy, s.home.dir, s.private.path(tmpFolder))
		}
	}
	if err != nil {
		return err
	}
	if ruleset != e.ruleset {
		e.ruleset.Close()
		e.ruleset, e.uses = ruleset, 0
	}
	return e.client.Show(shown)
}

// maxRulesetUses bounds the growth of Landlock's ruleset, to which each command adds its folder of /proc.
const maxRulesetUses = 1000

func (s *Sandbox) start(c Command) (started, error) {
	e := &s.enforcer
	if e.client == nil {
		return nil, supervisor.ErrEnded
	}
	e.uses++
	if e.uses == maxRulesetUses && s.backend == Landlock {
		s.version = 0
	}
	names := c.Kind != Call && len(s.writes) > 0 && (s.backend != None || s.config.InContainer)
	p, err := s.startJob(c, names)
	// A process can have only one listener above it, and WSL2 may have taken that (microsoft/WSL#9548).
	if err != nil && names && strings.HasSuffix(err.Error(), syscall.EBUSY.Error()) {
		p, err = s.startJob(c, false)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// startJob starts c. With names, the supervisor is asked about each name that it would make.
func (s *Sandbox) startJob(c Command, names bool) (_ *supervisor.Process, err error) {
	e := &s.enforcer
	job := supervisor.Job{Argv: c.Argv, Env: c.Env, Dir: c.Dir, Terminal: c.Terminal, Checked: c.Kind == Call}
	policy := e.policy
	policy.Names = names
	switch {
	case s.backend == Landlock:
		if job.Filter, err = supervisor.NewFilter(policy); err != nil {
			return nil, err
		}
		job.Notify = policy.Notifies()
	case names:
		job.Filter, job.Notify = supervisor.NamesFilter(), true
	}
	if c.Kind == Background && s.backend == Namespaces {
		job.ReadOnly = e.gitDirs
	}
	return e.client.Start(job, [...]*os.File{c.Stdin, c.Stdout, c.Stderr, e.ruleset})
}

// OpenTerminal returns the two ends of a new pseudo-terminal. The second is for a command.
func (s *Sandbox) OpenTerminal() (control, terminal *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backend != Namespaces || s.enforcer.client == nil {
		return pty.Open()
	}
	// It is one of the sandbox's own, so that a command finds it in /dev/pts. See ioctl_tty(2).
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(int(s.enforcer.client.Terminals.Fd()), "ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	control = os.NewFile(uintptr(fd), "/dev/ptmx")
	err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		control.Close()
		return nil, nil, errors.Join(err, errno)
	}
	return control, os.NewFile(peer, "terminal"), nil
}

func (s *Sandbox) describe() string {
	abi := s.enforcer.policy.ABI
	if s.backend == Landlock {
		lacks := []string{"loopback", "/dev/shm", "terminals", "-host"}
		if abi < supervisor.ABISockets {
			lacks = slices.Insert(lacks, 1, "Unix sockets")
		}
		return fmt.Sprintf("ABI %d confines files, network and processes; commands have no %s, and %s",
			abi, strings.Join(lacks, ", "), landlockWrites)
	}
	detail := "commands have their own /proc, /tmp, terminals and loopback, and protected files are mounted read-only"
	if abi < supervisor.ABIScopes {
		detail += "; with -net they have no Unix sockets, which takes Landlock in Linux 6.12"
	}
	return detail
}
