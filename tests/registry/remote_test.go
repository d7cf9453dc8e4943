package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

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
		"wrong":{"url":"%[1]s/mcp","headers":{"authorization":"Bearer another"}},"login":{"url":"%[1]s/mcp"}`, server.URL))
	u.write("browser", "#!/bin/sh\ntouch "+u.path("opened"))
	h.Check(t, os.Chmod(u.path("browser"), 0o700))
	cmd := u.command("mcp-registry")
	cmd.Env = append(cmd.Env, "BROWSER="+u.path("browser"))
	c := client{Session: h.Start(t, cmd), t: t}

	c.want("token__hello", "{}", "from afar")
	c.want("call_tool", `{"name":"sse__hello"}`, "from afar")
	h.WantIn(t, c.call("wrong__hello", "{}").Get("error.message").Str, "401")
	h.Eventually(t, "it asks for a sign-in", func() bool { return c.server("login").Get("health").Str == "failed" })
	h.WantIn(t, c.server("login").Get("reason").Str, "mcp-sse login")
	c.Finish()
	if _, err := os.Stat(u.path("opened")); err == nil {
		t.Fatal("a list opened a browser")
	}
}
