package registry

import (
	"os"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// slowCommands speaks as mcp-exec does. It lists vcs at once. Its full list, which adds
// vcs_clean, comes after $1 seconds, or "never", or with no $1 once it has had a call.
// It logs what it gets.
const slowCommands = `answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$1" "$2"; }
vcs='{"name":"vcs","inputSchema":{"type":"object"},"_meta":{"mcpipe/command":true}}'
clean='{"name":"vcs_clean","inputSchema":{"type":"object"},"_meta":{"mcpipe/command":"_clean"}}'
delay=$1
while read -r line; do
	printf '%s\n' "$line" >>received
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*'"mcpipe/command":true'*) held=$id ;;
	*tools/list*) answer "$id" "{\"tools\":[$vcs]}" ;;
	*tools/call*) answer "$id" '{"content":[{"type":"text","text":"ran"}]}'; delay=${delay:-0} ;;
	*'"id"'*) answer "$id" '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}'
	esac
	case $held,$delay in ,*|*,|*,never) continue; esac
	sleep "$delay"
	answer "$held" "{\"tools\":[$vcs,$clean]}"
	held=
done`

func homeWithSlowCommands(t *testing.T, entry string) home {
	u := newHome(t, `"a":{`+entry+`}`)
	u.write("commands", slowCommands)
	return u
}

func TestACallDoesNotWaitForAllSubcommands(t *testing.T) {
	u := homeWithSlowCommands(t, `"command":"sh commands"`)
	c := u.old()
	c.want("a__vcs", "{}", "ran")
	c.want("a__vcs_clean", "{}", "ran")
	h.Want(t, c.call("a__vcs_nope", "{}"), "error.code", "-32602")
}

func TestAShellCallDoesNotWaitForAllSubcommands(t *testing.T) {
	u := homeWithSlowCommands(t, `"command":"sh commands never"`)
	out, err := u.command("mcp-registry", "call", "a.vcs").CombinedOutput()
	if err != nil || strings.TrimSpace(string(out)) != "ran" {
		t.Fatalf("%v: %s", err, out)
	}
	received, err := os.ReadFile(u.path("received"))
	h.Check(t, err)
	h.WantIn(t, string(received), "notifications/cancelled")
}

func TestSubcommandsMayTakeLongerThanAStart(t *testing.T) {
	u := homeWithSlowCommands(t, `"command":"sh commands 1.2","startup_timeout_ms":1000`)
	h.Eventually(t, "the full list comes", func() bool {
		out, _ := u.command("mcp-registry", "list", "a").Output()
		return strings.Contains(string(out), "vcs_clean")
	})
}

func TestTimeoutBoundsTheWaitForSubcommands(t *testing.T) {
	u := homeWithSlowCommands(t, `"command":"sh commands never"`)
	out, err := u.command("mcp-registry", "list", "-timeout", "1", "a").CombinedOutput()
	if err == nil {
		t.Fatalf("it succeeded: %s", out)
	}
	h.WantIn(t, string(out), "within 1s")
}
