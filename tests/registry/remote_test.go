package registry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// remoteServer has one tool, hello.
func remoteServer(*http.Request) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "remote", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "hello"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "from afar"}}}, nil, nil
	})
	return server
}

func TestRemoteServers(t *testing.T) {
	streamable := sdk.NewStreamableHTTPHandler(remoteServer, nil)
	mux := http.NewServeMux()
	mux.Handle("/sse", sdk.NewSSEHandler(remoteServer, nil))
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer open-sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		streamable.ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	u := newHome(t, fmt.Sprintf(`"token":{"baseUrl":"%s/mcp","bearerToken":"open-sesame"},"sse":{"url":"%[1]s/sse","type":"sse"},
		"wrong":{"url":"%[1]s/mcp","headers":{"authorization":"Bearer another"}},"login":{"url":"%[1]s/mcp"},
		"helper":{"url":"%[1]s/mcp","headersHelper":"echo Authorization: Bearer open-sesame"}`, server.URL))
	u.write("browser", "#!/bin/sh\ntouch "+u.path("opened"))
	h.Check(t, os.Chmod(u.path("browser"), 0o700))
	cmd := u.command("mcp-registry")
	cmd.Env = append(cmd.Env, "BROWSER="+u.path("browser"))
	c := client{Session: h.Start(t, cmd), t: t}

	c.want("token__hello", "{}", "from afar")
	c.want("helper__hello", "{}", "from afar")
	c.want("call_tool", `{"name":"sse__hello"}`, "from afar")
	h.WantIn(t, c.call("wrong__hello", "{}").Get("error.message").Str, "401")
	h.Eventually(t, "it asks for a sign-in", func() bool { return c.server("login").Get("health").Str == "failed" })
	h.WantIn(t, c.server("login").Get("reason").Str, "mcp-sse login")
	c.Finish()
	if _, err := os.Stat(u.path("opened")); err == nil {
		t.Fatal("a list opened a browser")
	}
}

// guarded returns the URL of a server that is its own issuer, and wants a token
// for each message that holds guard. It never answers prompts/list, so that a
// survey of it stays open.
func guarded(t *testing.T, guard string) string {
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	answer := func(w http.ResponseWriter, text string) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, strings.ReplaceAll(text, "SITE", site.URL))
	}
	for path, text := range map[string]string{
		"/.well-known/oauth-protected-resource/mcp": `{"resource":"SITE/mcp","authorization_servers":["SITE"]}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"SITE","authorization_endpoint":"SITE/authorize","token_endpoint":"SITE/token",
			"registration_endpoint":"SITE/register","code_challenge_methods_supported":["S256"]}`,
		"/register": `{"client_id":"registered"}`,
		"/token":    `{"access_token":"granted","token_type":"Bearer"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { answer(w, text) })
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusSeeOther)
	})
	mux.HandleFunc("POST /mcp", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch m := gjson.ParseBytes(body); {
		case strings.Contains(m.Raw, guard) && r.Header.Get("Authorization") != "Bearer granted":
			w.WriteHeader(http.StatusUnauthorized)
		case !m.Get("id").Exists():
			w.WriteHeader(http.StatusAccepted)
		case m.Get("method").Str == "prompts/list":
			<-r.Context().Done()
		default:
			answer(w, `{"jsonrpc":"2.0","id":`+m.Get("id").Raw+`,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"prompts":{}},
				"tools":[{"name":"hello"}],"content":[{"type":"text","text":"signed in"}]}}`)
		}
	})
	return site.URL + "/mcp"
}

func TestSignIn(t *testing.T) {
	h.UnixOnly(t, "#! line, which the stand-in for a browser needs")
	for name, c := range map[string]struct{ guard, settings string }{
		"at the handshake": {"jsonrpc", ""},
		"at a call":        {"tools/call", `,"oauthClientId":"given","oauthScope":"read"`},
	} {
		t.Run(name, func(t *testing.T) {
			u := newHome(t, `"a":{"url":"`+guarded(t, c.guard)+`"`+c.settings+`}`)
			u.write("browser", "#!/bin/sh\nprintf '%s\\n' \"$1\" >>"+u.path("tabs"))
			h.Check(t, os.Chmod(u.path("browser"), 0o700))
			cmd := u.command("mcp-registry")
			cmd.Env = append(cmd.Env, "BROWSER="+u.path("browser"))
			first := client{Session: h.Start(t, cmd), t: t}
			first.ask("tools/list")
			first.Send(h.Call("1", "call_tool", `{"name":"a__hello"}`))
			var tabs []byte
			h.Eventually(t, "a browser opens", func() bool {
				tabs, _ = os.ReadFile(u.path("tabs"))
				return strings.HasSuffix(string(tabs), "\n")
			})
			page, err := http.Get(strings.TrimSpace(string(tabs)))
			h.Check(t, err)
			page.Body.Close()
			h.Want(t, first.Until("id", "1"), "result.content.0.text", "signed in")
			u.old().want("a__hello", "{}", "signed in") // with no browser
		})
	}
}
