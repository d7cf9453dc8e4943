//go:build real

// Package release_test installs the programs in each way that users do, away from the checkout.
package release_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"

	h "mcpipe/tests/harness"
)

const version = "v9.8.7"

func TestMain(m *testing.M) { h.Main(m, "mcp-http") }

// shell runs a script with the developer's own environment, which the Go tool needs.
func shell(t *testing.T, script string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = h.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// user runs a script as someone who has only prefix and the system.
func user(t *testing.T, prefix, script string, args ...string) (string, error) {
	cmd := h.Command(t, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Env = append(cmd.Env, "PATH="+filepath.Join(prefix, "bin")+":/usr/bin:/bin", "TERM=dumb")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func wantWorking(t *testing.T, prefix string) {
	t.Helper()
	out, err := user(t, prefix, `
		echo '["jq"]' >tools.json
		echo "$1" | mcp-filter -allow tools.json -- mcp-exec jq
		for program in cfg docker exec filter helpschema http registry sse; do mcp-$program -version; done
		man mcp-exec`, h.Call("1", "jq", `{"filter":"6*7","null_input":true}`))
	if err != nil || strings.Count(out, " "+version+"\n") != 8 {
		t.Fatal(err, out)
	}
	h.WantIn(t, out, `"text":"42\n"`)
	h.WantIn(t, out, "EXIT STATUS")
}

func TestRealPackagesInstall(t *testing.T) {
	dist := t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(dist)))
	defer server.Close()
	shell(t, `DIST=$1 RELEASE_URL=$2 make dist VERSION=$3 TARGETS="linux/$4 windows/$4"; cd "$1"; sha256sum -c SHA256SUMS`,
		dist, server.URL, version, runtime.GOARCH)

	t.Run("script", func(t *testing.T) {
		prefix := filepath.Join(t.TempDir(), "a prefix")
		out, err := user(t, prefix, `curl -fsS "$1/install.sh" | sh -s -- -prefix "$2"`, server.URL, prefix)
		h.WantIn(t, out, "installed mcpipe "+version)
		h.Check(t, err)
		wantWorking(t, prefix)
		wantCompletions(t, prefix)
	})
	t.Run("deb", func(t *testing.T) {
		root := t.TempDir()
		const dpkg = `dpkg --force-not-root,script-chrootless --root="$1" --path-include='*' --log=/dev/null `
		const install = dpkg + `-i "$2"/mcpipe_9.8.7_*.deb; `
		shell(t, `mkdir -p "$1/var/lib/dpkg"; `+install+`test ! -e "$1/etc"`, root, dist)
		wantWorking(t, filepath.Join(root, "usr"))

		// Only an AppArmor that can read the profile gets it.
		shell(t, `cd "$1"; mkdir -p etc/apparmor.d/abi; touch etc/apparmor.d/abi/4.0; `+install+
			`grep -q userns, ".$(readlink etc/apparmor.d/mcpipe)"; `+dpkg+`-r mcpipe; test ! -L etc/apparmor.d/mcpipe`, root, dist)
	})
	t.Run("zip", func(t *testing.T) {
		shell(t, `unzip -l "$1"/*.zip >"$2"; grep -q bin/mcp-exec.exe "$2"; grep -q 'lib/mcpipe/linux-.*/mcp-exec$' "$2"`, dist, filepath.Join(t.TempDir(), "list"))
	})
	t.Run("damaged", func(t *testing.T) {
		shell(t, `for archive in "$1"/*.tar.gz; do echo >>"$archive"; done`, dist)
		prefix := filepath.Join(t.TempDir(), "prefix")
		out, err := user(t, prefix, `sh "$1/install.sh" -prefix "$2"`, dist, prefix)
		h.WantIn(t, out, "does not match its checksum")
		if _, missing := os.Stat(prefix); err == nil || missing == nil {
			t.Fatal("it installed a damaged archive")
		}
	})
}

func TestRealCloneInstalls(t *testing.T) {
	clone, stage := filepath.Join(t.TempDir(), "clone"), t.TempDir()
	shell(t, `git clone -q "file://$PWD" "$1"; git -C "$1" tag "$3"; make -C "$1" install DESTDIR="$2" PREFIX=/opt/m`, clone, stage, version)
	wantWorking(t, filepath.Join(stage, "opt", "m"))
	shell(t, `make -C "$1" uninstall DESTDIR="$2" PREFIX=/opt/m; test -z "$(find "$2" -type f)"`, clone, stage)
	shell(t, `HOME=$2 make -n -C "$1" install 'PREFIX=~/a  b' | grep -qF "'$2/a  b/bin'"`, clone, stage)
}

// wantCompletions types into each shell on a terminal.
func wantCompletions(t *testing.T, prefix string) {
	share := filepath.Join(prefix, "share")
	for _, shell := range []struct {
		argv  []string
		setup string
	}{
		{[]string{"bash", "--norc", "-i"}, `. "` + share + `/bash-completion/completions/mcp-filter"`},
		{[]string{"zsh", "-f", "-i"}, `fpath=("` + share + `/zsh/site-functions" $fpath); autoload compinit; compinit -u -D`},
	} {
		cmd := h.Command(t, shell.argv[0], shell.argv[1:]...)
		cmd.Env = append(cmd.Env, "PATH="+filepath.Join(prefix, "bin")+":/usr/bin:/bin", "TERM=xterm")
		h.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "rules.json"), nil, 0o600))
		list := `{"imports":[],"mcpServers":{"text":{"command":"mcp-exec wc"}}}`
		h.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "list.json"), []byte(list), 0o600))
		terminal, err := pty.Start(cmd)
		h.Check(t, err)
		var screen h.Buffer
		go func() { _, _ = io.Copy(&screen, terminal) }()
		send := func(keys, want string) {
			_, err := io.WriteString(terminal, keys)
			h.Check(t, err)
			h.Eventually(t, shell.argv[0]+" shows "+want, func() bool { return strings.Contains(screen.String(), want) })
		}
		send(shell.setup+"; mcp-registry doctor -config list.json; echo $((6*7))ready\n", "42ready")
		for typed, want := range map[string]string{
			"mcp-filter -allo\trul\t-- mcp-exec -dry\t":  "mcp-filter,-allow,rules.json,--,mcp-exec,-dry-run,",
			"mcp-cfg inst\t-no-ch\t":                     "mcp-cfg,install,-no-check,",
			"mcp-cfg install -client curs\t":             "mcp-cfg,install,-client,cursor,",
			"mcp-registry doctor -config list.json te\t": "mcp-registry,doctor,-config,list.json,text,",
			"mcp-registry call -config list.json te\t":   "mcp-registry,call,-config,list.json,text.wc,",
		} {
			send(typed+"\x01printf %s, \n", want) // back at the line's start, to print its words
		}
		h.Check(t, cmd.Process.Kill())
		_ = cmd.Wait()
		terminal.Close()
	}
}
