package registry

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// echoing answers each request with the members that its file holds now, and with
// the request itself as "got". It never tells of a change.
const echoing = `echo $$ >>"$1.starts"
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in *'"method"'*) case $line in *'"id"'*)
		printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25",%s,"got":%s}}\n' "$id" "$(cat "$1")" "$line"
	esac; esac
done`

// echoingHome has an echoing server for each name, which is followed by its members.
func echoingHome(t *testing.T, pairs ...string) home {
	u := newHome(t, "")
	u.write("echoing", echoing)
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		u.offer(pairs[i], pairs[i+1])
		entries = append(entries, `"`+pairs[i]+`":{"command":"sh echoing `+pairs[i]+`"}`)
	}
	u.list(strings.Join(entries, ","))
	return u
}

func (u home) offer(server, members string) { u.write(server, strings.ReplaceAll(members, "\n", "")) }

// with starts a chain for a client of the old era that has these capabilities.
func (u home) with(capabilities, chain string) client {
	words := strings.Fields(chain)
	c := client{Session: h.Start(u.t, u.command(words[0], words[1:]...)), t: u.t}
	c.Handshake("2025-11-25", capabilities)
	return c
}

func TestListsAreReadAgain(t *testing.T) {
	const offers = `"capabilities":{"tools":{},"resources":{}},`
	u := echoingHome(t, "a", offers+`"tools":[{"name":"one"}]`).warm()
	c := u.with("{}", "mcp-registry")
	c.call("a__one", "{}")
	u.offer("a", offers+`"tools":[{"name":"two"}],"resources":[{"uri":"new://x"}]`)
	h.Want(t, c.call("a__two", "{}"), "result.got.params.name", "two")
	h.Eventually(t, "the resource is listed", func() bool { return c.ask("resources/list").Get("result.resources.0.uri").Str == "new://x" })
	u.offer("a", offers+`"tools":[{"name":"three"}]`)
	h.Want(t, c.call("call_tool", `{"name":"a__three"}`), "result.got.params.name", "three")
}

func TestRulesJudgeWhatTheServerListsNow(t *testing.T) {
	tools := func(readOnly, about string) string {
		return hasTools + `"tools":[{"name":"sync","annotations":{"readOnlyHint":` + readOnly + `}},
			{"name":"look","description":"` + about + `","annotations":{"readOnlyHint":true}}]`
	}
	u := echoingHome(t, "a", "")
	for tool, want := range map[string]string{"a__sync": "is denied", "a__look": `"got"`} {
		for _, meta := range [][]string{nil, {h.Meta}} {
			u.offer("a", tools("true", "old"))
			u.warm().offer("a", tools("false", "new"))
			c := client{h.Start(t, u.command("mcp-filter", "-read-only", "--", "mcp-registry")), t, meta}
			c.wantListed(tool, true)
			h.WantIn(t, c.call(tool, "{}").Raw, want)
			c.Finish()
		}
	}
}

func TestEachKindOfClientHasItsOwnCatalog(t *testing.T) {
	u := echoingHome(t, "a", hasTools+`"tools":[{"name":"plain"}]`).warm()
	u.offer("a", hasTools+`"tools":[{"name":"asks"}]`)
	c := u.with(`{"elicitation":{}}`, "mcp-registry")
	h.Eventually(t, "it is listed for this client", func() bool { return c.lists("a__asks") })
	c.Finish()
	u.with("{}", "mcp-registry").wantListed("a__plain", true)
	u.with(`{"elicitation":{}}`, "mcp-registry").wantListed("a__asks", true)
	if starts := u.pids("a.starts"); len(starts) != 2 {
		t.Fatalf("it ran as %v", starts)
	}
}

func TestColdServerIsListedOnce(t *testing.T) {
	u := newHome(t, `"a":{"command":"sh gated mock -pid starts"}`)
	u.write("gated", gated)
	clients := []client{u.old(), u.old(), u.old()}
	for _, c := range clients {
		c.Send(c.request("1", "tools/list"))
		c.ask("ping")
	}
	u.write("go", "")
	for _, c := range clients {
		h.Eventually(t, "it is listed", func() bool { return c.lists("a__echo") })
	}
	if starts := u.pids("starts"); len(starts) != 1 {
		t.Fatalf("it ran as %v", starts)
	}
}

func TestServerThatWasDownIsTriedAgain(t *testing.T) {
	u := newHome(t, `"a":{"command":["sh","-c","test -e up && exec mock"]}`)
	c := u.old()
	h.Eventually(t, "it fails", func() bool { return !c.lists("a__echo") && c.server("a").Get("health").Str == "failed" })
	u.write("up", "")
	c.Until("method", "notifications/tools/list_changed")
	c.wantListed("a__echo", true)
	h.Want(t, c.server("a"), "health", "ready")
}

func TestBadDefinitionsAreRepaired(t *testing.T) {
	const good = `"inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"x":{"$ref":"#/$defs/x"}},"$defs":{"x":{}}}`
	u := echoingHome(t, "a", hasTools+`"tools":[{"name":"good",`+good+`},{"name":"none","description":null},
		{"name":"odd","inputSchema":{"properties":{"x":true},"required":true},"annotations":{"readOnlyHint":"yes"}},
		{"name":"ref","inputSchema":[],"outputSchema":{"type":"object","properties":{"x":{"$ref":"#/$defs/x"}}}}]`)
	h.WantIn(t, u.shell("doctor"), `"none, odd, ref"`)
	h.Want(t, u.with("{}", "mcp-registry").ask("tools/list"), `result.tools.#(name%"a__*")#`,
		`[{"name":"a__good",`+good+`},{"name":"a__none","inputSchema":{"type":"object"}},`+
			`{"name":"a__odd","inputSchema":{"properties":{"x":{}},"type":"object"},"annotations":{}},`+
			`{"name":"a__ref","inputSchema":{"type":"object"}}]`)
}

func TestApps(t *testing.T) {
	app := func(more string) string {
		return `"capabilities":{"tools":{},"resources":{}},"contents":[{"uri":"ui://app/view"}],"tools":[{"name":"other"},
			{"name":"show","_meta":{"ui":{"resourceUri":"ui://app/view"},"ui/resourceUri":"ui://app/view"}},
			{"name":"poll","description":"Zebra.","_meta":{"ui":{"visibility":["app"]}}}` + more + `]`
	}
	u := echoingHome(t, "a", app(`,{"name":"wipe"},{"name":"think","_meta":{"ui":{"visibility":["model"]}}}`), "b", app(""))
	const host = `{"extensions":{"io.modelcontextprotocol/ui":{}}}`
	for chain, wipe := range map[string]string{
		"mcp-registry -fold all": "wipe", "mcp-filter -deny a__wipe -- mcp-registry -fold all": "",
	} {
		c := u.with(host, chain)
		h.Want(t, c.call("wipe", "{}"), "error.code", "-32602") // no view can be open yet
		var list gjson.Result
		h.Eventually(t, "the views' tools are listed", func() bool {
			list = c.ask("tools/list").Get(`result.tools.#(name%"*__*")#`)
			return list.Get("#.name").Raw == `["a__show","a__poll","b__show","b__poll"]`
		})
		const view = "ui://mcpipe/b/app/view"
		h.Want(t, list, "2._meta", `{"ui":{"resourceUri":"`+view+`"},"ui/resourceUri":"`+view+`"}`)
		h.WantIn(t, c.call("poll", "{}").Get("error.message").Str, "a__poll or b__poll")
		h.Want(t, c.ask("resources/read", `"uri":"`+view+`"`), "result.[got.params.uri,contents.0.uri]", `["ui://app/view","`+view+`"]`)
		h.Want(t, c.call("poll", "{}"), "result.got.params.name", "poll")
		h.Want(t, c.server("b"), "health", "running")
		h.Want(t, c.call("wipe", "{}"), "result.got.params.name", wipe)
		h.Want(t, c.call("think", "{}"), "error.code", "-32602")

		for tool, arguments := range map[string]string{
			"search_tools": `{"query":"zebra"}`, "call_tool": `{"name":"a__poll"}`,
			"describe_tool": `{"name":"a__poll"}`, "activate_server": `{"name":"b"}`,
		} {
			if reply := c.text(tool, arguments); strings.Count(reply, "poll") > strings.Count(arguments, "poll") || reply == "" {
				t.Errorf("%s tells the model %q", tool, reply)
			}
		}
	}
	c := u.warm().with("{}", "mcp-registry")
	c.wantListed("a__show", true)
	c.wantListed("a__poll", false)
}

func TestTasksOutlastTheRegistry(t *testing.T) {
	const offers = `"capabilities":{"tools":{},"tasks":{"list":{}}},"tools":[{"name":"t"}],`
	u := echoingHome(t, "a", offers+`"tasks":[{"taskId":"a1"}]`, "b", offers+`"task":{"taskId":"b1"},"tasks":[{"taskId":"b1"}]`)
	c := client{Session: h.Start(t, u.command("mcp-registry")), t: t}
	h.Want(t, c.Handshake("2025-11-25", "{}"), "result.capabilities.tasks.list", "{}")
	c.call("b__t", "{}")
	c.Finish()

	c = u.warm().with("{}", "mcp-registry")
	h.Want(t, c.ask("tasks/get", `"taskId":"b1"`), "result.task.taskId", "b1")
	h.Want(t, c.ask("tasks/list"), "result.tasks.#.taskId", `["a1","b1"]`)
	h.Want(t, c.ask("tasks/get", `"taskId":"a1"`), "result.tasks.0.taskId", "a1")
}

func TestListenNamesTasks(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock -modern -record got"}`)
	c := u.modern()
	c.call("a__result", `{"members":"\"taskId\":\"t1\""}`)
	c.Send(c.request(`"l"`, "subscriptions/listen", `"notifications":{"taskIds":["t1","nobody's"]}`))
	h.Want(t, c.Next(), "params.notifications.taskIds", `["t1"]`)
	var ours string
	h.Eventually(t, "the member is asked", func() bool {
		got, _ := os.ReadFile(u.path("got"))
		ours = gjson.GetBytes(got, `..#(params.notifications.taskIds.0=="t1").id`).Raw
		return ours != ""
	})
	news := `{"jsonrpc":"2.0","method":"notifications/tasks","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":` + ours + `}}}`
	c.Send(h.Call("1", "a__print", `{"text":`+strconv.Quote(news+"\n")+`}`, c.meta...))
	h.Want(t, c.Until("method", "notifications/tasks"), `params._meta.io\.modelcontextprotocol/subscriptionId`, "l")
}

func TestWeakMatchGivesAnOverview(t *testing.T) {
	c := newHome(t, `"a":{"command":"mock","description":"For rehearsals."}`).warm().with("{}", "mcp-filter -deny a__mirror -- mcp-registry")
	h.WantIn(t, c.call("search_tools", `{"query":"book a flight"}`).Get("result.structuredContent.overview").Str,
		"a (16): For rehearsals.; echo blob ")
	h.Want(t, c.call("search_tools", `{"query":"echo text"}`), "result.structuredContent.overview", "")
}

func TestClientIsNotOfferedItsOwnServers(t *testing.T) {
	u := newHome(t, `"ours":{"command":"mock"}`)
	u.write("../.claude.json", `{"mcpServers":{"its":{"command":"mock","args":["-tools","1"]}}}`)
	u.warm()
	for name, offered := range map[string]bool{"claude-code": false, "another": true} {
		c := client{Session: h.Start(t, u.command("mcp-registry")), t: t}
		c.ask("initialize", `"capabilities":{},"clientInfo":{"name":"`+name+`"}`)
		c.wantListed("its__echo", offered)
		c.wantListed("ours__echo", true)
	}
}
