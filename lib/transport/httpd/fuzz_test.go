package httpd

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// Whatever is posted gets JSON or a plain acceptance, and a stateless call
// reaches the server only under the name that its header gives.
func FuzzPost(f *testing.F) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","_meta":{"progressToken":1,` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	f.Add(call, "a", "http://localhost:1")
	f.Add(call, "=?base64?YQ==?=", "")
	f.Add("["+ping+",1,"+ping+"]", "", "")
	f.Add("["+call+"]", "b", "")
	f.Add(hello, "", "null")
	f.Fuzz(func(t *testing.T, body, name, origin string) {
		end := func(client rpc.Conn) (rpc.Conn, error) {
			hangUp := sync.OnceFunc(func() { client.Close(nil) })
			return rpc.Funcs{OnClose: func(error) { hangUp() }, OnSend: func(m *rpc.Message) {
				if m.Kind != rpc.Request {
					return
				}
				said, _ := mcp.DecodeHeader(name)
				if called := gjson.Get(m.Params, "name").Str; m.Method == mcp.CallTool && mcp.Version(m) != "" && called != said {
					t.Errorf("%q was called under the header %q", called, name)
				}
				client.Send(m.Reply("{}"))
			}}, nil
		}
		server := newTestServer(t, end, Options{MaxSessions: 2, Limit: 1000})
		defer func() { server.table.close(nil)() }()
		post := func(body string, header http.Header) *httptest.ResponseRecorder {
			r, w := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(body)), httptest.NewRecorder()
			r.Header = header
			r.Header.Set("Content-Type", "application/json")
			r.Header.Set("Authorization", "Bearer t")
			server.ServeHTTP(w, r)
			return w
		}
		session := post(hello, http.Header{}).Header()[mcp.HeaderSession]
		for _, header := range []http.Header{
			{mcp.HeaderSession: session},
			{mcp.HeaderVersion: {mcp.Modern}, mcp.HeaderMethod: {mcp.CallTool}, mcp.HeaderSubject: {name}, "Origin": {origin}},
		} {
			if w := post(body, header); w.Code != http.StatusAccepted && !gjson.Valid(w.Body.String()) {
				t.Errorf("status %d with %q", w.Code, w.Body)
			}
		}
	})
}
