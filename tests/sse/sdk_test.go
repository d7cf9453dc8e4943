package sse

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	h "mcpipe/tests/harness"
)

// sdkServer returns a server of the official Go SDK. Its tool hang tells of its
// start and of its cancellation on events.
func sdkServer(events chan<- string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, nil)
	add := func(name, schema string, run func(context.Context, *sdk.CallToolRequest) (any, error)) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(schema)}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			value, err := run(ctx, r)
			return &sdk.CallToolResult{StructuredContent: value}, err
		})
	}
	add("echo", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`,
		func(_ context.Context, r *sdk.CallToolRequest) (any, error) { return r.Params.Arguments, nil })
	add("ask", `{"type":"object"}`, func(ctx context.Context, r *sdk.CallToolRequest) (any, error) {
		return r.Session.Elicit(ctx, &sdk.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)})
	})
	add("hang", `{"type":"object"}`, func(ctx context.Context, _ *sdk.CallToolRequest) (any, error) {
		events <- "started"
		<-ctx.Done()
		events <- "cancelled"
		return nil, ctx.Err()
	})
	return server
}

func serveSDK(t *testing.T, handler http.Handler) *site {
	return newSite(t, func(v visit) bool {
		handler.ServeHTTP(v.ResponseWriter, v.Request)
		return true
	})
}

const cancelOne = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`

func TestGoSDKInTheOldEra(t *testing.T) {
	t.Parallel()
	for name, handler := range map[string]func(func(*http.Request) *sdk.Server) http.Handler{
		"streamable": func(get func(*http.Request) *sdk.Server) http.Handler { return sdk.NewStreamableHTTPHandler(get, nil) },
		"sse":        func(get func(*http.Request) *sdk.Server) http.Handler { return sdk.NewSSEHandler(get, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			events := make(chan string, 2)
			server := sdkServer(events)
			s := start(t, nil, serveSDK(t, handler(func(*http.Request) *sdk.Server { return server })).url)
			s.Handshake(revision, `{"elicitation":{}}`)
			large := strings.Repeat("é", 600_000)
			h.Want(t, s.Ask(h.Call("5", "echo", `{"text":"`+large+`"}`)), "result.structuredContent.text", large)

			s.Send(h.Call(`"ask"`, "ask", "{}"))
			s.Send(`{"jsonrpc":"2.0","id":` + s.Until("method", "elicitation/create").Get("id").Raw + `,"result":{"action":"decline"}}`)
			h.Want(t, s.Until("id", "ask"), "result.structuredContent.action", "decline")

			s.Send(h.Call("1", "hang", "{}"))
			<-events
			s.Send(cancelOne)
			<-events

			server.RemoveTools("hang")
			s.Until("method", "notifications/tools/list_changed")
		})
	}
}

func TestGoSDKInTheNewEra(t *testing.T) {
	t.Parallel()
	server := sdkServer(nil)
	site := serveSDK(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	s := start(t, nil, site.url)
	// The first call lacks its header, and the refusal makes the bridge list the tools.
	for range 2 {
		h.Want(t, s.Ask(h.Call("1", "echo", `{"region":" Zürich"}`, h.Meta)), "result.structuredContent.region", " Zürich")
	}
	site.wantSeen(t, "tools/list", 1)
	site.wantSeen(t, "tools/call", 3)

	s.Send(h.Request("1", "subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+h.Meta+`}`))
	s.Until("method", "notifications/subscriptions/acknowledged")
	server.RemoveTools("hang")
	s.Until("method", "notifications/tools/list_changed")
	site.CloseClientConnections()
	site.await(t, "subscriptions/listen", 2)
	s.Send(cancelOne)
	<-site.seen("subscriptions/listen")[1].Context().Done()
	wantEnd(t, s)
	for _, name := range []string{"GET", "DELETE", "notifications/cancelled"} {
		site.wantSeen(t, name, 0)
	}
}
