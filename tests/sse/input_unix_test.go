//go:build unix

package sse

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	h "mcpipe/tests/harness"
)

// Node gives a child sockets, and inetd or socat one socket for both directions.
func TestSocketsServeAsInputAndAreLeftAsTheyWere(t *testing.T) {
	t.Parallel()
	pair := func() (ours, theirs *os.File) {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		h.Check(t, err)
		ours, theirs = os.NewFile(uintptr(fds[0]), "ours"), os.NewFile(uintptr(fds[1]), "theirs")
		t.Cleanup(func() { ours.Close(); theirs.Close() })
		return ours, theirs
	}
	site, text := newSite(t, nil), strings.Repeat("x", 2<<20)
	for _, shared := range []bool{false, true} {
		in, stdin := pair()
		out, stdout := in, stdin
		if !shared {
			out, stdout = pair()
		}
		cmd := h.Command(t, "mcp-sse", site.url)
		cmd.Stdin, cmd.Stdout = stdin, stdout
		h.Check(t, cmd.Start())
		fmt.Fprintln(in, h.Call("1", "echo", `{"text":"`+text+`"}`))
		line, err := bufio.NewReader(out).ReadString('\n')
		h.Check(t, err)
		h.Want(t, gjson.Parse(line), "result.structuredContent.text", text)
		h.Check(t, unix.Shutdown(int(in.Fd()), unix.SHUT_WR))
		h.Check(t, cmd.Wait())
		flags, err := unix.FcntlInt(stdin.Fd(), unix.F_GETFL, 0)
		h.Check(t, err)
		equal(t, "the input's mode", flags&unix.O_NONBLOCK, 0)
	}
}
