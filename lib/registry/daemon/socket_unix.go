//go:build unix

package daemon

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"mcpipe/lib/internal/proc"
)

// listen listens at socket, in place of any that a killed daemon has left. The file outlasts the listener.
func listen(socket string) (net.Listener, error) {
	os.Remove(socket)
	listener, err := withShortPath(socket, net.Listen)
	if err != nil {
		return nil, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	return listener, nil
}

// maxSocketPath is the longest path that fits the address of a socket on every system.
const maxSocketPath = 103

// withShortPath calls use with a name for the socket that fits its address.
func withShortPath[T any](socket string, use func(network, path string) (T, error)) (T, error) {
	if len(socket) <= maxSocketPath {
		return use("unix", socket)
	}
	var none T
	private, err := os.MkdirTemp("/tmp", "mcpipe") // $TMPDIR may itself be too long
	if err != nil {
		return none, fmt.Errorf("the path %s is too long for a socket; set XDG_STATE_HOME to a shorter one", socket)
	}
	defer os.RemoveAll(private)
	link := filepath.Join(private, "s")
	if err := os.Symlink(filepath.Dir(socket), link); err != nil {
		return none, err
	}
	return use("unix", filepath.Join(link, filepath.Base(socket)))
}

func dial(socket string) (net.Conn, error) { return withShortPath(socket, net.Dial) }

// startDetached starts a process that outlives us and our process group.
func startDetached(cmd *exec.Cmd) (*exec.Cmd, error) {
	proc.Detach(cmd)
	return cmd, cmd.Start()
}
