package eras_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	neturl "net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// TestEveryClientReachesEveryServer crosses the five revisions, servers of one
// era and the programs, with a call that reports progress and elicits.
func TestEveryClientReachesEveryServer(t *testing.T) {
	for _, server := range [][]string{{"mock"}, {"mock", "-modern"}} {
		url := serve(t, server)
		routes := map[string]func(*testing.T) *h.Session{
			"mcp-filter": func(t *testing.T) *h.Session { return filter(t, append([]string{"--"}, server...)...) },
			"mcp-http":   func(t *testing.T) *h.Session { return h.Start(t, h.Command(t, "post", url)) },
			"mcp-sse": func(t *testing.T) *h.Session {
				return h.Start(t, h.Command(t, "mcp-sse", strictRemote(t, url, len(server) > 1)))
			},
		}
		for name, route := range routes {
			for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
				t.Run(strings.Join(server, "")+"/"+name+"/"+revision, func(t *testing.T) {
					t.Parallel()
					if revision == "2026-07-28" {
						askAsNew(t, route(t))
					} else {
						askAsOld(t, route(t), revision)
					}
				})
			}
		}
	}
}

func serve(t *testing.T, server []string) (url string) {
	s := h.Start(t, h.Command(t, "mcp-http", append([]string{"-addr", "127.0.0.1:0", "--"}, server...)...))
	h.Eventually(t, "it prints its URL", func() bool {
		url = regexp.MustCompile(`http://\S+/mcp`).FindString(s.Stderr())
		return url != ""
	})
	return url
}

// strictRemote returns a server of one era only, so that the client's side must translate.
func strictRemote(t *testing.T, behind string, modern bool) string {
	target, err := neturl.Parse(strings.TrimSuffix(behind, "/mcp"))
	h.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch stateless := r.Header.Get("Mcp-Protocol-Version") == "2026-07-28"; {
		case stateless == modern:
			// Without this, the server closes the request's body when the answer begins. If
			// the proxy has not read to its end by then, it breaks off the answer.
			_ = http.NewResponseController(w).EnableFullDuplex()
			proxy.ServeHTTP(w, r)
		case modern:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0","error":{"code":-32022,"message":"unsupported","data":{"supported":["2026-07-28"]}}}`)
		default:
			http.Error(w, "no session", http.StatusBadRequest)
		}
	}))
	t.Cleanup(remote.Close)
	return remote.URL + "/mcp"
}

func wantProgress(t *testing.T, m gjson.Result, token, step string) {
	t.Helper()
	h.Want(t, m, "params.[progressToken,progress]", `["`+token+`",`+step+`]`)
}

func askAsOld(t *testing.T, s *h.Session, revision string) {
	capabilities, method, response := elicits, "elicitation/create", accepted
	if revision < "2025-06-18" { // which brought elicitation
		capabilities, method, response = `{"roots":{}}`, "roots/list", `{"roots":[]}`
	}
	s.Handshake(revision, capabilities)
	s.Send(h.Call("1", "ask", `{"method":"`+method+`","params":{"message":"m"}}`, `"_meta":{"progressToken":"p"}`))
	wantProgress(t, s.Next(), "p", "1")
	question := s.Next()
	h.Want(t, question, "method", method)
	s.Send(answer(question.Get("id").Raw, response))
	wantProgress(t, s.Next(), "p", "2")
	h.Want(t, s.Next(), "[id,result]", `[1,{"content":[{"type":"text","text":`+strconv.Quote(response)+`}]}]`)
}

func askAsNew(t *testing.T, s *h.Session) {
	s.Send(h.Call("1", "ask", "{}", meta(elicits, `,"progressToken":"p"`)))
	wantProgress(t, s.Next(), "p", "1")
	asked := s.Next()
	h.Want(t, asked, "result.[resultType,inputRequests.*.method]", `["input_required","elicitation/create"]`)
	s.Send(h.Call("2", "ask", "{}", meta(elicits, `,"progressToken":"q"`), retry(asked, accepted)))
	wantProgress(t, s.Next(), "q", "2")
	h.Want(t, s.Next(), "[id,result.resultType,"+text+"]", `[2,"complete",`+strconv.Quote(accepted)+`]`)
}
