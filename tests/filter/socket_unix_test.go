//go:build unix

package filter_test

import (
	"io"
	"os"
	"syscall"
	"testing"

	h "mcpipe/tests/harness"
)

// Node and systemd give a child a socket as its stderr, which cannot be opened by name.
func TestTheAuditGoesToASocketEvenAfterAKill(t *testing.T) {
	t.Parallel()
	syscall.ForkLock.RLock() // so that no other test's child inherits the pair
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	h.Check(t, err)
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	syscall.ForkLock.RUnlock()
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer ours.Close()

	cmd := h.Command(t, "mcp-filter", "-audit", "-", "--", "mock")
	cmd.Stderr = theirs
	stdin, err := cmd.StdinPipe()
	h.Check(t, err)
	var stdout h.Buffer
	cmd.Stdout = &stdout
	h.Check(t, cmd.Start())
	theirs.Close()
	_, err = io.WriteString(stdin, h.Call("1", "hold", "{}")+"\n"+h.Call("2", "echo", "{}")+"\n")
	h.Check(t, err)
	h.Eventually(t, "the second call is answered", func() bool { return stdout.String() != "" })
	h.Check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	lines, err := io.ReadAll(ours)
	h.Check(t, err)
	h.Want(t, entries(t, file(t, string(lines))), "#.[tool,outcome]", `[["echo","ok"],["hold","killed"]]`)
}
