package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
)

// A Backend is a means of confinement.
type Backend string

// The values of -sandbox.
const (
	Auto       Backend = "auto"       // the best that this machine can enforce
	Namespaces Backend = "namespaces" // namespaces and seccomp, on Linux
	Landlock   Backend = "landlock"   // Landlock and seccomp, on Linux
	Seatbelt   Backend = "seatbelt"   // sandbox-exec, on macOS
	None       Backend = "none"       // only the environment, the limits and the clean-up
)

// ErrUnavailable means that this machine cannot enforce the sandbox asked for.
var ErrUnavailable = errors.New("no sandbox can be enforced")

// ParseBackend reads a backend's name. Empty means Auto.
func ParseBackend(name string) (Backend, error) {
	switch b := Backend(name); b {
	case "":
		return Auto, nil
	case "bwrap", "bubblewrap": // which makes the same namespaces
		return Namespaces, nil
	case Auto, Namespaces, Landlock, Seatbelt, None:
		return b, nil
	}
	return "", fmt.Errorf("unknown sandbox %q: use auto, namespaces, landlock, seatbelt or none", name)
}

// chooseBackend settles on the first backend in which a trial runs. It never falls back on None.
func (s *Sandbox) chooseBackend() error {
	asked, err := ParseBackend(string(s.config.Backend))
	if err != nil {
		return err
	}
	candidates := []Backend{asked}
	if asked == Auto {
		candidates = backends
	}
	var faults []string
	for _, s.backend = range candidates {
		if s.proxy != nil && s.backend != Namespaces {
			faults = append(faults, fmt.Sprintf("%s cannot limit the network to some hosts", s.backend))
			return fmt.Errorf("-host cannot be enforced: %s; -net allows all of it", strings.Join(faults, "; "))
		}
		err := s.try()
		if err == nil {
			if s.backend == Landlock && len(s.writes) > 0 {
				s.notes = append(s.notes, strings.Join(append(faults, "under landlock, "+landlockWrites), "; "))
			}
			return nil
		}
		s.enforcer.close()
		faults = append(faults, err.Error())
	}
	return fmt.Errorf("%w: %s; -sandbox none runs commands unconfined", ErrUnavailable, strings.Join(faults, "; "))
}

// landlockWrites says what -write lacks under Landlock.
const landlockWrites = "no file's mode or times can be set, and no name can be made or removed in a folder " +
	"that holds a protected file, such as the top of a checkout, so git cannot commit"

// A Check is one finding about this machine.
type Check struct {
	Backend Backend
	OK      bool
	Detail  string // what it enforces and lacks, or why it does not work and the fix
}

// Doctor tries each backend that this system could have.
func Doctor() []Check {
	if runtime.GOOS == "windows" {
		return nil
	}
	var checks []Check
	for _, b := range backends {
		s, err := New(Config{Backend: b}.ForHelp())
		if err != nil {
			detail := strings.TrimPrefix(err.Error(), ErrUnavailable.Error()+": ")
			detail, _, _ = strings.Cut(detail, "; -sandbox none")
			checks = append(checks, Check{Backend: b, Detail: detail})
			continue
		}
		checks = append(checks, Check{Backend: b, OK: true, Detail: s.describe()})
		_ = s.Close()
	}
	return checks
}
