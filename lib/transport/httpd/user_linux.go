package httpd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// checkUser fails unless a process of our own user holds the other end of conn.
func checkUser(conn net.Conn) error {
	theirs, ok := conn.RemoteAddr().(*net.TCPAddr)
	if !ok {
		return errors.New("the connection is not over TCP")
	}
	socket, err := findSocket(theirs.AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell which user is connecting: %w", err)
	case socket.Inode == 0 || socket.State == unix.BPF_TCP_LISTEN:
		// A closed socket passes for root's, and a listener stands in for one that is gone.
		return errors.New("the connection is already closed")
	case int(socket.UID) != os.Geteuid():
		return errors.New("only the user who runs this server may connect")
	}
	return nil
}

// The messages of sock_diag(7).
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte // big-endian
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	socketQuery struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	socketInfo struct {
		Family, State, Timer, Retransmits          uint8
		ID                                         socketID
		Expires, ReadQueue, WriteQueue, UID, Inode uint32
	}
)

// findSocket asks the kernel for one socket. Reading /proc/net/tcp instead
// would cost each connection a walk over all the others.
func findSocket(source, destination netip.AddrPort) (info socketInfo, err error) {
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: socketID{Cookie: ^uint64(0)}}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if source.Addr().Unmap().Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.ID.SourcePort[:], source.Port())
	binary.BigEndian.PutUint16(query.ID.DestinationPort[:], destination.Port())
	copy(query.ID.Source[:], source.Addr().Unmap().AsSlice())
	copy(query.ID.Destination[:], destination.Addr().Unmap().AsSlice())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return info, err
	}
	defer unix.Close(fd)
	buf, _ := binary.Append(make([]byte, 0, 512), binary.NativeEndian, query)
	if _, err := unix.Write(fd, buf); err != nil {
		return info, err
	}
	buf = buf[:cap(buf)]
	n, err := unix.Read(fd, buf) // the kernel has answered within the write
	if err != nil {
		return info, err
	}
	if kind := binary.NativeEndian.Uint16(buf[4:]); kind == unix.NLMSG_ERROR {
		return info, unix.Errno(-int32(binary.NativeEndian.Uint32(buf[unix.SizeofNlMsghdr:])))
	}
	_, err = binary.Decode(buf[unix.SizeofNlMsghdr:n], binary.NativeEndian, &info)
	return info, err
}
