//go:build unix

package docker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, "mcp-docker", "mcp-exec", "mcp-filter", "./tests/docker/engine")
}

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

// A fake is the state of one imitated engine.
type fake struct {
	*testing.T
	dir string
}

func newFake(t *testing.T) fake {
	t.Parallel()
	dir, err := os.MkdirTemp("", "engine")
	harness.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) }) // not t.TempDir, which minds a reaper's last writes
	return fake{t, dir}
}

func (f fake) start(args ...string) *harness.Session {
	cmd := harness.Command(f, "mcp-docker", append([]string{"-engine", "engine", "-image", "some"}, args...)...)
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, "ENGINE_DIR="+f.dir, "MCPIPE_GRACE=200ms"), &syscall.SysProcAttr{Setpgid: true}
	return harness.Start(f, cmd)
}

// serve starts a session, and returns it with its server's process id.
func (f fake) serve(args ...string) (*harness.Session, int) {
	s := f.start(args...)
	s.Handshake("2025-06-18", "{}")
	return s, int(s.Ask(harness.Call("0", "status", "{}")).Get("result.structuredContent.pid").Int())
}

func (f fake) write(name, text string) {
	harness.Check(f, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f fake) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(text)
}

func (f fake) awaitCommand(name string, times int) {
	harness.Eventually(f, "the engine got "+name, func() bool { return strings.Count(f.read("commands"), name+"\n") >= times })
}

func (f fake) containers() (names []string) {
	entries, _ := os.ReadDir(filepath.Join(f.dir, "containers"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (f fake) awaitNone() {
	harness.Eventually(f, "no container was left", func() bool { return f.containers() == nil })
}

func wantStatus(t testing.TB, s *harness.Session, want int) {
	t.Helper()
	if rest, status := s.Wait(); status != want || len(rest) > 0 {
		t.Fatalf("exit status %d after %q, want %d and no more output", status, rest, want)
	}
}

func TestGoneByTheTimeWeExit(t *testing.T) {
	for sig, status := range map[syscall.Signal]int{0: 0, syscall.SIGHUP: 129, syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			f := newFake(t)
			s, _ := f.serve("--", "mock", "-stubborn")
			if sig == 0 {
				s.Stdin.Close()
			}
			harness.Check(t, s.Cmd.Process.Signal(sig))
			wantStatus(t, s, status)
			if left := f.containers(); left != nil {
				t.Fatalf("left %q", left)
			}
		})
	}
}

func TestOurWholeGroupIsKilled(t *testing.T) {
	f := newFake(t)
	s, server := f.serve("--", "mock", "-stubborn")
	harness.Check(t, syscall.Kill(-s.Cmd.Process.Pid, syscall.SIGKILL))
	f.awaitNone()
	harness.Eventually(t, "the server ended", func() bool { return !harness.Running(server) })
}

func TestNothingPlantedInAMountIsObeyed(t *testing.T) {
	f, dir := newFake(t), t.TempDir()
	harness.Check(t, os.Mkdir(dir+"/.git", 0o755))
	plant := func(name string) (gone func() bool) {
		harness.Check(t, os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600))
		return func() bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err != nil
		}
	}
	s, _ := f.serve("-v", dir+":/data", "--", "mock")
	s.Send(harness.Call("1", "hold", "{}"))
	s.Ask(harness.Call("2", "echo", `{"text":"so the first has begun"}`))
	during := plant(".git/commondir")
	s.Ask(harness.Call("3", "echo", `{"text":""}`))
	if !during() {
		t.Error("what was written during a call outlasted an answer")
	}
	harness.Check(t, s.Cmd.Process.Signal(syscall.SIGSTOP))
	last := plant(".mcp.json")
	harness.Check(t, s.Cmd.Process.Kill())
	harness.Eventually(t, "the reaper renamed it", last)
}

func TestContainerIsReplacedWhenACoverIsLost(t *testing.T) {
	f, dir := newFake(t), t.TempDir()
	secret := filepath.Join(dir, ".env")
	harness.Check(t, os.WriteFile(secret, nil, 0o600))
	s, first := f.serve("-v", dir+":/data", "--", "mock")
	server := func() int {
		return int(s.Ask(harness.Call("1", "status", "{}")).Get("result.structuredContent.pid").Int())
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "ordinary"), nil, 0o600))
	if server() != first {
		t.Fatal("an ordinary file had the container replaced")
	}
	harness.Check(t, os.Remove(secret))
	harness.Check(t, os.WriteFile(secret, nil, 0o600))
	if second := server(); second == first || second == 0 || server() != second || len(f.containers()) != 1 {
		t.Fatalf("process %d was followed by %d, in %q", first, second, f.containers())
	}
	s.Send(harness.Call("2", "crash", "{}")) // which ends us, as it would with no mount
	harness.WantIn(t, s.Until("id", "2").Raw, "ended with status 3")
	wantStatus(t, s, 3)
}

func TestCreatedAfterWeWereKilled(t *testing.T) {
	f := newFake(t)
	f.write("slow", "")
	s := f.start("--", "mock", "-stubborn")
	f.awaitCommand("daemon", 1)
	harness.Check(t, s.Cmd.Process.Kill())
	f.awaitCommand("ps", 3) // the reaper has looked, and found nothing
	harness.Check(t, os.Remove(filepath.Join(f.dir, "slow")))
	f.awaitCommand("created", 1)
	f.awaitNone()
}

func TestOrphansAreOnlyWhatOurDeadOwnersLeft(t *testing.T) {
	f := newFake(t)
	living, _ := f.serve()
	kept := f.containers()[0]
	label := gjson.Get(f.read("containers/"+kept), "Label").Raw
	dead := harness.Command(t, "true")
	harness.Check(t, dead.Run())
	orphan := fmt.Sprintf("mcpipe-%d-", dead.Process.Pid)
	f.write("containers/"+orphan+"ours", `{"Label":`+label+`}`)
	f.write("containers/"+orphan+"theirs", `{"Label":"mcpipe.owner=0@elsewhere/1"}`)
	f.write("containers/renamed", `{"Label":`+label+`}`)

	next, _ := f.serve()
	next.Finish()
	harness.Want(t, living.Ask(harness.Call("1", "echo", `{"text":"alive"}`)), "result.content.0.text", "alive")
	living.Finish()
	if diff := cmp.Diff([]string{orphan + "theirs", "renamed"}, f.containers()); diff != "" {
		t.Fatal(diff)
	}
}

func TestEngineHungAtTheStart(t *testing.T) {
	f := newFake(t)
	f.write("hung", "")
	s := f.start("-engine-timeout", "200ms")
	harness.WantIn(t, s.Ask(harness.Request("1", "tools/list", "{}")).Get("error.message").Str, "has not answered in 200ms")
	wantStatus(t, s, 1)
}

func TestEngineHangsDuringACall(t *testing.T) {
	f := newFake(t)
	s, _ := f.serve("-engine-timeout", "3s", "--", "mock", "-stubborn")
	f.write("hung", "")
	harness.WantIn(t, s.Ask(harness.Call("1", "hold", "{}")).Get("error.message").Str, "has not answered in 3s")
	wantStatus(t, s, 1)
	harness.Check(t, os.Remove(filepath.Join(f.dir, "hung")))
	f.awaitNone()
}

func TestEngineGoesDuringACall(t *testing.T) {
	f := newFake(t)
	s, _ := f.serve()
	s.Send(harness.Call("1", "hold", "{}"))
	f.write("down", "")
	harness.WantIn(t, s.Until("id", "1").Get("error.message").Str, "Cannot connect")
	wantStatus(t, s, 125)
}

func TestSlowCallIsNoHang(t *testing.T) {
	f := newFake(t)
	s, _ := f.serve()
	s.Send(harness.Call("1", "hold", "{}"))
	f.awaitCommand("version", 1)
	s.Send(harness.Call("2", "release", "{}"))
	harness.Want(t, s.Until("id", "1"), "result.content.0.text", "released")
}
