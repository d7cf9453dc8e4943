package httpd

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"mcpipe/lib/internal/textfile"
)

// UnixPrefix starts the address of a Unix socket.
const UnixPrefix = "unix:"

// ErrExposed is the refusal to listen beyond loopback with no token.
var ErrExposed = errors.New("other machines could connect, so a token is required")

// An inheritedListener is a socket that systemd holds open while we restart.
type inheritedListener struct{ net.Listener }

// Listen returns a listener for [Server.Serve]: the one that systemd has passed,
// or else a new one on addr, which is HOST:PORT or unix:PATH.
func (s *Server) Listen(addr string) (net.Listener, error) {
	if os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid()) {
		return s.inherit()
	}
	if path, ok := strings.CutPrefix(addr, UnixPrefix); ok {
		return s.listenUnix(textfile.Expand(path))
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	if err := s.checkExposure(resolved); err != nil {
		return nil, err
	}
	if resolved.IP.To4() != nil { // else 0.0.0.0 would take in IPv6 as well
		return net.Listen("tcp4", resolved.String())
	}
	return net.Listen("tcp", resolved.String())
}

func (s *Server) checkExposure(addr net.Addr) error {
	if tcp, ok := addr.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && !s.guard.NeedsToken() {
		return fmt.Errorf("on %s %w", addr, ErrExposed)
	}
	return nil
}

// inherit takes the listener of socket activation, as sd_listen_fds(3) describes.
func (s *Server) inherit() (net.Listener, error) {
	if count := os.Getenv("LISTEN_FDS"); count != "1" {
		return nil, fmt.Errorf("systemd has passed %q sockets; give the socket unit one ListenStream", count)
	}
	const firstDescriptor = 3
	file := os.NewFile(firstDescriptor, "the socket of systemd")
	listener, err := net.FileListener(file)
	// Our children must get neither the socket nor word of it.
	err = errors.Join(err, file.Close(),
		os.Unsetenv("LISTEN_PID"), os.Unsetenv("LISTEN_FDS"), os.Unsetenv("LISTEN_FDNAMES"))
	if err != nil {
		return nil, err
	}
	return inheritedListener{listener}, s.checkExposure(listener.Addr())
}

// listenUnix makes a socket for our own user. If tokens are required, it is for all who can reach its folder.
func (s *Server) listenUnix(path string) (net.Listener, error) {
	if isStaleSocket(path) {
		_ = os.Remove(path) // if it stays, Listen says so
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o600)
	if s.guard.NeedsToken() {
		mode = 0o666
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// isStaleSocket reports whether path is a socket that a killed server has left behind.
func isStaleSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// URL returns the address to give to clients of listener.
func (s *Server) URL(listener net.Listener) string {
	switch addr := listener.Addr(); {
	case addr.Network() == "unix":
		return UnixPrefix + addr.String()
	case s.opts.TLS != nil:
		return "https://" + addr.String() + "/mcp"
	default:
		return "http://" + addr.String() + "/mcp"
	}
}
