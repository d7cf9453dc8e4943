package registry

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// exclusive holds a lock for as long as it runs, as a server does with a port or
// a browser's profile, and is slow to let go.
const exclusive = `mkdir lock || exit 9
trap 'rmdir lock' EXIT
trap exit TERM
"$@"
sleep 0.1`

func TestServerNeverMeetsItsPredecessor(t *testing.T) {
	h.UnixOnly(t, "TERM to trap")
	u := newHome(t, `"a":{"command":"sh exclusive mock","lifecycle":"ephemeral"}`)
	u.write("exclusive", exclusive)
	c := u.old()
	h.Eventually(t, "it is listed", func() bool { return c.lists("a__count") })
	c.want("a__count", "{}", "1")
	c.want("a__count", "{}", "1")
	u.list(`"a":{"command":"sh exclusive mock -tools 1"}`)
	h.Eventually(t, "the edit shows", func() bool { return c.lists("a__filler_0") })
	c.want("a__count", "{}", "1")
	if strings.Contains(c.Stderr(), "lock") {
		t.Fatal("two ran at once")
	}
}

func TestSubscriptionsFollowAnEdit(t *testing.T) {
	eras(t, `"a":{"command":"MOCK -pid first"}`, func(t *testing.T, u home, c client) {
		const uri = "mock://open/a"
		if c.meta == nil {
			c.ask("resources/subscribe", `"uri":"`+uri+`"`)
		} else {
			c.Send(c.request(`"l"`, "subscriptions/listen", `"notifications":{"resourceSubscriptions":["`+uri+`"]}`))
			c.Next()
		}
		c.want("a__count", "{}", "1")
		u.list(`"a":{"command":"mock -pid second"}`)
		c.server("a")
		u.wantEnded("first")
		c.Send(h.Call("1", "a__touch", `{"uri":"`+uri+`"}`, c.meta...))
		h.Want(t, c.Until("method", "notifications/resources/updated"), "params.uri", uri)

		u.list(`"a":{"command":"mock -pid second","disabled":true}`)
		c.server("a")
		u.wantEnded("second")
	})
}

func TestIdleServerAwaitsAnAnswer(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock","lifecycle":{"idleTimeoutMs":1}},"clock":{"command":"mock"}`).warm()
	c := u.modern()
	round := c.call("a__ask", "{}").Get("result")
	c.want("clock__sleep", `{"ms":50}`, "slept")
	reply := c.Ask(h.Call("1", "a__ask", "{}", c.meta[0], `"requestState":`+round.Get("requestState").Raw,
		`"inputResponses":{`+round.Get("inputRequests.@keys.0").Raw+`:{"action":"decline"}}`))
	h.Want(t, reply, "result.content.0.text", `{"action":"decline"}`)
}

func TestBrokenListKeepsItsImports(t *testing.T) {
	u := newHome(t, "")
	u.write("../.cursor/mcp.json", `{"mcpServers":{"a":{"command":"mock"}}}`)
	c := u.old()
	c.want("a__count", "{}", "1")
	u.write("mcporter.json", `{"mcpServers":{`)
	h.Want(t, c.server("a"), "health", "running")
	c.want("a__count", "{}", "2")
}

func TestSearchNamesWhatItCouldNotSearch(t *testing.T) {
	u := newHome(t, `"good":{"command":"mock"},"missing":{"command":"no-such-program"}`)
	filtered := client{Session: h.Start(t, u.command("mcp-filter", "-deny", "x", "--", "mcp-registry")), t: t}
	for _, c := range []client{u.old(), filtered} {
		h.Eventually(t, "only the missing one is named", func() bool {
			return c.call("search_tools", `{"query":"echo"}`).Get("result.structuredContent.not_searched").Raw == `["missing"]`
		})
	}
}

func TestFailuresNameTheCauseAndNoSecret(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer remote.Close()
	const fails = `"command":["sh","-c","echo \"Error: refused $1 $2 $MY_TOKEN\" >&2; exit 1","sh",`
	u := newHome(t, `"folder":{"command":"mock","cwd":"nowhere"},"line":{"command":"mock -modern","args":["-silent"]},
		"glob":{"command":"mock","blockedTools":["a["]},"flag":{`+fails+`"--api-key","hunter22"]},
		"dsn":{`+fails+`"db://me:hunter22@dbhost"]},"path":{"url":"`+remote.URL+`/s/hunter22aB3dE5fG7hJ9/mcp"}`)
	cmd := u.command("mcp-registry")
	cmd.Env = append(cmd.Env, "MY_TOKEN=hunter22-inherited")
	c := client{Session: h.Start(t, cmd), t: t}
	for name, want := range map[string]string{
		"folder": `nowhere; correct its "cwd"`, "line": `go in "args"`, "glob": "blockedTools",
		"flag": "refused --api-key *** ***", "dsn": "refused db://me:***@dbhost  ***", "path": "/***/mcp",
	} {
		h.Eventually(t, name+" fails", func() bool { return c.server(name).Get("health").Str == "failed" })
		h.WantIn(t, c.server(name).Get("reason").Str, want)
	}
	if c.Finish(); strings.Contains(c.Stderr(), "hunter22") {
		t.Fatal("a secret is in the log")
	}
}

// gated starts a server once there is a file named go.
const gated = `until test -e go; do sleep 0.01; done; exec "$@"`

func TestCallCancelledDuringTheStartNeverRuns(t *testing.T) {
	u := newHome(t, `"a":{"command":"sh gated mock"}`)
	u.write("gated", gated)
	u.write("go", "")
	c := u.warm().old()
	h.Check(t, os.Remove(u.path("go")))
	c.Send(h.Call("1", "a__count", "{}"), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	h.WantIn(t, c.text("call_tool", `{"name":"a__count","timeout_ms":1}`), "timeout_ms")
	u.write("go", "")
	c.want("a__count", "{}", "1")
}

func TestLimitsCoverTheStart(t *testing.T) {
	u := newHome(t, `"stuck":{"command":["sh","-c","sleep 900"]}`)
	h.WantIn(t, u.old().text("call_tool", `{"name":"stuck__x","timeout_ms":20}`), "timeout_ms (20)")
	for _, tool := range []string{"call_tool", "describe_tool"} {
		h.WantIn(t, u.old("-timeout", "20ms").text(tool, `{"name":"stuck__x"}`), "-timeout")
	}
}

// rooted asks for the roots when it is greeted, and each result says whether it has them.
const rooted = `has=no
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*notifications/initialized*) echo '{"jsonrpc":"2.0","id":"r","method":"roots/list"}' ;;
	*'"result"'*) has=yes ;;
	*'"id"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"capabilities":{"tools":{}},"tools":[{"name":"t"}],"roots":"%s"}}\n' "$id" $has
	esac
done`

func TestFirstCallComesAfterTheRoots(t *testing.T) {
	u := newHome(t, `"a":{"command":"sh rooted"}`)
	u.write("rooted", rooted)
	c := u.warm().old()
	c.Send(h.Call("100", "a__t", "{}"))
	c.Send(`{"jsonrpc":"2.0","id":` + c.Until("method", "roots/list").Get("id").Raw + `,"result":{"roots":[]}}`)
	h.Want(t, c.Until("id", "100"), "result.roots", "yes")
}
