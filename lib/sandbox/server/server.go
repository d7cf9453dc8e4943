// Package server runs a stdio MCP server in a sandbox, for mcp-exec -server.
//
// The server gets our own standard input and output, so no message passes through
// this process. Only its standard error does, to be searched for refusals.
//
// Start at [Start]. command.go works out what a command line needs in order to run.
package server

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/stdio"
	"mcpipe/lib/transport/child"
)

// maxHinted is how many bytes at the start of the server's standard error are searched.
const maxHinted = 64 << 10

// A Server is a running server with its sandbox.
type Server struct {
	box     *sandbox.Sandbox
	process *sandbox.Process
	command sandbox.Command
	copied  chan struct{} // closed at the end of its standard error
}

// Start starts argv with the grants of config. The caller must Wait.
func Start(config sandbox.Config, argv []string) (*Server, error) {
	program, err := findProgram(argv[0], config.Dir)
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(withNeeds(config, program, argv))
	if err != nil {
		return nil, err
	}
	diag.Debugf("the server runs in %s, and its HOME is %s", box.Dir(), box.Home())
	ours, theirs, err := os.Pipe()
	if err != nil {
		box.Close()
		return nil, err
	}
	defer theirs.Close()
	s := &Server{box: box, copied: make(chan struct{})}
	s.command = sandbox.Command{
		Argv: append([]string{program}, argv[1:]...), Kind: sandbox.Server,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: theirs,
	}
	s.process, err = box.Start(s.command)
	if err != nil {
		ours.Close()
		box.Close()
		return nil, &child.Error{Code: 126, Err: err}
	}
	go s.copyStderr(ours)
	return s, nil
}

// Wait returns the server's exit status, once it and all that it started have ended.
// It stops the server when ctx ends, or when nobody reads our standard output any more.
//
// The end of input does not stop it. We cannot see whether calls are still open,
// so it is the server's to exit then, as it would be outside the sandbox.
func (s *Server) Wait(ctx context.Context) int {
	defer s.box.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stdio.OnStdoutClosed(stop)
	terminate := context.AfterFunc(ctx, func() {
		s.process.Signal(syscall.SIGTERM)
		time.AfterFunc(child.Grace(), s.process.Kill)
	})
	exit := s.process.Wait()
	stopped := !terminate()
	select {
	case <-s.copied:
	case <-time.After(child.Grace()): // only with no sandbox can a process have escaped, and hold the pipe
	}
	if stopped {
		return 0
	}
	return exit.Code
}

// copyStderr passes the server's standard error on. Where a line shows that the
// sandbox has stopped the server, it adds the flag that would allow it.
func (s *Server) copyStderr(from *os.File) {
	defer close(s.copied)
	defer from.Close()
	given := map[string]bool{"": true}
	buffer := make([]byte, 4<<10)
	// A line may come in several writes, and a hint must not land in the middle of one.
	unsearched := ""
	for total := 0; total < maxHinted; {
		n, err := from.Read(buffer)
		total += n
		fmt.Fprint(diag.Stderr, string(buffer[:n]))
		unsearched += string(buffer[:n])
		if err != nil || strings.HasSuffix(unsearched, "\n") {
			s.printHints(unsearched, given)
			unsearched = ""
		}
		if err != nil {
			return
		}
	}
	_, _ = io.Copy(diag.Stderr, from)
}

// printHints prints each hint for text that is not yet in given, on a line of its own.
func (s *Server) printHints(text string, given map[string]bool) {
	lineIsOpen := !strings.HasSuffix(text, "\n")
	for line := range strings.Lines(text) {
		hint := s.hint(line)
		if given[hint] {
			continue
		}
		given[hint] = true
		if lineIsOpen {
			fmt.Fprintln(diag.Stderr)
			lineIsOpen = false
		}
		diag.Printf("%s", hint)
	}
}

func (s *Server) hint(line string) string {
	// These are the words of npm and of uv.
	if strings.Contains(line, "code ENOTCACHED") || strings.Contains(line, "network was disabled") {
		return "The package is not cached. Starting the server with -host for its registry lets it be fetched."
	}
	return s.box.Hint(s.command, line)
}
