//go:build unix

package filter_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	h "mcpipe/tests/harness"
)

// TestNothingOutlivesAChain ends three stages over a shell that wraps a server, both deaf to EOF and TERM.
func TestNothingOutlivesAChain(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"EOF": 0, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pids := file(t, "")
			s := open(t, "--", "mcp-filter", "--", "mcp-filter", "--",
				"sh", "-c", `trap '' TERM; echo $PPID $$ >>"$0"; mock -stubborn -pid "$0"; sleep 600`, pids)
			want := -1
			switch signal {
			case 0:
				s.Stdin.Close()
				want = 0
			case syscall.SIGTERM:
				s.Send(h.Call("1", "hold", "{}", `"_meta":{"progressToken":1}`))
				s.Next()
				want = 128 + int(signal)
			}
			h.Check(t, s.Cmd.Process.Signal(signal))
			rest, status := s.Wait()
			if status != want {
				t.Errorf("exit status %d, want %d", status, want)
			}
			if signal == syscall.SIGTERM {
				h.WantIn(t, strings.Join(rest, "\n"), `"id":1,"error"`)
			}
			wantGone(t, pids, 3)
		})
	}
}

func wantGone(t *testing.T, file string, count int) {
	t.Helper()
	pids := strings.Fields(read(t, file))
	if len(pids) != count {
		t.Fatalf("processes: %v", pids)
	}
	for _, text := range pids {
		pid, err := strconv.Atoi(text)
		h.Check(t, err)
		h.Eventually(t, "process "+text+" is gone", func() bool { return !h.Running(pid) })
	}
}

func TestAServersLeftoversEndWithIt(t *testing.T) {
	pids := file(t, "")
	s := open(t, "--", "sh", "-c", `sleep 600 & echo $! >"$0"; exec mock`, pids)
	s.Send(h.Call("1", "crash", "{}"))
	s.Wait()
	wantGone(t, pids, 1)
}

func TestAClosedOutputEndsOpenCalls(t *testing.T) {
	pids := file(t, "")
	cmd := h.Command(t, "mcp-filter", "--", "mock", "-pid", pids)
	out, theirs, err := os.Pipe()
	h.Check(t, err)
	cmd.Stdin, cmd.Stdout = strings.NewReader(h.Call("1", "hold", "{}", `"_meta":{"progressToken":1}`)), theirs
	h.Check(t, cmd.Start())
	theirs.Close()
	_, err = out.Read(make([]byte, 1000))
	h.Check(t, err)
	out.Close()
	h.Check(t, cmd.Wait())
	wantGone(t, pids, 1)
}

func TestOursAreFoundWithABarePath(t *testing.T) {
	cmd := h.Command(t, "mcp-filter", "--", "mcp-filter", "--", h.Program("mock"))
	cmd.Env = append(cmd.Env, "PATH=")
	h.Want(t, h.Start(t, cmd).Ask(h.Call("1", "echo", `{"text":"hi"}`)), text, "hi")
}
