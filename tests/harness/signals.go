package harness

import (
	"strings"
	"syscall"
)

// Terminate sends the program TERM. On Windows, it skips the rest of the test.
func (s *Session) Terminate() {
	s.t.Helper()
	UnixOnly(s.t, "TERM signal")
	Check(s.t, s.Cmd.Process.Signal(syscall.SIGTERM))
}

// WantGoroutines ends the program with QUIT, at which Go prints its goroutines,
// and fails the test if more than most of them are in our code or net/http.
func (s *Session) WantGoroutines(most int) {
	s.t.Helper()
	UnixOnly(s.t, "QUIT signal")
	Check(s.t, s.Cmd.Process.Signal(syscall.SIGQUIT))
	s.Wait()
	var found []string
	for stack := range strings.SplitSeq(s.Stderr(), "\n\ngoroutine ") {
		if strings.Contains(stack, "\nmcpipe/") || strings.Contains(stack, "\nnet/http.") {
			found = append(found, stack)
		}
	}
	s.t.Logf("%d goroutines at the end", len(found))
	if len(found) == 0 || len(found) > most {
		s.t.Fatalf("want 1 to %d goroutines:\n%.20000s", most, strings.Join(found, "\n\n"))
	}
}
