package pin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"mcpipe/lib/internal/linediff"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/jsontext"
)

// allCapabilities are those on which servers are known to make their tools depend.
const allCapabilities = `{"roots":{},"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},` +
	`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},` +
	`"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// Accept writes to out how the server differs from the file at path, and then
// records the server as it is now. It reports whether there was a difference.
//
// A server may list other tools to a client with more capabilities, and those
// could then never be accepted. So it is started twice: for a client of the old
// era with none, and for a client of both eras with all.
func Accept(ctx context.Context, path string, server rpc.End, info mcp.Implementation, out io.Writer) (bool, error) {
	pins, err := Read(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return false, err
	}
	now := record{tools: map[string][]string{}}
	for _, capable := range []bool{false, true} {
		if err := now.addServer(ctx, fold.Unfold().To(server), raw.Marshal(info), capable); err != nil {
			return false, err
		}
	}
	difference := diff(pins.record, now)
	if _, err := io.WriteString(out, difference); err != nil {
		return false, err
	}
	return difference != "", pins.update(func(r *record) { *r = now })
}

// addServer starts a server, adds what it tells one kind of client, and ends it.
func (r *record) addServer(ctx context.Context, end rpc.End, info string, capable bool) error {
	server, gone := rpc.NewPeer(nil), make(chan struct{})
	receive := func(m *rpc.Message) {
		switch {
		case m.Kind != rpc.Request:
		case m.Method == mcp.Ping:
			server.Send(m.Reply("{}"))
		case m.Method == mcp.ListRoots:
			server.Send(m.Reply(`{"roots":[]}`))
		default:
			server.Send(m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "this client only lists tools")))
		}
	}
	if err := server.Open(end, receive, func(error) { close(gone) }); err != nil {
		return err
	}
	defer func() {
		server.Close(context.Cause(ctx))
		<-gone
	}()
	greeting, params, err := greet(ctx, server, info, capable)
	if err != nil {
		return err
	}
	definitions, err := mcp.FetchList(ctx, server, mcp.Tools, params)
	for _, definition := range definitions {
		r.add(definition)
	}
	// The later greeting wins, since a registry knows its servers' instructions only once it has listed them.
	r.instructions = linesOf(strings.ToValidUTF8(raw.String(greeting, "instructions"), "\uFFFD"))
	return err
}

// greet opens the conversation, and returns the greeting and the params of each further request.
func greet(ctx context.Context, server *rpc.Peer, info string, capable bool) (greeting, params string, err error) {
	capabilities := "{}"
	if capable {
		capabilities, params = allCapabilities, mcp.Stamp("", allCapabilities, info)
		if greeting, err := server.Call(ctx, mcp.Discover, params); err == nil {
			return greeting, params, nil
		}
	}
	hello := raw.Object("protocolVersion", raw.Quote(mcp.LatestOld), "capabilities", capabilities, "clientInfo", info)
	greeting, err = server.Call(ctx, mcp.Initialize, hello)
	if err == nil {
		server.Send(rpc.NewNotification(mcp.Initialized, ""))
	}
	return greeting, "", err
}

// diff returns a unified diff of the instructions and of each tool that differs.
func diff(before, after record) string {
	var out strings.Builder
	compare := func(title string, a, b []string) {
		if slices.Equal(a, b) {
			return
		}
		textA, textB := display(a), display(b)
		fmt.Fprint(&out, linediff.Unified("pinned "+title, "listed "+title, textA, textB, nil))
	}
	compare("instructions", quoteAll(before.instructions), quoteAll(after.instructions))
	names := slices.Concat(slices.Collect(maps.Keys(before.tools)), slices.Collect(maps.Keys(after.tools)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		compare("tool "+jsontext.Quote(name), before.tools[name], after.tools[name])
	}
	return out.String()
}

func quoteAll(lines []string) []string {
	var quoted []string
	for _, line := range lines {
		quoted = append(quoted, jsontext.Quote(line))
	}
	return quoted
}

// display indents JSON values, and breaks a long description where it has line breaks.
func display(values []string) string {
	var text strings.Builder
	for _, value := range values {
		text.WriteString(strings.ReplaceAll(indent(value), `\n`, "\\n\n    "))
	}
	return text.String()
}
