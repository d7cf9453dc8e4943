//go:build unix && !linux

package httpd

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// checkPeer fails unless a process of our own user holds the other end of conn.
// These systems have no public call for that, so it asks lsof, which macOS ships.
func checkPeer(conn net.Conn) error {
	theirs, ok := conn.RemoteAddr().(*net.TCPAddr)
	if !ok {
		return nil // the mode of a Unix socket keeps other users out
	}
	lsof, err := exec.LookPath("/usr/sbin/lsof")
	if err != nil {
		lsof, err = exec.LookPath("lsof")
	}
	if err != nil {
		return fmt.Errorf("cannot tell which user is connecting: %w", err)
	}
	// It prints a line "nFROM->TO" for each socket, and fails if there is none.
	user, port := strconv.Itoa(os.Geteuid()), strconv.Itoa(theirs.Port)
	sockets, _ := exec.Command(lsof, "-nP", "-Fn", "-a", "-u", user, "-iTCP:"+port).Output()
	// A socket of both families, as Java's are, has its IPv4 addresses in IPv6 form.
	plain := strings.NewReplacer("[::ffff:127.0.0.1]", "127.0.0.1", "[::127.0.0.1]", "127.0.0.1").Replace(string(sockets))
	if !strings.Contains(plain, fmt.Sprintf("\nn%s->%s\n", theirs, conn.LocalAddr())) {
		return errOtherUser
	}
	return nil
}
