package supervisor

import (
	"encoding/gob"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// maxFiles is the most descriptors that Linux passes in one message.
const maxFiles = 253

// A conn carries messages, and the descriptors that go with them, over a stream socket.
// One goroutine at a time may send, and one receive.
type conn struct {
	socket   *net.UnixConn
	encoder  *gob.Encoder
	decoder  *gob.Decoder
	outgoing []int // go with the next write
	incoming []int // have arrived, and wait for take
	control  []byte
}

// newConn takes over fd.
func newConn(fd int) (*conn, error) {
	file := os.NewFile(uintptr(fd), "supervisor")
	defer file.Close()
	socket, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket.(*net.UnixConn), control: make([]byte, unix.CmsgSpace(4*maxFiles))}
	c.encoder, c.decoder = gob.NewEncoder(c), gob.NewDecoder(c)
	return c, nil
}

func (c *conn) send(message any, fds ...int) error {
	c.outgoing = fds
	return c.encoder.Encode(message)
}

// take returns the next n descriptors, or nil if the system has dropped some.
func (c *conn) take(n int) []int {
	if len(c.incoming) < n {
		return nil
	}
	fds := c.incoming[:n:n]
	c.incoming = c.incoming[n:]
	return fds
}

func (c *conn) Write(p []byte) (int, error) {
	if len(c.outgoing) == 0 {
		return c.socket.Write(p)
	}
	n, _, err := c.socket.WriteMsgUnix(p, unix.UnixRights(c.outgoing...), nil)
	c.outgoing = nil
	if err != nil || n == len(p) {
		return n, err
	}
	rest, err := c.socket.Write(p[n:])
	return n + rest, err
}

func (c *conn) Read(p []byte) (int, error) {
	n, controlLength, _, _, err := c.socket.ReadMsgUnix(p, c.control)
	if err != nil {
		return 0, io.EOF
	}
	messages, _ := unix.ParseSocketControlMessage(c.control[:controlLength])
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		c.incoming = append(c.incoming, fds...)
	}
	return n, nil
}
