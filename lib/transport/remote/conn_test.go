package remote

import (
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"mcpipe/lib/mcp"
)

// The registry opens and closes conversations for as long as it runs.
func TestClosingLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t)
	get := func(*http.Request) *sdk.Server { return sdk.NewServer(&sdk.Implementation{Name: "sdk"}, nil) }
	for _, handler := range []http.Handler{sdk.NewStreamableHTTPHandler(get, nil), sdk.NewSSEHandler(get, nil)} {
		site := httptest.NewServer(handler)
		server, err := New(Config{URL: site.URL, PingInterval: 1})
		if err != nil {
			t.Fatal(err)
		}
		for range 10 {
			session, err := mcp.Dial(t.Context(), server.Open, mcp.Implementation{Name: "test"}, nil)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := session.Call(t.Context(), mcp.Ping, ""); err != nil {
				t.Fatal(err)
			}
			session.End(nil)
		}
		site.Close()
	}
}
