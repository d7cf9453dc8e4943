package registry

// This file is for a member that is mcp-exec. Its full list has every subcommand,
// so that rules and searches see them. At a first start, that takes one run of the
// program for each subcommand. Neither a call nor the start's limit waits for it.

import (
	"context"
	"fmt"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// An earlyList is the tools that mcp-exec lists for a client. It serves calls until
// the full list is read. It stays out of the member's catalog, since a pin in front
// of the registry would record it as whole.
type earlyList struct {
	asked bool          // guarded by the registry's lock
	done  chan struct{} // closed once tools is set
	tools *catalog
}

// noteCommands hears that the member is being asked for its subcommands. If the member
// is starting, it asks for the early list too, since a call may come at any time.
func (n *run) noteCommands() {
	n.hasCommands.Store(true)
	r := n.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	current := n.readings[mcp.ListTools]
	if current == nil || current.early.asked || !n.starting {
		return
	}
	current.early.asked = true
	params := raw.Set(n.baseParams, fold.ListedOnly, "_meta", fold.CommandKey)
	r.running.Go(func() {
		fetched, err := n.fetch(mcp.Tools, params)
		if err != nil { // then calls wait for the full list
			diag.Debugf("%s: %v", n.member.name, err)
			return
		}
		current.early.tools = &catalog{lists: map[string][]item{mcp.ListTools: fetched.items}}
		close(current.early.done)
	})
}

// awaitEntry returns the early list as soon as that comes, if it has the entry that
// the caller needs. Otherwise it returns nil, once the reading is over or ctx ends.
func (current *reading) awaitEntry(ctx context.Context, hasEntry func(*catalog) bool) *catalog {
	early := current.early.done
	for {
		select {
		case <-early:
			if hasEntry(current.early.tools) {
				return current.early.tools
			}
			early = nil
		case <-current.done:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// listContext bounds the fetching of a list. It allows the start's limit, or
// [Options.HelpTime] if the member has shown by then that it has subcommands.
func (n *run) listContext(list mcp.List) (context.Context, context.CancelFunc) {
	longest := max(n.startup, n.registry.options.HelpTime)
	ctx, expire := context.WithCancelCause(n.ctx)
	first := time.AfterFunc(n.startup, func() {
		if list != mcp.Tools || !n.hasCommands.Load() {
			expire(fmt.Errorf("no answer within %v", n.startup))
		}
	})
	last := time.AfterFunc(longest, func() { expire(fmt.Errorf("no answer within %v", longest)) })
	return ctx, func() {
		first.Stop()
		last.Stop()
		expire(nil)
	}
}
