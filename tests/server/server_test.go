//go:build linux

// Package server_test tries mcp-exec -server and -host.
package server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-exec") }

// A user has a HOME that lasts through one test.
type user struct {
	*testing.T
	home string
	env  []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	return &user{T: t, home: h.Scratch(t)}
}

func (u *user) write(name, text string) string {
	path := filepath.Join(u.home, name)
	h.Check(u, os.MkdirAll(filepath.Dir(path), 0o755))
	h.Check(u, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (u *user) command(name string, args ...string) *exec.Cmd {
	cmd := h.Command(u, name, args...)
	cmd.Env = append(h.Env(u.home), u.env...)
	return cmd
}

func (u *user) server(args ...string) *exec.Cmd {
	return u.command("mcp-exec", append([]string{"-server"}, args...)...)
}

// run uses -server on a program that is no server, which works because the streams are not read.
func (u *user) run(args ...string) (output string, status int) {
	cmd := u.server(args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func (u *user) want(text string, args ...string) {
	u.Helper()
	output, _ := u.run(args...)
	h.WantIn(u, output, text)
}

// site serves text on loopback, and counts its connections.
func site(t *testing.T, text string) (port string, connections *atomic.Int32) {
	connections = new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, text)
	}))
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://127.0.0.1:"), connections
}

func TestStreamsAndStatusAreTheServers(t *testing.T) {
	u := newUser(t)
	u.env = []string{"PASSED=yes", "KEPT=hush"}
	s := h.Start(t, u.server("-env", "PASSED", "--", "mock"))
	s.Handshake("2025-06-18", "{}")
	h.Want(t, s.Ask(h.Call("1", "status", `{"env":"PASSED"}`)), "result.structuredContent.env", "yes")
	h.Want(t, s.Ask(h.Call("2", "status", `{"env":"KEPT"}`)), "result.structuredContent.env", "")
	s.Send(h.Call("3", "crash", "{}"))
	if _, status := s.Wait(); status != 3 {
		t.Errorf("exit status %d, want the server's 3", status)
	}

	cmd := u.server("--", "cat")
	cmd.Stdin = strings.NewReader("not JSON\r\n\xff")
	if out, err := cmd.Output(); err != nil || string(out) != "not JSON\r\n\xff" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestOnlyGrantsAreOpen(t *testing.T) {
	u := newUser(t)
	secret, notes := u.write("private/secret", "hush"), filepath.Dir(u.write("notes/a", "a note"))
	output, _ := u.run("-write", notes, "--", "sh", "-c", `cat "$0" "$1/a"; echo gone >"$0"; echo b >"$1/b"`, secret, notes)
	kept, _ := os.ReadFile(secret)
	made, _ := os.ReadFile(notes + "/b")
	if strings.Contains(output, "hush") || string(kept) != "hush" || string(made) != "b\n" {
		t.Errorf("got %q; the secret holds %q, and the new note %q", output, kept, made)
	}
	h.WantIn(t, output, "a note")
	h.WantIn(t, output, "-read ")
}

func TestHintForALineThatComesInPieces(t *testing.T) {
	u := newUser(t)
	secret := u.write("private/secret", "hush")
	for _, end := range []string{`\n`, ""} {
		script := `printf 'cannot read %s' "$0" >&2; sleep 0.05; printf ': No such file or directory` + end + `' >&2`
		u.want("directory\nmcp-exec: The sandbox cannot read "+secret, "--", "sh", "-c", script, secret)
	}
}

func TestScriptFindsItsPackage(t *testing.T) {
	u := newUser(t)
	u.write("app/package.json", "{}")
	u.write("app/.env", "hush")
	u.write("app/data", "its data\n")
	u.write("beside", "hush")
	const text = `cd "$(dirname "$0")"; cat ../data ../.env ../../beside beside; echo ran`
	for script, want := range map[string]string{"app/dist/main.sh": "its data", "lone.sh": "ran"} {
		output, _ := u.run("--", "sh", u.write(script, text))
		if !strings.Contains(output, want) || strings.Contains(output, "hush") {
			t.Errorf("%s gave %q", script, output)
		}
	}
}

func TestStateLastsAndIsTheServersOwn(t *testing.T) {
	h.NeedNamespaces(t)
	u := newUser(t)
	const count = `echo x >>~/starts; echo "$(wc -l <~/starts) starts"`
	shell, err := exec.LookPath("sh")
	h.Check(t, err)
	u.want("1 starts", "--", "sh", "-c", count)
	u.want("2 starts", "-host", "example.invalid", "--", shell, "-c", count) // whatever its grants and spelling
	u.want("1 starts", "--", "sh", "-c", count, "another")
	if _, err := os.Stat(filepath.Join(u.home, "starts")); err == nil {
		t.Error("it wrote to the user's HOME")
	}
}

func TestOnlyNamedHostsAreReached(t *testing.T) {
	h.NeedNamespaces(t)
	u := newUser(t)
	allowed, _ := site(t, "welcome")
	other, connections := site(t, "hush")
	u.env = []string{"HTTPS_PROXY=http://127.0.0.1:" + other} // so a name that got through would be counted too
	log := filepath.Join(u.home, "audit")
	script := fmt.Sprintf(`curl -s localhost:%s; curl -s localhost:%s; curl -s --noproxy '' localhost:%[2]s;
		curl -s https://refused.invalid`, allowed, other)
	output, _ := u.run("-host", "localhost:"+allowed, "-audit", log, "--", "sh", "-c", script)
	h.WantIn(t, output, "welcome")
	h.WantIn(t, output, "mcp-exec: refused host refused.invalid:443; -host refused.invalid allows it")
	u.run("--", "curl", "-s", "localhost:"+other)
	if connections.Load() > 0 {
		t.Error("a listener that was not named was reached")
	}
	lines, _ := os.ReadFile(log)
	want := fmt.Sprintf(`["localhost:%s","refused.invalid:443"]`, other)
	h.Want(t, gjson.Parse(string(lines)), `..#(verdict=="deny")#.refused_hosts.0`, want)
}

func TestNothingOutlivesUs(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			u := newUser(t)
			u.env = []string{"MCPIPE_GRACE=50ms"}
			s := h.Start(t, u.server("--", "sh", "-c", "setsid sleep 600 & exec mock -stubborn"))
			s.Handshake("2025-06-18", "{}")
			h.Check(t, s.Cmd.Process.Signal(sig))
			// Both hold the output open, so Wait returns only when they are gone.
			if _, status := s.Wait(); sig == syscall.SIGTERM && status != 143 {
				t.Errorf("exit status %d", status)
			}
		})
	}
}

func TestMistakes(t *testing.T) {
	u := newUser(t)
	for want, args := range map[string][]string{
		"after --":                 {"mock"},
		"does not go with -server": {"-timeout", "1", "--", "mock"},
		"as in example.com":        {"-host", "https://example.com/", "--", "mock"},
	} {
		if output, status := u.run(args...); status != 2 || !strings.Contains(output, want) {
			t.Errorf("%q gave status %d and %q", args, status, output)
		}
	}
	if output, status := u.run("-sandbox", "none", "-host", "example.invalid", "--", "echo", "it ran"); status == 0 {
		t.Errorf("-host was not enforced, and yet: %q", output)
	}

	// A client seldom shows stderr, so its request gets the reason.
	s := h.Start(t, u.server("--", "no-such-server"))
	h.WantIn(t, s.Ask(h.Request("1", "tools/list", "{}")).Get("error.message").Str, "command not found")
	if _, status := s.Finish(); status != 127 {
		t.Errorf("exit status %d", status)
	}
}
