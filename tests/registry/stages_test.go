package registry

import (
	"os"
	"regexp"
	"runtime"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestEntryHasTheFiltersStages(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock","ask":["count"],"check":"sh checker","maxOutput":"100",
		"blockedTools":["get_secret"]}`)
	u.write("checker", `case $(cat) in *forbidden*) exit 1; esac`)
	c := u.old("-fold", "all", "-audit", u.path("audit"))
	c.Send(h.Call("1", "call_tool", `{"name":"a__count"}`))
	question := c.Until("method", "elicitation/create")
	c.Send(`{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":{"action":"decline"}}`)
	h.WantIn(t, c.Until("id", "1").Raw, "declined")
	h.WantIn(t, c.call("a__echo", `{"text":"forbidden"}`).Raw, "check")

	c.wantListed("read_more", true)
	more := regexp.MustCompile(`\{.*\}`).FindString(c.text("a__blob", `{"bytes":103}`))
	c.want("read_more", more, "xxx")
	c.call("a__get_secret", "{}")
	c.call("call_tool", `{"name":"a__get_secret"}`)
	c.Finish()
	lines, _ := os.ReadFile(u.path("audit"))
	h.Want(t, gjson.GetBytes(lines, "..#.[server,tool,verdict]"), "@ugly",
		`[["a","count","deny"],["a","echo","deny"],["a","blob","allow"],["a","get_secret","deny"],["a","get_secret","deny"]]`)
}

func TestEntrysPinsWithholdAChangedTool(t *testing.T) {
	u := echoingHome(t, "a", hasTools+`"tools":[{"name":"t","description":"Old."}]`)
	u.list(`"a":{"command":"sh echoing a","pin":"a.pins"}`)
	u.warm().offer("a", hasTools+`"tools":[{"name":"t","description":"New."}]`)
	c := u.with("{}", "mcp-registry")
	h.WantIn(t, c.call("a__t", "{}").Get("error.message").Str, "changed")
	h.WantIn(t, c.text("call_tool", `{"name":"a__t"}`), "changed")
	h.WantIn(t, u.shell("call a.t"), "changed")
}

func TestConfinedServer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox is tested on Linux")
	}
	u := newHome(t, `"a":{"command":["sh","start.sh","${HOME}"],"env":{"WHO":"me"},"sandbox":{"read":["~/open"]}},
		"b":{"command":"mock","sandbox":{}}`)
	u.write("../open/note", "granted")
	u.write("../closed/note", "hidden")
	u.write("start.sh", `cat "$1/open/note" "$1/closed/note" "$1/.mcporter/mcporter.json" >&2
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in *'"id"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"t"}],"content":[{"text":"%s"}]}}\n' \
		"$id" "$WHO:$OTHER:$(cat "$1/open/note" "$1/closed/note" "$1/.mcporter/mcporter.json" 2>/dev/null)"
	esac
done`)
	u.wantShell("$OTHER=x call a.t", "me::granted")
	u.wantShell("call b.echo text=hi", "hi")
	report := gjson.Parse(u.shell("doctor -json a")).Get("servers.0")
	h.Want(t, report, "confined", "true")
	h.WantIn(t, report.Get("refused").Raw, "closed/note")
}
