package eras_test

import (
	"context"
	"strconv"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "mcpipe/tests/harness"
)

func TestTheSDKsClientIsTranslatedBothWays(t *testing.T) {
	for revision, args := range map[string][]string{
		"2025-06-18": {"--", "mock", "-modern"},
		"2025-11-25": {"--", "mock", "-modern"},
		"2026-07-28": {"-modern", "--", "mock"},
	} {
		t.Run(revision, func(t *testing.T) {
			changed := make(chan struct{}, 100)
			client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
				ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": r.Params.Message}}, nil
				},
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			})
			transport := &mcp.CommandTransport{Command: h.Command(t, "mcp-filter", args...)}
			session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			h.Check(t, err)
			h.WantIn(t, session.InitializeResult().ProtocolVersion, revision)
			call := func(tool, message string) string {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"message": message}})
				if err != nil {
					return err.Error()
				}
				return result.Content[0].(*mcp.TextContent).Text
			}

			var callers sync.WaitGroup
			answers := make([]string, 8)
			for i := range answers {
				callers.Go(func() { answers[i] = call("ask", strconv.Itoa(i)) })
			}
			callers.Wait()
			for i, answer := range answers {
				h.WantIn(t, answer, `"name":"`+strconv.Itoa(i)+`"`)
			}
			h.Eventually(t, "the client hears of a new tool", func() bool { return call("add_tool", "") == "done" && len(changed) > 0 })
			h.Check(t, session.Close())
		})
	}
}
