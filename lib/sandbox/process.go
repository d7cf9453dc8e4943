package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// entered records that Enter was called, without which a re-executed helper
// would run the program itself.
var entered bool

// MaxArguments is the most that Linux takes, as it is usually set up, in bytes.
const MaxArguments = 2 << 20

// ErrTooLong refuses arguments that no program could be given.
var ErrTooLong = errors.New("the arguments are over the system's limit (128 KiB each, 2 MiB in all); give long text as stdin")

// A Command is one program to start.
type Command struct {
	Argv []string // Argv[0] is an absolute path
	Dir  string   // as for [Sandbox.Folder]
	Env  []string // NAME=VALUE entries beyond the sandbox's own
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
	// Disabled says, in a sentence, what it wrote that git must not obey.
	Disabled string
}

// Start starts c in the sandbox. The caller must Wait for the process.
func (s *Sandbox) Start(c Command) (*Process, error) {
	if len(c.Argv) == 0 || !filepath.IsAbs(c.Argv[0]) {
		return nil, errors.New("sandbox: a command needs an absolute path")
	}
	if slices.ContainsFunc(slices.Concat(c.Argv, c.Env), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return nil, errors.New("an argument cannot hold a NUL character")
	}
	size := 0
	for _, arg := range c.Argv {
		size += len(arg)
	}
	if size > MaxArguments {
		return nil, ErrTooLong
	}
	var err error
	if c.Dir, err = s.Folder(c.Dir); err != nil {
		return nil, err
	}
	c.Env = override(s.env, append([]string{"PWD=" + c.Dir}, c.Env...)...)
	end := s.ward.Begin()
	p, err := s.start(c)
	if err != nil {
		end()
		if strings.HasSuffix(err.Error(), syscall.E2BIG.Error()) { // a keeper's errors are text
			return nil, ErrTooLong
		}
		return nil, fmt.Errorf("cannot run %s: %w", c.Argv[0], err)
	}
	wait := p.wait
	p.wait = func() Exit {
		exit := wait()
		exit.Disabled = end()
		return exit
	}
	return p, nil
}
