package daemon

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"mcpipe/lib/internal/proc"
	"mcpipe/lib/internal/state"
)

// listen makes a named pipe that only this user can open, and writes its name to
// the file socket. The name is random, so nobody can take it first.
func listen(socket string) (net.Listener, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	name, sid := `\\.\pipe\mcpipe-`+rand.Text(), user.User.Sid.String()
	listener, err := winio.ListenPipe(name, &winio.PipeConfig{
		SecurityDescriptor: "O:" + sid + "D:P(A;;GA;;;" + sid + ")",
		InputBufferSize:    64 << 10, OutputBufferSize: 64 << 10,
	})
	if err != nil {
		return nil, err
	}
	// go-winio holds the name with an instance that it never serves. Windows lets no
	// client connect to that. Wine lets the first one, which would wait for ever.
	if first, err := os.Open(name); err == nil {
		first.Close()
	}
	if err := state.WriteFile(socket, []byte(name)); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

func dial(socket string) (net.Conn, error) {
	name, err := os.ReadFile(socket)
	if err != nil {
		return nil, err
	}
	conn, err := winio.DialPipe(string(name), nil)
	if err != nil {
		return nil, err
	}
	if !isOurs(conn) { // once a daemon has been killed, anyone can make a pipe of its name
		conn.Close()
		return nil, errors.New("the pipe belongs to another user")
	}
	return conn, nil
}

func isOurs(pipe net.Conn) bool {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return false
	}
	handle := windows.Handle(pipe.(interface{ Fd() uintptr }).Fd())
	info, err := windows.GetSecurityInfo(handle, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return false
	}
	owner, _, err := info.Owner()
	return err == nil && owner != nil && owner.Equals(user.User.Sid)
}

// startDetached starts a process that outlives us. Our client may have put us in
// a job that ends with it, so the process leaves the job where that is allowed.
func startDetached(cmd *exec.Cmd) (*exec.Cmd, error) {
	free := &exec.Cmd{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir, Stdin: cmd.Stdin, Stdout: cmd.Stdout}
	proc.Detach(free)
	free.SysProcAttr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
	if free.Start() == nil {
		return free, nil
	}
	proc.Detach(cmd)
	return cmd, cmd.Start()
}
