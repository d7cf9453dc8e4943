package httpd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"mcpipe/lib/internal/netmark"
)

func TestMarkedProcessIsRefused(t *testing.T) {
	const variable = "HTTPD_TEST_DIAL"
	if addr := os.Getenv(variable); addr != "" { // this is the marked process
		markErr := netmark.Set()
		conn, err := net.Dial("tcp", addr)
		if err := errors.Join(markErr, err); err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	marked := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	marked.Env = append(os.Environ(), fmt.Sprint(variable, "=", listener.Addr()), "GORACE=atexit_sleep_ms=0")
	if err := marked.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = marked.Wait() }()
	accept := func(want error) net.Conn {
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		if got := checkPeer(conn); !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		return conn
	}
	defer accept(errSandboxed).Close()
	own, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	accept(nil).Close()
}
