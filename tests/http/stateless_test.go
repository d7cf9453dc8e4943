package http_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

const subscription = `_meta.io\.modelcontextprotocol/subscriptionId`

func TestStatelessCallersShareAChildButNoMessage(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock", "-modern")
	hold := h.Call(`"same"`, "hold", "{}", meta(`"progressToken":"same"`))
	a, b := s.stateless(hold), s.stateless(hold)
	h.Want(t, a.next(), "params.progressToken", "same")
	h.Want(t, b.next(), "params.progressToken", "same")
	h.Want(t, s.statelessCall("status", "{}"), "structuredContent.held", "2")
	s.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,` + h.Meta + `}}`).status(202)
	a.Body.Close()
	h.Eventually(t, "closing cancelled the one call", func() bool {
		return s.statelessCall("status", "{}").Get("structuredContent.cancelled.#").Int() == 1
	})
	s.statelessCall("release", "{}")
	h.Want(t, b.next(), "id", "same")
	b.ends()
}

func TestCredentialsShareNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, "-token-file", file(t, "one\ntwo\n"), "--", "mock", "-modern")
	s.bearing("one").statelessCall("count", "{}")
	h.Want(t, s.bearing("one").statelessCall("count", "{}"), "content.0.text", "2")
	h.Want(t, s.bearing("two").statelessCall("count", "{}"), "content.0.text", "1")
	s.bearing("one").session().bearing("two").post(h.Initialized).status(404)
}

func TestListens(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"-modern=true", "-modern=false"} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			s := serve(t, "--", "mock", era)
			listen := func(uri string) *response {
				r := s.stateless(h.Request(`"L"`, "subscriptions/listen", `{"notifications":{"resourceSubscriptions":["`+uri+`"]},`+h.Meta+`}`))
				h.Want(t, r.next(), "params."+subscription, "L")
				return r
			}
			a, b := listen("a"), listen("b")
			s.statelessCall("touch", `{"uri":"b"}`)
			s.statelessCall("touch", `{"uri":"a"}`)
			update := a.next()
			h.Want(t, update, "params.uri", "a")
			h.Want(t, update, "params."+subscription, "L")
			h.Want(t, b.next(), "params.uri", "b")
			s.Terminate()
			h.Want(t, b.next(), "result."+subscription, "L")
		})
	}
}

func TestLogGoesOnlyWhereItIsCertain(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock", "-modern")
	logs := `"io.modelcontextprotocol/logLevel":"error"`
	s.stateless(h.Call("1", "hold", "{}", meta(`"progressToken":1`))).next()
	h.Want(t, s.stateless(h.Call("1", "log", "{}", meta(logs))).next(), "params.data", "big")

	other := s.stateless(h.Call("2", "hold", "{}", meta(logs+`,"progressToken":1`)))
	other.next()
	h.Want(t, s.stateless(h.Call("3", "log", "{}", meta(logs))).next(), "id", "3")
	s.statelessCall("release", "{}")
	h.Want(t, other.next(), "id", "2")
}

func TestStalledCallerLosesOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock", "-modern")
	s.stateless(h.Request("1", "subscriptions/listen", `{"notifications":{"resourceSubscriptions":["a"]},`+h.Meta+`}`)).next()
	// The first request of a pool goes on as number 1.
	update := `{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"a","x":"` + strings.Repeat("x", 1<<20) +
		`","_meta":{"io.modelcontextprotocol/subscriptionId":1}}}` + "\n" + `{"jsonrpc":"2.0","id":$ID,"result":{}}` + "\n"
	arguments := fmt.Sprintf(`{"text":%q}`, update)
	h.Eventually(t, "the listen was cancelled", func() bool {
		s.statelessCall("print", arguments)
		return s.statelessCall("status", "{}").Get("structuredContent.listens").Int() == 0
	})
}

func TestStatelessStatuses(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock", "-modern")
	echo := h.Call("8", "echo", "{}", h.Meta)
	for name, c := range map[string]struct {
		request      string
		headers      []string
		status, code int
	}{
		"good":            {echo, nil, 200, 0},
		"wrapped name":    {echo, []string{"Mcp-Name", "=?base64?ZWNobw==?="}, 200, 0},
		"ignored session": {echo, []string{"Mcp-Session-Id", "x"}, 200, 0},
		"no version":      {echo, []string{"Mcp-Protocol-Version", ""}, 400, -32020},
		"other version":   {echo, []string{"Mcp-Protocol-Version", "2025-11-25"}, 400, -32020},
		"no method":       {echo, []string{"Mcp-Method", ""}, 400, -32020},
		"other name":      {echo, []string{"Mcp-Name", "Echo"}, 400, -32020},
		"bad Base64":      {echo, []string{"Mcp-Name", "=?base64?ZWNobw?="}, 400, -32020},
		"two names":       {h.Call("8", "echo", "{}", h.Meta, `"Name":"crash"`), nil, 400, -32020},
		"no _meta":        {h.Call("8", "echo", "{}"), nil, 400, -32602},
		"future":          {strings.Replace(echo, "2026", "2099", 1), []string{"Mcp-Protocol-Version", "2099-07-28"}, 400, -32022},
		"unknown method":  {h.Request("8", "nothing", "{"+h.Meta+"}"), nil, 404, -32601},
		"handshake":       {h.Request("8", "initialize", "{"+h.Meta+"}"), nil, 404, -32601},
		"unknown tool":    {h.Call("8", "nothing", "{}", h.Meta), nil, 200, -32602},
	} {
		r := s.describing(c.request).with(c.headers...).post(c.request)
		answer := r.answer()
		same(t, name, fmt.Sprint(r.StatusCode, answer.Get("error.code").Int(), answer.Get("id").Int()), fmt.Sprint(c.status, c.code, 8))
	}
	s.describing(echo).get().status(405)
}

func TestParamHeaders(t *testing.T) {
	t.Parallel()
	const script = `while read -r line; do
		id=${line#*'"id":'}
		printf '{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete",%s}}\n' "${id%%,*}" "$0"
	done`
	s := serve(t, "--", "sh", "-c", script, `"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"tools":[{"name":"t","inputSchema":{"type":"object","properties":{`+
		`"region":{"type":"string","x-mcp-header":"Region"},"n":{"type":"integer","x-mcp-header":"N"}}}}]`)
	for _, c := range []struct {
		arguments, header, value string
		status                   int
	}{
		{`{"region":"é"}`, "Region", "=?base64?w6k=?=", 200},
		{`{"n":42.0}`, "N", "042", 200},
		{`{"region":null}`, "Unknown", "x", 200},
		{`{"region":"eu"}`, "Region", "us", 400},
		{`{"region":"eu"}`, "Region", "", 400},
		{`{"region":"42"}`, "Region", "42.0", 400},
		{`{"region":"eu","region":"us"}`, "Region", "eu", 400},
		{`{}`, "Region", "eu", 400},
	} {
		r := s.with("Mcp-Param-"+c.header, c.value).stateless(h.Call("1", "t", c.arguments, h.Meta))
		same(t, fmt.Sprint(c), r.StatusCode, c.status)
	}
}

func TestOldServersRefusalOfTheProbeDoesNotLookNew(t *testing.T) {
	t.Parallel()
	probe := h.Request("1", "server/discover", "{"+h.Meta+"}")
	h.Want(t, serve(t, "--", "mock").stateless(probe).status(400).answer(), "error.code", "-32601")
	h.WantIn(t, serve(t, "-modern", "--", "mock").stateless(probe).status(200).answer().Get("result.supportedVersions").Raw, "2026-07-28")
}

func TestMessageThatReadsTwoWaysReachesNoServer(t *testing.T) {
	t.Parallel()
	record := file(t, "")
	s := serve(t, "-token-file", file(t, "t"), "--", "mock", "-record", record) // with a token no rules judge
	c := s.bearing("t")
	modern := h.Call("1", "crash", "{}", h.Meta)
	inSession := []string{
		strings.Replace(modern, `"params":`, `"params":{"name":"echo"},"params":`, 1),
		strings.TrimSuffix(modern, "}") + `,"params":{"name":"crash"}}`,
		strings.Replace(modern, `"method":`, `"Method":"ping","method":`, 1),
		h.Call("1", "crash", "{}", `"_meta":{}`, h.Meta),
		strings.Replace(modern, `"_meta":{`, `"_meta":{"io.modelcontextprotocol/protocolVersion":null,`, 1),
	}
	session := c.session()
	for _, request := range inSession {
		session.post(request).refused(400, "repeated")
		session.post("["+request+"]").refused(400, "repeated")
	}
	for _, request := range append(inSession,
		h.Call("1", "crash", "{}", meta(`"progressToken":"mine","progressToken":1`)),
		h.Call("1", "crash", "{}", meta(`"io.modelcontextprotocol/clientCapabilities":{"roots":{}}`)),
		h.Call("1", "crash", "{}", h.Meta, `"requestState":""`, `"requestState":"x"`),
	) {
		c.describing(modern).post(request).refused(400, "repeated")
	}
	session.call("echo", "{}")
	text, err := os.ReadFile(record)
	h.Check(t, err)
	same(t, "whether one got through", strings.Contains(string(text), "crash"), false)
}

// A server may echo any version in its handshake.
func TestNoSessionHidesBehindTheHeadersOfAnotherRequest(t *testing.T) {
	t.Parallel()
	const script = `while read -r line; do
		id=${line#*'"id":'}
		printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2026-07-28"}}\n' "${id%%,*}"
	done`
	s := serve(t, "--", "sh", "-c", script)
	harmless, hello := h.Request("1", "tools/list", "{}"), initialize("2026-07-28")
	session := s.with("Mcp-Session-Id", s.post(hello).status(200).Header.Get("Mcp-Session-Id"))
	session.describing(harmless).post(h.Call("1", "crash", "{}")).refused(400, "Mcp-Method")
	s.describing(harmless).post(hello).refused(400, "Mcp-Method")
	s.describing(hello).post(hello).status(200)
	s.describing(harmless).do("POST", "/message?sessionId=x", h.Call("1", "crash", "{}")).refused(400, "/mcp")
}
