package registry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// canned answers each request with the members of a result that its file holds.
const canned = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in *'"method"'*) case $line in *'"id"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{' "$id"; cat "$1"; echo '}}'; esac; esac
done`

// cannedHome has the server good, and a canned one for each name with its members.
func cannedHome(t *testing.T, members map[string]string) home {
	u, entries := newHome(t, ""), `"good":{"command":"mock"}`
	u.write("canned.sh", canned)
	for name, text := range members {
		u.write(name, `"protocolVersion":"2025-11-25",`+text)
		entries += fmt.Sprintf(`,%q:{"command":"sh canned.sh %[1]s"}`, name)
	}
	u.list(entries)
	return u
}

// repeated joins n items, each with its number in place of %d.
func repeated(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "%d", strconv.Itoa(i))
	}
	return strings.Join(items, ",")
}

const hasTools = `"capabilities":{"tools":{}},`

func TestOversizedMemberFailsAlone(t *testing.T) {
	c := cannedHome(t, map[string]string{
		"wordy": hasTools + `"instructions":"` + strings.Repeat("x", 1<<20) + `"`,
		"large": hasTools + `"tools":[{"name":"t","description":"` + strings.Repeat("x", 700<<10) + `"}]`,
	}).old("-max-message", "1200K")
	for name, reason := range map[string]string{"wordy": "over the limit of 1 MiB", "large": "half of -max-message"} {
		h.Eventually(t, name+" fails", func() bool { return strings.Contains(c.server(name).Get("reason").Str, reason) })
	}
	c.want("good__count", "{}", "1")
}

func TestHugeDefinitionsAreFoldedAndBrief(t *testing.T) {
	c := cannedHome(t, map[string]string{
		"a": `"capabilities":{"tools":{},"extensions":{` + repeated(20_000, `"e%d":{}`) + `}},"tools":[{"name":"t","description":"` +
			strings.Repeat("zebra ", 20_000) + `","inputSchema":{"required":[` + repeated(9000, `"p%d"`) + `],"properties":{` +
			`"typed":{"type":[` + repeated(9000, `"t%d"`) + `,"string"]},` + repeated(9000, `"p%d":{}`) + `}}}]`,
	}).warm().old("-budget", "4")
	c.wantListed("a__t", false)
	reply := c.call("search_tools", `{"query":"zebra `+strings.Repeat("天气", 100_000)+`"}`)
	h.Want(t, reply, "result.structuredContent.tools.0.more_parameters", "8901")
	if len(reply.Raw) > 10_000 {
		t.Fatalf("a search gives %d bytes", len(reply.Raw))
	}
}

// asking returns a call that has the server a ask for the roots n times.
func asking(n int) string {
	questions := strings.ReplaceAll(repeated(n, `{"jsonrpc":"2.0","id":%d,"method":"roots/list"}`), "},{", "}\n{")
	return h.Call("1", "a__print", `{"text":`+strconv.Quote(questions+"\n")+`}`)
}

func TestAnswersToADeafServerStallNoOther(t *testing.T) {
	h.UnixOnly(t, "SIGSTOP")
	u := newHome(t, `"good":{"command":"mock"},"a":{"command":"mock -pid deaf"}`)
	c := u.old()
	c.Send(asking(20))
	var answers []string
	for range 20 {
		id := c.Until("method", "roots/list").Get("id").Raw
		answers = append(answers, `{"jsonrpc":"2.0","id":`+id+`,"result":{"x":"`+strings.Repeat("x", 200_000)+`"}}`)
	}
	signal := func(name string) {
		h.Check(t, exec.Command("sh", "-c", "kill -"+name+" "+strconv.Itoa(u.pids("deaf")[0])).Run())
	}
	signal("STOP")
	defer signal("KILL")
	c.Send(answers...)
	c.want("good__count", "{}", "1")
}

func TestFloodOfQuestions(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock -record heard"}`)
	c := u.old()
	c.Send(asking(1001))
	for range 1000 {
		h.Want(t, c.Next(), "method", "roots/list")
	}
	h.Eventually(t, "the last is refused", func() bool {
		heard, _ := os.ReadFile(u.path("heard"))
		return strings.Contains(string(heard), "the limit of 1000 requests")
	})
}

func TestDeepArgumentsAreRefused(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock"}`)
	deep := `{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`
	h.WantIn(t, u.old().text("call_tool", `{"name":"a__echo","arguments":`+strconv.Quote(deep)+`}`), "nested deeper")
	cmd := u.command("mcp-registry", "call", "a.echo")
	cmd.Stdin = strings.NewReader(deep)
	out, _ := cmd.CombinedOutput()
	h.WantIn(t, string(out), "nested deeper")
}

func TestCacheMayBeRemovedOrDamaged(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock"}`)
	for _, damage := range []func(string) error{
		os.Remove,
		func(path string) error { return os.Truncate(path, 100) },
		func(path string) error { return os.Truncate(path, 1<<30) },
	} {
		running := u.warm().old()
		files, _ := filepath.Glob(filepath.Join(u.dir, ".cache", "mcpipe", "catalogs", "*"))
		if len(files) < 2 {
			t.Fatalf("the cache has %q", files)
		}
		for _, file := range files {
			h.Check(t, damage(file))
		}
		for _, c := range []client{running, u.old()} {
			h.Eventually(t, "a tool is found", func() bool { return strings.Contains(c.text("search_tools", `{"query":"returns text"}`), "a__echo") })
			c.Finish()
		}
	}
}
