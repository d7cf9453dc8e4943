package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/transport/child"
)

// A Backend is a means of confinement.
type Backend string

// The values of -sandbox.
const (
	Auto     Backend = "auto"     // the best that this machine can enforce
	Landlock Backend = "landlock" // Landlock and seccomp, on Linux
	Bwrap    Backend = "bwrap"    // bubblewrap and seccomp, on Linux
	Seatbelt Backend = "seatbelt" // sandbox-exec, on macOS
	None     Backend = "none"     // only the environment, the limits and the clean-up
)

// ErrUnavailable means that this machine cannot enforce the sandbox asked for.
var ErrUnavailable = errors.New("no sandbox can be enforced")

// ParseBackend reads a backend's name. Empty means Auto.
func ParseBackend(name string) (Backend, error) {
	switch b := Backend(name); b {
	case "":
		return Auto, nil
	case "bubblewrap":
		return Bwrap, nil
	case Auto, Landlock, Bwrap, Seatbelt, None:
		return b, nil
	}
	return "", fmt.Errorf("unknown sandbox %q: use auto, landlock, bwrap, seatbelt or none", name)
}

// choose settles on the first backend that works here, and has it guard the
// protected files. It never falls back on None.
func (s *Sandbox) choose(c Config) error {
	asked, err := ParseBackend(string(c.Backend))
	if err != nil {
		return err
	}
	if asked == None {
		s.backend = None
		return nil
	}
	candidates := []Backend{asked}
	if asked == Auto {
		candidates = preferred(len(c.Write) > 0)
	}
	var faults []string
	for _, b := range candidates {
		s.backend = b
		if err := s.probe(); err != nil {
			faults = append(faults, err.Error())
			continue
		}
		if b == Landlock && len(c.Write) > 0 {
			s.notes = append(s.notes, "under landlock no file's mode or times can be set, so git init, tar x and cp -p fail even in a -write folder; they work under bubblewrap")
		}
		return s.protect(slices.Concat(c.Protect, child.Protected(), s.starter.programs()))
	}
	faults = append(faults, "-sandbox none runs commands unconfined")
	return fmt.Errorf("%w: %s", ErrUnavailable, strings.Join(faults, "; "))
}

// A Check is one finding about this machine.
type Check struct {
	Backend Backend
	OK      bool
	Detail  string // what it enforces, or why it cannot and the mend
}

// Doctor tries each backend that this system could have.
func Doctor() []Check {
	var checks []Check
	for _, b := range preferred(false) {
		s, err := New(Config{Backend: b}.ForHelp())
		if err != nil {
			checks = append(checks, Check{Backend: b, Detail: err.Error()})
			continue
		}
		checks = append(checks, Check{Backend: b, OK: true, Detail: s.describe()})
		s.Close()
	}
	return checks
}
