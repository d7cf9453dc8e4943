package httpd

import (
	"encoding/binary"
	"fmt"
	"net"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getExtendedTCPTable = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")

// checkPeer fails unless a process of our own user holds the other end of conn.
func checkPeer(conn net.Conn) error {
	theirs, ok := conn.RemoteAddr().(*net.TCPAddr)
	if !ok {
		return nil // a Unix socket has the access list of its folder
	}
	pid, err := findOwner(theirs, conn.LocalAddr().(*net.TCPAddr))
	if err != nil {
		return fmt.Errorf("cannot tell which user is connecting: %w", err)
	}
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return errOtherUser
	}
	defer windows.CloseHandle(process)
	var token windows.Token
	if windows.OpenProcessToken(process, windows.TOKEN_QUERY, &token) != nil {
		return errOtherUser
	}
	defer token.Close()
	them, theirErr := token.GetTokenUser()
	us, ourErr := windows.GetCurrentProcessToken().GetTokenUser()
	if theirErr != nil || ourErr != nil || !them.User.Sid.Equals(us.User.Sid) {
		return errOtherUser
	}
	return nil
}

// A rowLayout gives the offsets in a MIB_TCPROW_OWNER_PID or a MIB_TCP6ROW_OWNER_PID.
type rowLayout struct{ family, size, addressSize, from, fromPort, to, toPort, pid int }

var (
	ipv4Row = rowLayout{windows.AF_INET, 24, net.IPv4len, 4, 8, 12, 16, 20}
	ipv6Row = rowLayout{windows.AF_INET6, 56, net.IPv6len, 0, 20, 24, 44, 52}
)

// findOwner returns the process that has the socket with these two ends.
func findOwner(from, to *net.TCPAddr) (pid uint32, err error) {
	for _, layout := range []rowLayout{ipv4Row, ipv6Row} {
		rows, err := readTCPTable(layout)
		if err != nil {
			return 0, err
		}
		is := func(addr *net.TCPAddr, address, port int) bool {
			return addr.IP.Equal(rows[address:][:layout.addressSize]) && addr.Port == int(binary.BigEndian.Uint16(rows[port:]))
		}
		for ; len(rows) > 0; rows = rows[layout.size:] {
			if is(from, layout.from, layout.fromPort) && is(to, layout.to, layout.toPort) {
				return binary.LittleEndian.Uint32(rows[layout.pid:]), nil
			}
		}
	}
	return 0, net.ErrClosed
}

func readTCPTable(layout rowLayout) (rows []byte, err error) {
	const ownerPIDConnections = 4 // of TCP_TABLE_CLASS
	for size := uint32(16 << 10); ; {
		table := make([]byte, size)
		status, _, _ := getExtendedTCPTable.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)),
			0, uintptr(layout.family), ownerPIDConnections, 0)
		switch errno := windows.Errno(status); errno {
		case 0:
			return table[4:][:int(binary.LittleEndian.Uint32(table))*layout.size], nil
		case windows.ERROR_INSUFFICIENT_BUFFER: // size now says how much is needed
		default:
			return nil, errno
		}
	}
}
