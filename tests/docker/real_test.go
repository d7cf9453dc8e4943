//go:build real && unix

package docker_test

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

// An image is one test's own, on whichever engine answers, so that its containers can be told from all others.
type image struct {
	*testing.T
	name string
}

// newImage builds one of the mock server, which is its entry point, and of a
// static busybox. It has no /tmp and no users.
func newImage(t *testing.T) image {
	i := image{t, "localhost/mcpipe-test:" + strings.ToLower(rand.Text())}
	const build = `mkdir bin && cp "$(command -v busybox)" "$1" bin &&
		for applet in $(busybox --list); do [ -e "bin/$applet" ] || ln -s busybox "bin/$applet"; done &&
		tar -c bin | docker import --change 'CMD ["mock"]' --change 'ENV PATH=/bin' - "$2"`
	cmd := exec.Command("sh", "-c", build, "sh", harness.Program("mock"), i.name)
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("these tests need an engine and a static busybox, as .ci/with-docker gives: %v\n%s", err, out)
	}
	t.Cleanup(func() {
		for _, id := range i.containers() {
			_ = exec.Command("docker", "rm", "--force", id).Run()
		}
		i.docker("rmi", "--force", i.name)
	})
	return i
}

func (i image) docker(args ...string) string {
	i.Helper()
	out, err := exec.Command("docker", args...).Output()
	harness.Check(i, err)
	return string(out)
}

func (i image) containers() []string {
	return strings.Fields(i.docker("ps", "--all", "--quiet", "--filter", "ancestor="+i.name))
}

func (i image) awaitNone() {
	harness.Eventually(i, "no container was left", func() bool { return len(i.containers()) == 0 })
}

func (i image) command(args ...string) *exec.Cmd {
	cmd := harness.Command(i, "mcp-docker", args...)
	host := strings.TrimSpace(i.docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}"))
	cmd.Env = append(cmd.Env, "MCP_DOCKER_IMAGE="+i.name, "DOCKER_HOST="+host, "TOKEN=hush")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (i image) serve(args ...string) *harness.Session {
	s := harness.Start(i, i.command(args...))
	s.Handshake("2025-06-18", "{}")
	return s
}

func TestRealHardenedAndGone(t *testing.T) {
	i := newImage(t)
	for sig, status := range map[syscall.Signal]int{0: 0, syscall.SIGHUP: 129, syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		s := i.serve("-e", "TOKEN", "-v", t.TempDir()+":/a:ro,z", "-v", t.TempDir()+":/b:Z", "--", "mock", "-stubborn")
		harness.Want(t, s.Ask(harness.Call("1", "status", `{"env":"TOKEN"}`)), "result.structuredContent.env", "hush")
		harness.Want(t, gjson.Parse(i.docker("inspect", i.containers()[0])), "0.HostConfig.[CapDrop.0,Init,Memory,PidsLimit,LogConfig.Type]",
			`["ALL",true,4294967296,4096,"none"]`)
		if sig == 0 {
			s.Stdin.Close()
		}
		harness.Check(t, s.Cmd.Process.Signal(sig))
		wantStatus(t, s, status)
		if sig == 0 && len(i.containers()) > 0 {
			t.Fatal("the container outlived us")
		}
		i.awaitNone()
	}
}

func TestRealHundredKills(t *testing.T) {
	i := newImage(t)
	begun := time.Now()
	s := i.serve("--", "mock")
	start := time.Since(begun) // only spreads the kills over a start, however long one takes here
	s.Finish()
	random := mathrand.New(mathrand.NewPCG(1, 2))
	for n := range 100 {
		s := harness.Start(t, i.command("--", "mock", "-stubborn"))
		time.Sleep(time.Duration(random.Float64() * 1.3 * float64(start)))
		harness.Check(t, syscall.Kill(s.Cmd.Process.Pid*(1-n%2*2), syscall.SIGKILL)) // every other time, the whole group
		s.Wait()
	}
	i.awaitNone()
}

func TestRealTenSideBySide(t *testing.T) {
	i := newImage(t)
	var sessions []*harness.Session
	for n := range 10 {
		sessions = append(sessions, harness.Start(t, i.command("-image", i.name, "-e", fmt.Sprint("N=", n))))
	}
	for n, s := range sessions {
		harness.Want(t, s.Ask(harness.Call("1", "status", `{"env":"N"}`)), "result.structuredContent.env", fmt.Sprint(n))
	}
	for n, s := range slices.Backward(sessions) {
		if s.Finish(); len(i.containers()) != n {
			t.Fatalf("%d containers, want %d", len(i.containers()), n)
		}
	}
}

func TestRealOrphans(t *testing.T) {
	i := newImage(t)
	s := i.serve("--", "mock")
	label := gjson.Get(i.docker("inspect", i.containers()[0]), `0.Config.Labels.mcpipe\.owner`).Str
	s.Finish()
	i.docker("create", "--label", "mcpipe.owner="+label, "--name", fmt.Sprintf("mcpipe-%d-left", s.Cmd.Process.Pid), i.name)
	i.serve("--", "mock").Finish()
	i.awaitNone()
}

func TestRealEngineOfAContext(t *testing.T) {
	i := newImage(t)
	cmd := i.command("--", "mock")
	at := slices.IndexFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "DOCKER_HOST=") })
	host := strings.TrimPrefix(cmd.Env[at], "DOCKER_HOST=")
	cmd.Env = slices.Delete(cmd.Env, at, at+1)
	setup := exec.Command("sh", "-c", `docker context create mine --docker "host=$0" && docker context use mine`, host)
	setup.Env = cmd.Env
	harness.Check(t, setup.Run())
	s := harness.Start(t, cmd)
	s.Handshake("2025-06-18", "{}")
	harness.Check(t, cmd.Process.Kill())
	i.awaitNone()
}

func TestRealFailuresReachTheClient(t *testing.T) {
	i := newImage(t)
	s := i.serve("--", "mock")
	harness.WantIn(t, s.Ask(harness.Call("1", "crash", "{}")).Raw, "ended with status 3")
	wantStatus(t, s, 3)

	s = harness.Start(t, i.command("--", "absent"))
	harness.WantIn(t, s.Ask(harness.Call("1", "echo", "{}")).Raw, "absent")
	wantStatus(t, s, 127)

	s = harness.Start(t, i.command("-memory", "lots", "--", "mock"))
	harness.WantIn(t, s.Ask(harness.Call("1", "echo", "{}")).Raw, "invalid size")
	wantStatus(t, s, 125)
	i.awaitNone()
}

func TestRealCommandOfAnImage(t *testing.T) {
	i := newImage(t)
	s := i.serve("-image", i.name, "-user", "1234:1234", "--", "mcp-exec", "uname")
	harness.WantIn(t, s.Ask(harness.Call("1", "uname", "{}")).Get("result.content.0.text").Str, "Linux")
}

func TestRealWorkspaceJob(t *testing.T) {
	i, dir := newImage(t), t.TempDir()
	harness.Check(t, os.MkdirAll(filepath.Join(dir, ".git", "hooks"), 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("KEY=dummy\n"), 0o600))
	s := i.serve("-mount", dir+":/workspace", "-e", "TOKEN")
	for _, step := range [][3]string{
		{"write_file", `{"path":".gitignore","content":"out/\n"}`, "wrote"},
		{"write_file", `{"path":"src/hello.sh","content":"echo helo $TOKEN\n"}`, "wrote"},
		{"edit_file", `{"path":"/workspace/src/hello.sh","edits":[{"oldText":"helo","newText":"hello"}]}`, "+echo hello"},
		{"run_command", `{"command":"mkdir out && echo '#!/bin/sh' | cat - src/*.sh >out/hello && chmod +x out/hello && out/hello"}`, "hello hush\n[exit code 0]"},
		{"search_files", `{"query":"hel+o"}`, "src/hello.sh:1:echo hello $TOKEN\n"},
		{"run_command", `{"command":"ls /sys/class/net | grep -c eth; grep -E 'CapEff|NoNewPrivs' /proc/self/status"}`, "0\nCapEff:\t0000000000000000\nNoNewPrivs:\t1"},
		{"run_command", `{"command":"touch .git/hooks/x || mv .git away || touch /.mcpipe/mcp-exec || echo kept"}`, "kept"},
		{"write_file", `{"path":".GIT/hooks/x","content":""}`, "read-only"},
		{"move_file", `{"source":".git","destination":"away"}`, "cannot be moved"},
		{"read_text_file", `{"path":".env"}`, "may hold secrets"},
		{"run_command", `{"command":"cat .env"}`, "mcp-docker hides this file"},
		{"run_command", `{"command":"echo .. >.git/commondir"}`, "exit code 0"},
		{"run_command", `{"command":"ls .git"}`, "commondir.disabled-"},
		{"start_process", `{"command":"sh","pty":true}`, "process 1 is running"},
		{"write_process_input", `{"id":1,"input":"touch .mcp.json\n","waitFor":"system"}`, "Read-only file system"},
		{"write_process_input", `{"id":1,"input":"echo $((6*7)) >out/answer; cat out/answer\n","waitFor":"42"}`, "42"},
	} {
		harness.WantIn(t, s.Ask(harness.Call("1", step[0], step[1])).Get("result.content.0.text").Str, step[2])
	}
	s.Stdin.Close()
	wantStatus(t, s, 0)
	info, err := os.Stat(filepath.Join(dir, "out", "hello"))
	harness.Check(t, err)
	if uid := info.Sys().(*syscall.Stat_t).Uid; int(uid) != os.Getuid() || len(i.containers()) > 0 {
		t.Fatalf("the build belongs to %d, and %q are left", uid, i.containers())
	}
}

func shell(s *harness.Session, command string) string {
	return s.Ask(harness.Call("1", "run_command", fmt.Sprintf(`{"command":%q}`, command))).Get("result.content.#.text").Raw
}

func TestRealReplacedSecretStaysHidden(t *testing.T) {
	i, dir := newImage(t), t.TempDir()
	s := i.serve("-mount", dir+":/workspace")
	for range 2 {
		harness.Check(t, os.WriteFile(dir+"/draft", []byte("KEY=dummy\n"), 0o600))
		harness.Check(t, os.Rename(dir+"/draft", dir+"/.env"))
		result := shell(s, "cat .env")
		harness.WantIn(t, result, "mcp-docker hides this file")
		harness.WantIn(t, result, "the container was replaced")
	}
	s.Finish()
	i.awaitNone()
}

func TestRealHosts(t *testing.T) {
	i := newImage(t)
	serve := func(text string) (port string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
		t.Cleanup(server.Close)
		return strings.TrimPrefix(server.URL, "http://127.0.0.1:")
	}
	allowed, other := serve(strings.Repeat("open\n", 1<<20)), serve("closed")
	args := []string{"-mount", t.TempDir() + ":/workspace", "-host", "localhost:" + allowed}
	s := i.serve(args...)
	harness.WantIn(t, shell(s, "wget -qO- http://localhost:"+allowed+" | wc -c"), "5242880")
	harness.WantIn(t, shell(s, "wget -Y off -qO- http://127.0.0.1:"+allowed+" | wc -c"), "5242880")
	harness.WantIn(t, shell(s, "wget -Y off -qO- http://127.0.0.1:"+other), "Connection refused")
	harness.WantIn(t, shell(s, "wget -qO- http://localhost:"+other), "-host localhost:"+other+" allows it")
	harness.WantIn(t, shell(s, "ls /sys/class/net | grep -c eth"), `"0\n`)
	s.Stdin.Close()
	wantStatus(t, s, 0)
	harness.WantIn(t, s.Stderr(), "refused host localhost:"+other)
	if left := i.containers(); len(left) > 0 {
		t.Fatalf("left %q", left)
	}

	// An image's own entry point runs, and both containers go after our SIGKILL.
	s = i.serve("-image", i.name, "-host", "example.invalid")
	harness.WantIn(t, s.Ask(harness.Call("1", "status", `{"env":"HTTPS_PROXY"}`)).Raw, "http://127.0.0.1:")
	harness.Check(t, s.Cmd.Process.Kill())
	i.awaitNone()
}

func TestRealEngineAddsNoProxy(t *testing.T) {
	i, config := newImage(t), t.TempDir()
	const proxies = `{"proxies":{"default":{"httpsProxy":"http://me:hush@proxy.invalid"}}}`
	harness.Check(t, os.WriteFile(filepath.Join(config, "config.json"), []byte(proxies), 0o600))
	cmd := i.command("-mount", t.TempDir()+":/workspace")
	cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+config)
	harness.WantIn(t, shell(harness.Start(t, cmd), "env | grep -ci proxy"), `"0\n`)
}
