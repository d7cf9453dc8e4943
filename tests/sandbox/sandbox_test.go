//go:build linux

package sandbox_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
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

// mcp-http asks the kernel who is connecting, and a confined server's supervisor answers a seccomp listener.
func TestOurOwnProgramsRunInTheSandbox(t *testing.T) {
	harness.NeedNamespaces(t)
	m := newMachine(t, "namespaces", os.Geteuid())
	programs := filepath.Dir(harness.Program("mcp-http"))
	m.write("ping", `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n")
	s := m.serve("-read", programs, "-write", ".", "-env", "BIN="+programs, m.home+"/bin/do")
	m.prints(s, "do", `{"script":"$BIN/mcp-http -- $BIN/mcp-exec echo & $BIN/mcp-sse http://127.0.0.1:8818/mcp <ping"}`, `"result":{}`)
	m.prints(s, "do", `{"script":"mkdir out; $BIN/mcp-exec -server -write out -- sh -c 'echo made >out/new'; cat out/new"}`, "made")
}

func TestFileOfAnotherOwner(t *testing.T) {
	if !harness.CanChangeUser() {
		t.Skip("only root can give files away")
	}
	m := newMachine(t, "auto", harness.Nobody)
	cmd := m.command(m.root+"/programs/mcp-exec", "-workspace", ".")
	for name, mode := range map[string]os.FileMode{"shared": 0o664, "theirs": 0o644, "linked": 0o664} {
		m.write(name, "old text\n")
		harness.Check(m, errors.Join(os.Chown(m.work+"/"+name, 0, harness.Nobody), os.Chmod(m.work+"/"+name, mode)))
	}
	harness.Check(m, os.Link(m.work+"/linked", m.home+"/outside"))
	s := harness.Start(m, cmd)
	for name, want := range map[string]string{"shared": "new\n", "theirs": "old text\n", "linked": "old text\n"} {
		r := s.Ask(harness.Call("1", "edit_file", `{"path":"`+name+`","edits":[{"oldText":"old text","newText":"new"}]}`))
		got, _ := exec.Command("sh", "-c", `stat -c %u "$0"; cat "$0"`, m.work+"/"+name).Output()
		if string(got) != "0\n"+want || r.Get("result.isError").Bool() != (name != "shared") {
			m.Errorf("%s has the owner and text %q, after %s", name, got, r.Raw)
		}
	}
}

func TestKilledServerLeavesNothing(t *testing.T) { everyUser(t, killedServer, "auto", "none") }

// killedServer has a detached process hold a named pipe, which ends when it does.
func killedServer(m machine) {
	harness.Check(m, syscall.Mkfifo(m.work+"/pipe", 0o666))
	cmd := m.exec("-write", ".", m.home+"/bin/do")
	s := harness.Start(m, cmd)
	s.Send(harness.Call("1", "do", `{"script":"mkdir -p .git/hooks; echo >.git/hooks/pre-commit; trap '' TERM HUP; (setsid sh -c 'echo up; exec sleep 600' >pipe &); sleep 600"}`))
	pipe, err := os.Open(m.work + "/pipe")
	harness.Check(m, err)
	defer pipe.Close()
	_, err = bufio.NewReader(pipe).ReadString('\n')
	harness.Check(m, err)
	harness.Check(m, cmd.Process.Kill())
	_, err = io.ReadAll(pipe)
	harness.Check(m, err)
	harness.Eventually(m, "what the command left for git was set aside", func() bool {
		_, err := os.Stat(m.work + "/.git/hooks/pre-commit")
		return err != nil || m.backend == "none"
	})
}
