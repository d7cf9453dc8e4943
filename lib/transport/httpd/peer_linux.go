package httpd

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"mcpipe/lib/internal/netmark"
)

var errSandboxed = errors.New("a sandboxed command may not use this server")

// checkPeer fails unless a process of our own user, outside any sandbox, holds the other end of conn.
func checkPeer(conn net.Conn) error {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if local, ok := conn.(*net.UnixConn); ok {
		return checkUnixPeer(local)
	}
	socket, err := findSocket(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell which user is connecting: %w", err)
	case socket.Inode == 0 || socket.State == unix.BPF_TCP_LISTEN:
		// A closed socket passes for root's, and a listener stands in for one that is gone.
		return errors.New("the connection is already closed")
	case int(socket.UID) != os.Geteuid():
		return errOtherUser
	}
	return checkNotSandboxed(socket.Inode)
}

// checkUnixPeer does not rely on the socket's mode, which systemd may have chosen.
func checkUnixPeer(conn *net.UnixConn) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	_ = socket.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	switch {
	case peer == nil || err != nil || int(peer.Uid) != os.Geteuid():
		return errOtherUser
	case netmark.Has(int(peer.Pid)) && !netmark.Has(0):
		return errSandboxed
	}
	return nil
}

// checkNotSandboxed fails if the socket may belong to a command that was granted the network.
//
// Such a command can hide its descriptors. So while one is running, the socket
// must be found in a process that is not marked as one.
func checkNotSandboxed(inode uint32) error {
	if netmark.Has(0) { // we are in that sandbox ourselves
		return nil
	}
	processes := listNumbers("/proc")
	if !slices.ContainsFunc(processes, netmark.Has) {
		return nil
	}
	socket := fmt.Sprintf("socket:[%d]", inode)
	for _, pid := range slices.Backward(processes) { // a client is more often a new process than an old one
		if netmark.Has(pid) {
			continue
		}
		descriptors := fmt.Sprintf("/proc/%d/fd/", pid)
		for _, fd := range listNumbers(descriptors) {
			if target, _ := os.Readlink(descriptors + strconv.Itoa(fd)); target == socket {
				return nil
			}
		}
	}
	return errSandboxed
}

// listNumbers returns the entries of a folder whose names are numbers.
func listNumbers(path string) (numbers []int) {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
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
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0)}
	query.ID.Cookie = ^uint64(0) // INET_DIAG_NOCOOKIE
	query.Header = unix.NlMsghdr{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	query.Header.Len = uint32(binary.Size(query))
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
