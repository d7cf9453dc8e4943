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
		"250000 entries": strings.Repeat("{},", mcp.MaxEntries) + "{}",
		"128 MiB":        `"` + strings.Repeat("x", 8<<20) + `"`,
	} {
		server, pages := rpc.NewPeer(nil), 0
		server.Conn = rpc.Funcs{OnSend: func(m *rpc.Message) {
			pages++
			server.Claim(m.Reply(raw.Object("nextCursor", raw.Quote(strconv.Itoa(pages)), "tools", raw.Array(entries, strconv.Itoa(pages)))))
		}}
		if _, err := mcp.FetchList(t.Context(), server, mcp.Tools, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %d pages: %v, want %q", pages, err, want)
		}
	}
}

func TestPagesThatGoWrongKeepWhatWasRead(t *testing.T) {
	for name, c := range map[string]struct {
		pages []string // the last is given again and again; "" is an error, and N the page's number
		want  string
	}{
		"a cursor repeats":      {[]string{`{"tools":[1],"nextCursor":"a"}`, `{"tools":[2],"nextCursor":"a"}`}, "1 2"},
		"the cursor is ignored": {[]string{`{"tools":[1,2],"nextCursor":"N"}`}, "1 2"},
		"an empty cursor":       {[]string{`{"tools":[1],"nextCursor":""}`}, "1"},
		"a real empty cursor":   {[]string{`{"tools":[1],"nextCursor":""}`, `{"tools":[2]}`}, "1 2"},
		"pages overlap":         {[]string{`{"tools":[1,2],"nextCursor":"a"}`, `{"tools":[2,3]}`}, "1 2 3"},
		"a page fails":          {[]string{`{"tools":[1],"nextCursor":"a"}`, ""}, "1"},
		"empty pages for ever":  {[]string{`{"tools":[1],"nextCursor":"a"}`, `{"tools":[],"nextCursor":"N"}`}, "1"},
	} {
		server, n := rpc.NewPeer(nil), 0
		server.Conn = rpc.Funcs{OnSend: func(m *rpc.Message) {
			page := c.pages[min(n, len(c.pages)-1)]
			n++
			if page == "" {
				server.Claim(m.Fail(rpc.ErrHungUp))
			} else {
				server.Claim(m.Reply(strings.ReplaceAll(page, "N", strconv.Itoa(n))))
			}
		}}
		entries, err := mcp.FetchList(t.Context(), server, mcp.Tools, "")
		if got := strings.Join(entries, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
