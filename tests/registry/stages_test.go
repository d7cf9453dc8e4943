package registry

import (
	"os"
	"regexp"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestEntryHasTheFiltersStages(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock","ask":["count"],"check":"grep -qv forbidden","maxOutput":"100",
		"blockedTools":["get_secret"]}`)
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
