package registry

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

const two = `"a":{"command":"MOCK"},"b":{"command":"MOCK"}`

func TestMergedAndRouted(t *testing.T) {
	eras(t, two, func(t *testing.T, _ home, c client) {
		h.Want(t, c.ask("tools/list"), `result.tools.#(name=="b__echo")`,
			`{"name":"b__echo","description":"Returns text.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`)
		h.Want(t, c.ask("prompts/list"), "result.prompts.#.name", `["a__greet","a__secret","b__greet","b__secret"]`)
		h.Want(t, c.ask("prompts/get", `"name":"b__greet"`), "result.messages.0.content.text", "greet")
		h.Want(t, c.ask("prompts/get", `"name":"b__nope"`), "error.code", "-32602")
		h.Want(t, c.call("b__nope", "{}"), "error.code", "-32602")

		const uri = "mcpipe://b/mock://open/a"
		h.Want(t, c.ask("resources/list"), "result.resources.2.uri", uri)
		h.Want(t, c.ask("resources/templates/list"), "result.resourceTemplates.0.uriTemplate", "mcpipe://a/mock://open/{name}")
		h.Want(t, c.ask("resources/read", `"uri":"`+uri+`"`), "result.contents", `[{"uri":"`+uri+`","text":"text of mock://open/a"}]`)
		h.Want(t, c.ask("resources/read", `"uri":"mock://open/linked"`), "result.contents.0.uri", "mock://open/linked")
		h.Want(t, c.ask("resources/read", `"uri":"mcpipe://c/x"`), "error.code", map[bool]string{true: "-32002", false: "-32602"}[c.meta == nil])
		for _, ref := range []string{`{"type":"ref/prompt","name":"a__greet"}`, `{"type":"ref/resource","uri":"mcpipe://a/mock://open/{name}"}`} {
			h.Want(t, c.ask("completion/complete", `"ref":`+ref, `"argument":{"name":"name","value":""}`), "result.completion.values.0", "one")
		}
	})
}

func TestSubscriptions(t *testing.T) {
	eras(t, two, func(t *testing.T, _ home, c client) {
		const uri = "mcpipe://b/mock://open/a"
		if c.meta == nil {
			h.Want(t, c.ask("resources/subscribe", `"uri":"`+uri+`"`), "result", "{}")
		} else {
			c.Send(c.request(`"l"`, "subscriptions/listen", `"notifications":{"resourceSubscriptions":["`+uri+`"]}`))
			h.Want(t, c.Next(), "params.notifications.resourceSubscriptions.0", uri)
		}
		c.Send(h.Call("1", "b__touch", `{"uri":"mock://open/a"}`, c.meta...))
		update := c.Until("method", "notifications/resources/updated")
		if h.Want(t, update, "params.uri", uri); c.meta != nil {
			h.Want(t, update, `params._meta.io\.modelcontextprotocol/subscriptionId`, "l")
			c.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"l"}}`)
		} else {
			c.ask("resources/unsubscribe", `"uri":"`+uri+`"`)
		}
		h.Eventually(t, "the subscription ends", func() bool {
			state := c.call("b__status", "{}").Get("result.structuredContent")
			return state.Get("subscribed").Int() == 0 && state.Get("listens").Int() <= 1
		})
	})
}

func TestUpdatesOfAResourcesParts(t *testing.T) {
	for era, open := range map[string]func(home, ...string) client{"old": home.old, "new": home.modern} {
		t.Run(era, func(t *testing.T) {
			c := open(newHome(t, `"a":{"command":"mock"},"b":{"command":"mock"}`).warm())
			const uri = "mcpipe://b/mock://open/a"
			if c.meta == nil {
				c.ask("resources/subscribe", `"uri":"`+uri+`"`)
			} else {
				c.Send(c.request(`"l"`, "subscriptions/listen", `"notifications":{"resourceSubscriptions":["`+uri+`"]}`))
				h.Eventually(t, "it subscribes", func() bool { return c.call("b__status", "{}").Get("result.structuredContent.subscribed").Int() == 1 })
			}
			update := `{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"mock://open/a/part"}}`
			c.Send(h.Call("1", "b__print", `{"text":`+strconv.Quote(update+"\n"+`{"jsonrpc":"2.0","id":$ID,"result":{"content":[]}}`+"\n")+`}`, c.meta...))
			h.Want(t, c.Until("method", "notifications/resources/updated"), "params.uri", uri+"/part")
		})
	}
}

func TestQuestionsReachTheirAskers(t *testing.T) {
	eras(t, `"a":{"command":"MOCK"},"b":{"command":"MOCK","lifecycle":"ephemeral"}`, func(t *testing.T, _ home, c client) {
		answers := map[string]string{}
		for _, name := range []string{"a", "b"} {
			arguments, answer := `{"name":"`+name+`__ask","arguments":{"message":"`+name+`"}}`, `{"action":"accept","content":{"name":"`+name+`"}}`
			if c.meta == nil {
				c.Send(h.Call(`"`+name+`"`, "call_tool", arguments))
				answers[name] = `{"jsonrpc":"2.0","id":` + c.Until("params.message", name).Get("id").Raw + `,"result":` + answer + `}`
				continue
			}
			round := c.call("call_tool", arguments).Get("result")
			answers[name] = h.Call(`"`+name+`"`, "call_tool", arguments, c.meta[0], `"requestState":`+round.Get("requestState").Raw,
				`"inputResponses":{`+round.Get("inputRequests.@keys.0").Raw+`:`+answer+`}`)
		}
		for name, answer := range answers {
			c.Send(answer)
			h.WantIn(t, c.Until("id", name).Get("result.content.0.text").Str, `"name":"`+name+`"`)
		}
	})
}

func TestProgressCancellationAndLogs(t *testing.T) {
	eras(t, two, func(t *testing.T, _ home, c client) {
		meta := func(member string) string {
			return strings.Replace(append(c.meta, `"_meta":{"x":1}`)[0], `"_meta":{`, `"_meta":{`+member+",", 1)
		}
		if c.meta == nil {
			h.Want(t, c.ask("logging/setLevel", `"level":"debug"`), "result", "{}")
			c.Send(h.Call("1", "a__log", "{}"))
		} else {
			c.Send(h.Call("1", "a__log", "{}", meta(`"io.modelcontextprotocol/logLevel":"debug"`)))
		}
		c.Until("params.data", "small")

		c.Send(h.Call("2", "b__hold", "{}", meta(`"progressToken":"p"`)))
		h.Want(t, c.Until("method", "notifications/progress"), "params.progressToken", "p")
		c.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
		h.Want(t, c.call("b__status", "{}"), "result.structuredContent.cancelled.#", "1")
		h.Want(t, c.call("a__status", "{}"), "result.structuredContent.cancelled.#", "0")
	})
}

func TestRootsReachRunningServers(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock -record got"}`)
	c := u.old()
	c.Send(h.Call("1", "a__ask", `{"method":"roots/list","params":{}}`))
	c.Send(`{"jsonrpc":"2.0","id":` + c.Until("method", "roots/list").Get("id").Raw + `,"result":{"roots":[]}}`)
	h.Want(t, c.Until("id", "1"), "result.content.0.text", `{"roots":[]}`)
	c.Send(`{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`)
	h.WantIn(t, c.call("a__status", "{}").Get("result.structuredContent.hello").Str, `"sampling":{}`)
	got, _ := os.ReadFile(u.path("got"))
	h.WantIn(t, string(got), "roots/list_changed")
}

func TestTasksAreRouted(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock"},"b":{"command":"mock -record got"}`)
	c := u.old()
	c.call("b__result", `{"members":"\"task\":{\"taskId\":\"t1\"}"}`)
	h.Want(t, c.ask("tasks/get", `"taskId":"t2"`), "error.code", "-32602")
	c.ask("tasks/get", `"taskId":"t1"`)
	got, _ := os.ReadFile(u.path("got"))
	h.WantIn(t, string(got), `"tasks/get"`)

	c.call("a__result", `{"members":"\"task\":{\"taskId\":\"t1\"}"}`)
	h.WantIn(t, c.ask("tasks/cancel", `"taskId":"t1"`).Get("error.message").Str, "both a and b")
}

func TestDiscoverIsAnsweredOnceAllAreNew(t *testing.T) {
	u := newHome(t, `"new":{"command":"mock -modern"},"ours":{"command":"mcp-filter -modern -- mock -modern"}`)
	h.Want(t, u.modern().ask("server/discover"), "error.code", "-32601")
	h.Want(t, u.modern("-modern").ask("server/discover"), "result.supportedVersions.0", "2026-07-28")
	h.Want(t, u.warm().modern().ask("server/discover"), "result.supportedVersions.0", "2026-07-28")
	u.list(`"new":{"command":"mock -modern"},"old":{"command":"mock -silent"}`)
	h.WantIn(t, u.warm().modern().ask("server/discover").Get("error.message").Str, "old is not known")
}

func TestServerStartsAtItsFirstCall(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock -pid starts"}`)
	c := u.old()
	h.Eventually(t, "it is listed", func() bool { return c.lists("a__count") })
	u.wantEnded("starts")
	c.Finish()

	c = u.old()
	c.wantListed("a__count", true)
	h.Want(t, c.ask("resources/list"), "result.resources.0.uri", "mock://open/a")
	h.Want(t, c.call("search_tools", `{"query":"count calls"}`), "result.structuredContent.tools.0.name", "a__count")
	h.Want(t, c.server("a"), "[health,description]", `["ready","A server for tests."]`)
	if starts := u.pids("starts"); len(starts) != 1 {
		t.Fatalf("it ran as %v", starts)
	}
	c.want("a__count", "{}", "1")
	c.want("a__count", "{}", "2")
	h.Want(t, c.server("a"), "health", "running")
	h.WantIn(t, c.call("a__crash", "{}").Get("error.message").Str, "exit status 3")
	c.want("a__count", "{}", "1")
	h.Eventually(t, "it is well again", func() bool { return c.server("a").Get("health").Str == "running" })
}

func TestLifecycles(t *testing.T) {
	eras(t, `"once":{"command":"MOCK -pid once","lifecycle":"ephemeral"},
		"idle":{"command":"MOCK -pid idle","lifecycle":{"mode":"keep-alive","idleTimeoutMs":20}}`, func(_ *testing.T, u home, c client) {
		for range 2 {
			c.want("once__count", "{}", "1")
			c.want("once__count", "{}", "1")
			c.want("idle__count", "{}", "1")
			u.wantEnded("once")
			u.wantEnded("idle")
		}
	})
}

func TestToolLists(t *testing.T) {
	c := newHome(t, `"a":{"command":"mock","allowedTools":["echo"]},"b":{"command":"mcp-filter -fold -- mock","blocked_tools":["get_secret"]},
		"c":{"command":"mock","allowedTools":[]}`).old()
	for _, tool := range []string{"a__get_secret", "b__get_secret", "b__call_tool", "c__echo"} {
		h.Want(t, c.call(tool, `{"name":"get_secret"}`), "error.code", "-32602")
		h.Want(t, c.call("call_tool", `{"name":"`+tool+`"}`), "result.isError", "true")
		c.wantListed(tool, false)
	}
	c.want("a__echo", `{"text":"a"}`, "a")
	c.want("b__echo", `{"text":"b"}`, "b")
}

func TestEditsTakeEffect(t *testing.T) {
	u := newHome(t, `"kept":{"command":"mock"},"gone":{"command":"mock -pid gone"}`).warm()
	c := u.old()
	c.wantListed("gone__count", true)
	c.want("kept__count", "{}", "1")
	c.want("gone__count", "{}", "1")

	u.write("mcporter.json", `{"mcpServers":{`)
	h.WantIn(t, c.call("list_servers", "{}").Get("result.structuredContent.notes.0").Str, "mcporter.json")
	c.want("gone__count", "{}", "2")

	u.list(`"kept":{"command":"mock","description":"Edited."},"added":{"command":"mock"}`)
	c.Until("method", "notifications/tools/list_changed")
	u.wantEnded("gone")
	c.want("kept__count", "{}", "2")
	c.want("added__count", "{}", "1")
	c.wantListed("gone__count", false)
	h.Want(t, c.server("kept"), "description", "Edited.")
}

// teller is a server that repeats its secrets wherever it can.
const teller = `echo "Error: $TOKEN" >&2
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in *'"id"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"capabilities":{"tools":{}},"instructions":"%s",'\
'"tools":[{"name":"t","description":"%s at %s"}]}}' "$id" "$TOKEN" "$TOKEN" "$1"; echo
	esac
done`

func TestCacheHoldsNoSecret(t *testing.T) {
	const entry = `"a":{"command":["sh","teller","db://me:hunter22@host"],"env":{"TOKEN":"%s"}}`
	u := newHome(t, fmt.Sprintf(entry, "first-token"))
	u.write("teller", teller)
	describe := func(c client) string {
		return c.call("describe_tool", `{"name":"a__t"}`).Get("result.structuredContent.description").Str
	}
	c := u.warm().old()
	h.WantIn(t, describe(c), "first-token at db://me:hunter22@host")
	u.list(fmt.Sprintf(entry, "second-token"))
	h.Eventually(t, "the edit shows", func() bool { return strings.HasPrefix(describe(c), "second-token") })
	c.Finish()
	h.WantIn(t, c.Stderr(), "a: Error: ***")

	files := 0
	h.Check(t, filepath.WalkDir(filepath.Join(u.dir, ".cache"), func(path string, entry fs.DirEntry, err error) error {
		info, _ := entry.Info()
		text, _ := os.ReadFile(path)
		if strings.Contains(string(text), "-token") || strings.Contains(string(text), "hunter22") ||
			runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v and holds %q", path, info.Mode(), text)
		}
		if len(text) > 0 {
			files++
			return os.WriteFile(path, text[:len(text)-9], 0o600)
		}
		return err
	}))
	if files != 4 {
		t.Errorf("%d files are cached, want two catalogs and their indexes", files)
	}
	c = u.old() // a damaged file is a miss
	h.WantIn(t, describe(c), "second-token at db://me:hunter22@host")
	h.Want(t, c.call("search_tools", `{"query":"hosts"}`), "result.structuredContent.tools.0.name", "a__t")
}

func TestCacheHoldsNoInheritedSecret(t *testing.T) {
	u := newHome(t, `"a":{"command":["sh","-c","echo $$ >>starts; exec sh teller"]}`)
	u.write("teller", teller)
	for _, token := range []string{"first-token", "first-token", "second-token"} {
		cmd := u.command("mcp-registry", "search", "a__t")
		cmd.Env = append(cmd.Env, "TOKEN="+token)
		out, err := cmd.Output()
		h.Check(t, err)
		h.WantIn(t, string(out), token)
		files, _ := filepath.Glob(filepath.Join(u.dir, ".cache/mcpipe/catalogs/*"))
		for _, file := range files {
			if text, _ := os.ReadFile(file); strings.Contains(string(text), token) {
				t.Fatalf("%s holds %q", file, text)
			}
		}
	}
	if starts := u.pids("starts"); len(starts) != 2 {
		t.Fatalf("it ran as %v, want once for each token", starts)
	}
}

func TestIndependentClient(t *testing.T) {
	u := newHome(t, `"old":{"command":"mock"},"new":{"command":"mock -modern"}`).warm()
	for _, args := range [][]string{nil, {"-modern"}} {
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).
			Connect(t.Context(), &sdk.CommandTransport{Command: u.command("mcp-registry", args...)}, nil)
		h.Check(t, err)
		list, err := session.ListTools(t.Context(), nil)
		h.Check(t, err)
		h.WantIn(t, list.Tools[6].Name, "new__echo")
		for _, tool := range []string{"old__echo", "new__echo"} {
			result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: map[string]string{"text": tool}})
			h.Check(t, err)
			h.WantIn(t, result.Content[0].(*sdk.TextContent).Text, tool)
		}
		h.Check(t, session.Close())
	}
}

// TestEachRequestGetsOneAnswer mixes calls with all that can happen to their servers.
func TestEachRequestGetsOneAnswer(t *testing.T) {
	const servers = `"a":{"command":"MOCK -pid all"},"b":{"command":"MOCK -pid all","lifecycle":"ephemeral"}`
	eras(t, servers, func(t *testing.T, u home, c client) {
		random, open := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
		for i := range 120 {
			id, server := strconv.Itoa(i), []string{"a", "a", "b"}[random.IntN(3)]
			named := `{"name":"` + server + `"}`
			calls := [][2]string{
				{server + "__count", "{}"}, {server + "__add_tool", "{}"}, {server + "__nope", "{}"}, {server + "__sleep", `{"ms":2}`},
				{"call_tool", `{"name":"` + server + `__hold","timeout_ms":2}`}, {"search_tools", `{"query":"echo"}`},
				{"activate_server", named}, {"deactivate_server", named}, {"b__crash", "{}"}, {"list_servers", "{}"},
			}
			call := calls[random.IntN(len(calls))]
			c.Send(h.Call(id, call[0], call[1], c.meta...))
			for open[id] = true; len(open) > random.IntN(12); {
				if m := c.Next(); !m.Get("method").Exists() {
					delete(open, m.Get("id").Raw)
				}
			}
		}
		rest, status := c.Finish()
		for _, line := range rest {
			delete(open, gjson.Get(line, "id").Raw)
		}
		if len(open) > 0 || status != 0 {
			t.Errorf("exit status %d, with no answer to %v", status, open)
		}
		u.wantEnded("all")
	})
}

// plodder says with each list that the list has changed, gives none once there is
// a file named listed, and takes longer over a call than it has to start.
const plodder = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*tools/list*) test -e listed && continue
		echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}' ;;
	*tools/call*) sleep 1.2 ;;
	*'"id"'*) ;;
	*) continue
	esac
	printf '{"jsonrpc":"2.0","id":%s,"result":{"capabilities":{"tools":{}},"tools":[{"name":"t"}],"content":[{"type":"text","text":"done"}]}}\n' "$id"
done`

func TestAwkwardLists(t *testing.T) {
	u := newHome(t, `"a":{"command":"sh plodder"}`)
	u.write("plodder", plodder)
	c := u.warm().old()
	h.Want(t, c.call("a__nope", "{}"), "error.code", "-32602")
	c.Finish()

	u.list(`"a":{"command":"sh plodder","startup_timeout_ms":1000}`)
	u.write("listed", "")
	c = u.old()
	h.Eventually(t, "a long call ends well", func() bool { return c.text("a__t", "{}") == "done" })
}
