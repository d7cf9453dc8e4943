package harness

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// waitLimit bounds every wait, so that a hang fails its test. It measures nothing.
const waitLimit = 30 * time.Second

// Messages that most sessions need.
const (
	Initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	// Meta is the member that makes params those of the new era.
	Meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

// A Session is a program that a test talks to line by line. It shares no code
// with the programs.
type Session struct {
	Cmd   *exec.Cmd
	Stdin io.WriteCloser

	t      testing.TB
	lines  chan string
	stderr Buffer
}

// Start runs cmd. Its stderr is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Session {
	t.Helper()
	s := &Session{Cmd: cmd, t: t, lines: make(chan string, 1<<16)}
	stdout, theirs, err := os.Pipe()
	Check(t, err)
	defer theirs.Close()
	cmd.Stdout, cmd.Stderr = theirs, &s.stderr
	s.Stdin, err = cmd.StdinPipe()
	Check(t, err)
	Check(t, cmd.Start())
	go func() {
		defer close(s.lines)
		for r := bufio.NewReader(stdout); ; {
			line, err := r.ReadString('\n')
			if err != nil {
				return
			}
			s.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		stdout.Close()
		if t.Failed() {
			t.Logf("stderr of %s:\n%.5000s", cmd, s.Stderr())
		}
	})
	return s
}

// Send writes each line.
func (s *Session) Send(lines ...string) {
	s.t.Helper()
	_, err := io.WriteString(s.Stdin, strings.Join(lines, "\n")+"\n")
	Check(s.t, err)
}

// Next returns the next line of output. Its Raw is the whole line.
func (s *Session) Next() gjson.Result {
	s.t.Helper()
	line, ok := s.next()
	if !ok {
		s.t.Fatal("the output ended")
	}
	result := gjson.Parse(line)
	result.Raw = line
	return result
}

func (s *Session) next() (string, bool) {
	s.t.Helper()
	select {
	case line, ok := <-s.lines:
		return line, ok
	case <-time.After(waitLimit):
		s.t.Fatal("no output came")
		return "", false
	}
}

// Until passes over lines until one has the value want at a gjson path.
func (s *Session) Until(path, want string) gjson.Result {
	s.t.Helper()
	for {
		if m := s.Next(); m.Get(path).String() == want {
			return m
		}
	}
}

// Ask sends a request and returns its response, passing over all else.
func (s *Session) Ask(request string) gjson.Result {
	s.t.Helper()
	s.Send(request)
	for {
		if m := s.Next(); m.Get("id").Raw == gjson.Get(request, "id").Raw && !m.Get("method").Exists() {
			return m
		}
	}
}

// Handshake opens a session of the old era, and returns the response.
func (s *Session) Handshake(revision, capabilities string) gjson.Result {
	s.t.Helper()
	reply := s.Ask(Request(`"hello"`, "initialize",
		`{"protocolVersion":"`+revision+`","capabilities":`+capabilities+`,"clientInfo":{"name":"test","version":"1"}}`))
	Want(s.t, reply, "result.protocolVersion", revision)
	s.Send(Initialized)
	return reply
}

// Finish closes the input, and returns the rest of the output and the exit status.
func (s *Session) Finish() (rest []string, status int) {
	s.t.Helper()
	s.Stdin.Close()
	return s.Wait()
}

// Wait is [Session.Finish] with the input left open.
func (s *Session) Wait() (rest []string, status int) {
	s.t.Helper()
	for line, ok := s.next(); ok; line, ok = s.next() {
		rest = append(rest, line)
	}
	if err := s.Cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		Check(s.t, err)
	}
	return rest, s.Cmd.ProcessState.ExitCode()
}

// Stderr returns what the program has written there so far.
func (s *Session) Stderr() string { return s.stderr.String() }

// Request returns a request. Id and params are JSON text.
func Request(id, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + `}`
}

// Call returns a tools/call request, with more members of params if given.
func Call(id, tool, arguments string, more ...string) string {
	return Request(id, "tools/call", `{`+strings.Join(append([]string{`"name":"` + tool + `"`, `"arguments":` + arguments}, more...), ",")+`}`)
}

// Want fails the test unless m has the value want at a gjson path.
func Want(t testing.TB, m gjson.Result, path, want string) {
	t.Helper()
	if got := m.Get(path).String(); got != want {
		t.Fatalf("%s is %.500q, want %.500q, in\n%.2000s", path, got, want, m.Raw)
	}
}

// WantIn fails the test unless text holds part.
func WantIn(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("want %q in\n%.2000s", part, text)
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came about that " + what)
		}
	}
}

// A Buffer collects text from one goroutine while another reads it.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
