//go:build linux

package sandbox_test

import (
	"bufio"
	"io"
	"os"
	"syscall"
	"testing"

	"mcpipe/tests/harness"
)

func TestScriptInHomeBin(t *testing.T) { everyUser(t, scriptInHomeBin, "auto") }

func scriptInHomeBin(m machine) {
	s := m.serve(m.home + "/bin/do")
	m.prints(s, "do", `{"script":"cat file; echo [$TOKEN]"}`, "b\na\n[]")
	m.fails(s, "do", `{"script":"cat ../secret"}`, "-read "+m.home+"/secret")
	m.fails(s, "do", `{"script":"echo x >./file"}`, "-write "+m.work)
}

func TestKilledServerLeavesNothing(t *testing.T) { everyUser(t, killedServer, "auto", "none") }

// killedServer has a detached process hold a named pipe, which ends when it does.
func killedServer(m machine) {
	harness.Check(m, syscall.Mkfifo(m.work+"/pipe", 0o666))
	cmd := m.exec("-write", ".", m.home+"/bin/do")
	s := harness.Start(m, cmd)
	s.Send(harness.Call("1", "do", `{"script":"mkdir .git; echo .. >.git/commondir; trap '' TERM HUP; (setsid sh -c 'echo up; exec sleep 600' >pipe &); sleep 600"}`))
	pipe, err := os.Open(m.work + "/pipe")
	harness.Check(m, err)
	defer pipe.Close()
	_, err = bufio.NewReader(pipe).ReadString('\n')
	harness.Check(m, err)
	harness.Check(m, cmd.Process.Kill())
	_, err = io.ReadAll(pipe)
	harness.Check(m, err)
	harness.Eventually(m, "what the command left for git was disabled", func() bool {
		_, err := os.Stat(m.work + "/.git/commondir")
		return err != nil || m.backend == "none"
	})
}
