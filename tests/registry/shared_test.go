package registry

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// sharingHome is a home whose background processes end with the test.
func sharingHome(t *testing.T, servers string) home {
	u := newHome(t, servers)
	t.Cleanup(func() {
		stop := exec.Command(h.Program("mcp-registry"), "stop") // the test's own context has ended
		stop.Env = h.Env(u.dir)
		h.Check(t, stop.Run())
	})
	return u
}

// shell runs a command of the registry. A word such as $NAME=VALUE sets a variable.
func (u home) shell(line string) string {
	u.t.Helper()
	cmd := u.command("mcp-registry")
	for _, word := range strings.Fields(line) {
		if variable, ok := strings.CutPrefix(word, "$"); ok {
			cmd.Env = append(cmd.Env, variable)
		} else {
			cmd.Args = append(cmd.Args, word)
		}
	}
	out, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(out))
}

func (u home) wantShell(line, want string) {
	u.t.Helper()
	if got := u.shell(line); got != want {
		u.t.Fatalf("%s prints %q, want %q", line, got, want)
	}
}

func TestOneCopyServesAll(t *testing.T) {
	for _, mock := range []string{"mock -touchy", "mock -modern"} {
		t.Run(mock, func(t *testing.T) {
			u := sharingHome(t, `"a":{"command":"`+mock+` -pid starts","shared":true}`)
			clients := []client{u.old(), u.modern(), u.old()}
			for _, c := range clients {
				c.Send(h.Call("1", "a__count", "{}", c.meta...))
			}
			for _, c := range clients {
				c.Until("id", "1")
			}
			u.wantShell("call a.count", "4")

			// A question goes to the client whose call raised it.
			asker := clients[2]
			asker.Send(h.Call("2", "a__ask", "{}"))
			question := asker.Until("method", "elicitation/create")
			asker.Send(`{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":{"action":"decline"}}`)
			h.Want(t, asker.Until("id", "2"), "result.content.0.text", `{"action":"decline"}`)

			for _, c := range clients[1:] {
				c.Finish()
			}
			clients[0].want("a__count", "{}", "5")
			if starts := u.pids("starts"); len(starts) != 1 {
				t.Fatalf("it ran as %v", starts)
			}
			u.wantShell("stop a", "STOPPED\na")
			if h.Running(u.pids("starts")[0]) {
				t.Fatal("stop left it running")
			}
			h.Eventually(t, "it starts again", func() bool { return clients[0].text("a__count", "{}") == "1" })
		})
	}
}

func TestLaunchesThatDifferAreNotShared(t *testing.T) {
	u := sharingHome(t, `"a":{"command":"mock","shared":true,"env":{"WHO":"${WHO:-nobody}"}},
		"kept":{"command":"mock","lifecycle":"keep-alive"},"plain":{"command":"mock"}`)
	u.wantShell("$OWN=mine call a.count", "1")
	u.wantShell("$OWN=yours $LANG=C call a.count", "2")
	h.WantIn(t, u.shell("$OWN=mine call a.status env=OWN"), `"env":""`)
	h.WantIn(t, u.shell("$OWN=mine doctor a"), " OWN")
	u.wantShell("$WHO=else call a.count", "1")
	u.wantShell("$MCP_USER=ann call a.count", "1")

	// One that is kept alive has the shell's variables, so they all count, except a terminal's.
	u.wantShell("$OWN=mine $SHLVL=1 call kept.count", "1")
	u.wantShell("$OWN=mine $SHLVL=2 call kept.count", "2")
	h.WantIn(t, u.shell("$OWN=yours call kept.status env=OWN"), `"env":"yours"`)
	u.wantShell("call plain.count", "1")
	u.wantShell("call plain.count", "1")
	h.Want(t, gjson.Parse(u.shell("stop -json kept")), "stopped", `["kept","kept"]`)
}

func TestSharedServerSurvivesAKill(t *testing.T) {
	u := sharingHome(t, `"a":{"command":["sh","-c","echo $PPID >>daemons; exec mock -pid starts"],"shared":true},
		"dies":{"command":["sh","-c","echo Error: no $KEY >&2; exit 4"],"env":{"KEY":"hunter22"},"shared":true},
		"brief":{"command":"mock -pid brief","shared":true,"lifecycle":{"idleTimeoutMs":1}}`)
	deep := "$XDG_STATE_HOME=" + filepath.Join(u.dir, strings.Repeat("deep", 30)) // too long for a socket's address
	defer u.shell(deep + " stop")
	u.wantShell(deep+" call a.count", "1")
	u.wantShell(deep+" call a.count", "2")
	daemon, err := os.FindProcess(u.pids("daemons")[0])
	h.Check(t, err)
	h.Check(t, daemon.Kill())
	u.wantEnded("starts")
	u.wantShell(deep+" call a.count", "1")
	h.WantIn(t, u.shell(deep+" call a.crash"), "exit status 3")
	u.wantShell(deep+" call a.count", "1")

	h.WantIn(t, u.shell("call dies.x"), "exit status 4; it said: Error: no ***")
	u.wantShell("call brief.count", "1")
	u.wantEnded("brief")
	info, err := os.Stat(filepath.Join(u.dir, ".local", "state", "mcpipe", "shared"))
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Fatalf("the sockets' folder is %v, %v", info, err)
	}
}

func TestListingLeavesNothingInTheBackground(t *testing.T) {
	u := sharingHome(t, `"a":{"command":"mock -pid starts","shared":true}`)
	h.WantIn(t, u.shell("list"), "shared")
	u.wantEnded("starts")
}
