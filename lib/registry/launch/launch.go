// Package launch turns an entry of the list into an [rpc.End]: a child process,
// which may be confined, or a remote server. Either may be reached through a
// daemon, so that several clients share it.
//
// Start with [End]. environment.go decides which variables a server gets.
package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/child"
)

// Options are the settings that do not come from the entry.
type Options struct {
	Stderr     io.Writer `json:"-"`
	MaxMessage int
	// Env has more variables for a local server, as NAME=VALUE.
	Env []string
	// Attended lets a remote server ask the user to sign in.
	Attended bool
	// Shell is set for a command of the shell, which ends after one call.
	Shell bool
}

// End returns the server of an entry.
func End(s serverlist.Server, options Options) (rpc.End, error) {
	t := target{Remote: s.Launch, Options: options}
	if s.URL == "" {
		c, err := commandOf(s, options)
		if err != nil {
			return nil, err
		}
		t = target{Command: &c, Options: options}
	}
	// A remote server that is only being listed needs no process at all.
	if InBackground(s, options.Shell) && (s.URL == "" || options.Attended) {
		return t.daemon(s).End(options.Stderr), nil
	}
	return t.end()
}

// InBackground reports whether a daemon runs the server.
func InBackground(s serverlist.Server, shell bool) bool {
	return s.Shared || shell && s.KeepAlive && !s.Ephemeral
}

// A target is all that is needed to reach a server. It can be handed to a daemon.
type target struct {
	Command *command // nil for a remote server
	Remote  serverlist.Launch
	Options Options
}

// A command is a local server, ready to run.
type command struct {
	Argv []string
	Dir  string
	Env  []string
}

func (t target) end() (rpc.End, error) {
	if t.Command == nil {
		return dial(t.Remote, t.Options)
	}
	return child.Command{
		Argv: t.Command.Argv, Dir: t.Command.Dir, Env: slices.Concat(t.Command.Env, t.Options.Env),
		Stderr: t.Options.Stderr, Limit: t.Options.MaxMessage,
	}.Open, nil
}

func commandOf(s serverlist.Server, options Options) (command, error) {
	if _, err := os.Stat(s.Dir); err != nil && s.Dir != "" {
		return command{}, fmt.Errorf(`there is no folder %s; correct its "cwd"`, s.Dir)
	}
	program := locate(s.Argv[0], s.Dir, s.Env["PATH"])
	if strings.Contains(s.Argv[0], " ") {
		if _, err := exec.LookPath(program); err != nil {
			return command{}, fmt.Errorf(`there is no program %q; any arguments go in "args"`, s.Argv[0])
		}
	}
	c := command{Argv: append([]string{program}, s.Argv[1:]...), Dir: s.Dir, Env: environment(s, options.Shell)}
	if s.Sandbox != nil {
		c = confine(c, s)
	}
	if c.Dir != "" {
		c.Env = append(c.Env, "PWD="+c.Dir)
	}
	return c, nil
}

// locate finds a program from the entry's folder and on the entry's PATH, which are not ours.
func locate(program, dir, path string) string {
	switch {
	case filepath.IsAbs(program):
		return program
	case filepath.Base(program) != program && dir != "":
		return filepath.Join(dir, program)
	}
	for _, folder := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(folder, program)); err == nil && filepath.IsAbs(found) {
			return found
		}
	}
	return program
}
