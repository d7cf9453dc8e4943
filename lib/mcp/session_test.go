package mcp_test

import (
	"strconv"
	"strings"
	"testing"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func TestAListThatNeverEndsIsRefusedByItsLimit(t *testing.T) {
	for want, entries := range map[string]string{
		"over 10000":     `[]`,
		"250000 entries": "[" + strings.Repeat("{},", 1000) + "{}]",
		"128 MiB":        `["` + strings.Repeat("x", 8<<20) + `"]`,
	} {
		server, pages := rpc.NewPeer(nil), 0
		server.Conn = rpc.Funcs{OnSend: func(m *rpc.Message) {
			pages++
			server.Claim(m.Reply(raw.Object("nextCursor", raw.Quote(strconv.Itoa(pages)), "tools", entries)))
		}}
		if _, err := mcp.FetchList(t.Context(), server, mcp.Tools, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %d pages: %v, want %q", pages, err, want)
		}
	}
}
