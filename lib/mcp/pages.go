package mcp

import (
	"context"
	"errors"
	"fmt"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// The limits on a list, which stop a server whose pages never end.
const (
	maxPages   = 10_000
	MaxEntries = 250_000
	maxBytes   = 128 << 20
)

// FetchList walks the pages of a list and returns the JSON text of each entry.
// Params is what each request starts from: see [ParamsLike]. A server that does
// not know the method has no entries.
//
// If the pages go wrong after the first, it warns and returns those that it has read.
func FetchList(ctx context.Context, server *rpc.Peer, list List, params string) ([]string, error) {
	walk := pageWalk{list: list, cursors: map[string]bool{}, earlier: map[string]bool{}}
	for {
		page, err := server.Call(ctx, list.Method, params)
		switch {
		case refused(err, rpc.CodeMethodNotFound), refused(err, rpc.CodeInvalidParams) && walk.cursor == `""`:
			return walk.entries, nil // some servers mean the end by an empty cursor
		case err != nil && (walk.cursor == "" || ctx.Err() != nil):
			return nil, fmt.Errorf("%s: %w", list.Method, err)
		case err != nil:
			return walk.partial(fmt.Sprintf("the next page failed: %.200q", err)), nil
		}
		repeated := walk.add(page)
		if len(walk.entries) > MaxEntries || walk.bytes > maxBytes {
			return nil, fmt.Errorf("%s: the server's list is over the limit of %d entries or %d MiB",
				list.Method, MaxEntries, maxBytes>>20)
		}
		next := raw.Get(page, "nextCursor")
		switch {
		case next == "" || next == "null", walk.cursor == `""` && next == `""`:
			return walk.entries, nil
		case walk.cursors[next]:
			return walk.partial("the server gave the same cursor twice"), nil
		case repeated:
			return walk.partial("the server gave the same entries again"), nil
		case len(walk.cursors) == maxPages:
			return walk.partial(fmt.Sprintf("the server has over %d pages", maxPages)), nil
		}
		walk.cursor, walk.cursors[next] = next, true
		params = raw.Set(params, next, "cursor")
	}
}

// A pageWalk is the state of [FetchList].
type pageWalk struct {
	list    List
	entries []string
	bytes   int
	cursor  string          // JSON text, with which the last page was asked for
	cursors map[string]bool // all so far
	earlier map[string]bool // entries[:indexed]
	indexed int
}

// add takes the entries of a page that no earlier page had. It reports whether
// the page only repeats others, as from a server that ignores the cursor.
func (w *pageWalk) add(page string) (repeated bool) {
	before := len(w.entries)
	for _, entry := range w.entries[w.indexed:] { // only now, since most lists have one page
		w.earlier[entry] = true
	}
	w.indexed = before
	w.bytes += len(page)
	for entry := range raw.Items(raw.Get(page, w.list.Member)) {
		if w.earlier[entry] {
			repeated = true
		} else if len(w.entries) <= MaxEntries {
			w.entries = append(w.entries, entry)
		}
	}
	return repeated && len(w.entries) == before
}

func (w *pageWalk) partial(why string) []string {
	diag.Printf("%s: %s; keeping the %d entries that were read", w.list.Method, why, len(w.entries))
	return w.entries
}

func refused(err error, code int) bool {
	refusal, ok := errors.AsType[*rpc.Error](err)
	return ok && refusal.Code == code
}
