package http_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	h.Check(t, err)
	return string(text)
}

func TestMetricsAndLog(t *testing.T) {
	t.Parallel()
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	log := file(t, "")
	s := serve(t, "-token-file", file(t, "ada ada-secret"), "-log", log, "--", "mock")
	s.do("GET", "/metrics", "").status(401)
	ada := s.bearing("ada-secret")
	c := ada.session()
	c.with("Traceparent", trace).call("echo", `{"text":"private"}`)
	c.call("result", `{"members":"\"content\":[],\"isError\":true"}`)
	for i := range 5 {
		c.call(fmt.Sprint("invented", i), "{}")
	}
	c.post(h.Call("1", "crash", "{}")).answer()
	ada.stateless(h.Call("1", "count", "{}", meta(`"traceparent":"a\"\nb"`))).answer()
	stream, post := ada.legacy()
	post(h.Call("1", "echo", "{}"))
	stream.next()

	var page string
	h.Eventually(t, "the restart was counted", func() bool {
		page, _ = ada.do("GET", "/metrics", "").status(200).event()
		return strings.Contains(page, "\nmcp_http_restarts_total 1\n")
	})
	for _, sample := range []string{
		`calls_total{method="tools/call",tool="echo",outcome="ok"} 2`,
		`calls_total{method="tools/call",tool="count",outcome="ok"} 1`,
		`calls_total{method="tools/call",tool="result",outcome="tool_error"} 1`,
		`calls_total{method="tools/call",tool="other",outcome="error"} 6`,
		`call_duration_seconds_bucket{method="tools/call",le="+Inf"} 10`,
		`refusals_total{status="401"} 1`, "sessions 2", "slots 3",
	} {
		h.WantIn(t, page, "\nmcp_http_"+sample+"\n")
	}

	s.Terminate()
	s.Wait()
	text := read(t, log)
	lines := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(text), "\n", ",") + "]")
	same(t, "whether the log is JSON", gjson.Valid(lines.Raw), true)
	h.Want(t, lines, `0.[path,status,outcome,caller]`, `["/metrics",401,"refused"]`)
	h.Want(t, lines, `#(tool="echo")#.[caller,status,outcome,traceparent]`, `[["ada",200,"ok","`+trace+`"],["ada",202,"ok"]]`)
	h.Want(t, lines, `#(tool="count").traceparent`, "a\"\nb")
	h.Want(t, lines, `#(method="notifications/initialized").status`, "202")
	same(t, "whether the log has a secret", strings.Contains(text, "secret") || strings.Contains(text, "private"), false)
}

func TestReadiness(t *testing.T) {
	t.Parallel()
	script := file(t, "exit 7")
	s := serve(t, "--", "sh", script)
	h.WantIn(t, s.do("GET", "/readyz", "").status(503).answer().Get("error").Str, "exit status 7")
	s.do("GET", "/healthz", "").status(200)
	isReady := func() bool { return s.do("GET", "/readyz", "").answer().Get("status").Str == "ok" }

	rewrite(t, script, "exec mock")
	h.Eventually(t, "it was ready with no call to prove it", isReady)
	c := s.session()
	c.post(h.Call("1", "crash", "{}")).answer()
	same(t, "whether it is ready after one crash", isReady(), true)

	c.call("echo", "{}")
	rewrite(t, script, "exit 7")
	c.post(h.Call("1", "crash", "{}")).answer()
	h.Eventually(t, "it was not ready", func() bool { return !isReady() })
}
