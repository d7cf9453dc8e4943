package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/rank"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// A Mode says which servers' tools are folded until they are activated.
type Mode string

// The modes.
const (
	Auto Mode = "auto" // the heavy ones, and the largest of the rest until those fit the budget
	All  Mode = "all"
	None Mode = "none"
)

// bytesPerTool is how many bytes of definitions count as one tool against the
// budget, for a member whose definitions are huge.
const bytesPerTool = 64 << 10

// shown returns the members whose tools are listed. The lock must be held.
func (r *Registry) shown() map[*member]bool {
	shown, left := map[*member]bool{}, r.options.Budget
	size := func(m *member) int { return max(m.catalog.Listed, m.catalog.ListedBytes/bytesPerTool) }
	bySize := func(a, b *member) int { return size(a) - size(b) }
	// The client's choices come last, so that none changes how another member is listed.
	for _, m := range slices.SortedStableFunc(slices.Values(r.members), bySize) {
		fits := r.options.Fold == Auto && !m.entry.Heavy && size(m) <= left
		if fits {
			left -= size(m)
		}
		shown[m] = m.choice == activated || m.choice == undecided && (fits || r.options.Fold == None)
	}
	return shown
}

// toolsFor is the [fold.Source].
func (r *Registry) toolsFor(ctx context.Context, request *rpc.Message, name string) (*fold.Catalog, error) {
	if err := checkEra(request); err != nil {
		return nil, err
	}
	r.identify(request)
	if name == "" {
		r.awaitList(ctx, request, mcp.Tools)
	} else if err := r.awaitTool(ctx, request, name); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if request.Method == mcp.ListTools {
		r.give(mcp.Tools, fold.WantsFlat(request))
	}
	return r.allTools(), nil
}

func (r *Registry) serveList(m *rpc.Message, list mcp.List) {
	if err := mcp.CheckOnePage(m); err != nil {
		r.client.Send(m.Fail(err))
		return
	}
	r.awaitList(r.ctx, m, list)
	r.mu.Lock()
	definitions := r.give(list, false)
	r.mu.Unlock()
	r.client.Send(mcp.AnswerList(m, list, definitions, ""))
}

// awaitList brings one list of all members up to date, as far as that can be done in a short time.
// If request asks for that list, the caller must then call [Registry.give].
func (r *Registry) awaitList(ctx context.Context, request *rpc.Message, list mcp.List) {
	r.reload()
	asked := request.Method == list.Method
	var readings []reading
	r.mu.Lock()
	r.noteEra(request)
	r.wantsLists = true
	if asked {
		r.answering[list.Method]++
	}
	r.loadCatalogs()
	r.listUnknown(askedBackoff)
	for _, m := range r.members {
		if m.run == nil {
			continue
		}
		m.run.refreshForClient(list, asked)
		if current := m.run.readings[list.Method]; current != nil {
			readings = append(readings, *current)
		}
	}
	r.mu.Unlock()
	for _, current := range readings {
		waitFor(ctx, current.done, time.Until(current.until))
	}
}

// refreshForClient reads a running member's list again before the client gets it.
// The protocol lets a list change at any time, and telling of that is optional. A
// search relies on the members that have promised to tell. The lock must be held.
func (n *run) refreshForClient(list mcp.List, asked bool) {
	c := n.member.catalog
	switch {
	case n.readings[list.Method] != nil, !n.wanted, !n.starting && n.processes.Load() == 0:
	case !asked && c.offers(list.Capability, "listChanged"):
	case list != mcp.Tools && !c.offers(list.Capability):
	case n.calls.Len() > 0:
		n.refresh(list, briefWait)
	default:
		n.refresh(list, coldWait)
	}
}

// awaitTool waits for the one member that may have a tool, if it is not known to.
func (r *Registry) awaitTool(ctx context.Context, request *rpc.Message, name string) error {
	r.reload()
	prefix, _, ok := strings.Cut(name, separator)
	r.mu.Lock()
	m, skipped := r.byPrefix[prefix], r.whySkipped(prefix)
	known := m != nil && m.catalog.find(mcp.Tools, name) != nil
	r.mu.Unlock()
	// The fold refuses a name that the catalog lacks, so its call would reach no audit.
	call := request.WithParams(request.Member("arguments"))
	isCall := nameIn(request) == fold.CallTool
	if m == nil && isCall {
		r.options.Audit.Refuse("", call, cmp.Or(skipped, unknownName(mcp.Tools, name)))
	}
	if m == nil || known || !ok {
		return skipped
	}
	if limit := r.options.Limits.Timeout; limit > 0 { // the limit stage has not seen the request yet
		late := fmt.Errorf("%s did not list its tools within %v; try again, or raise the limit with -timeout", m.name, limit)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, late)
		defer cancel()
	}
	run, err := r.await(ctx, request, m, mcp.Tools)
	if err != nil || !isCall {
		return err
	}
	r.mu.Lock()
	known = m.catalog.find(mcp.Tools, name) != nil
	r.mu.Unlock()
	if known {
		return nil
	}
	return run.refuseUnlisted(call, mcp.Tools)
}

// await starts a member, and returns when one of its lists is up to date.
func (r *Registry) await(ctx context.Context, request *rpc.Message, m *member, list mcp.List) (*run, error) {
	run, current, err := r.startReading(request, m, list)
	if err != nil {
		return nil, err
	}
	return run, run.awaitReading(ctx, current)
}

// startReading starts a member, and returns the reading that brings one of its lists up to date.
func (r *Registry) startReading(request *rpc.Message, m *member, list mcp.List) (*run, *reading, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run, err := r.use(m, request)
	if err != nil {
		return nil, nil, err
	}
	if !run.unread[list.Method] {
		run.refresh(list, 0)
	}
	return run, run.readings[list.Method], nil
}

// awaitReading returns when a reading is over. It fails if the run has failed.
func (n *run) awaitReading(ctx context.Context, current *reading) error {
	select {
	case <-current.done:
		if err := context.Cause(n.ctx); !errors.Is(err, errFinished) {
			return err
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// whySkipped returns why the entry of this name is no member, if there is one. The lock must be held.
func (r *Registry) whySkipped(name string) error {
	for _, s := range r.skipped {
		if s.Name == name {
			return fmt.Errorf("%s cannot be used: %w", name, s.Skip)
		}
	}
	return nil
}

// allTools returns the tools of all members. The lock must be held.
func (r *Registry) allTools() *fold.Catalog {
	if r.tools != nil {
		return r.tools
	}
	c := &fold.Catalog{Fixed: fixedTools(), OwnNames: map[string]string{}}
	count, shown := 0, r.shown()
	for _, m := range r.members {
		size := len(m.catalog.items(mcp.Tools))
		count += size
		if size == 0 && !m.catalog.Complete {
			c.Unknown = append(c.Unknown, m.name)
		}
	}
	c.Tools = make([]fold.Tool, 0, count)
	indexes, holders := make([]*index, len(r.members)), sync.OnceValue(r.resourceHolders)
	for i, m := range r.members {
		indexes[i] = m.currentIndex()
		first := len(c.Tools)
		c.Tools = indexes[i].appendTools(c.Tools)
		for j, it := range indexes[i].items {
			tool := &c.Tools[first+j]
			tool.Shown = shown[m]
			if r.options.Limits.MaxOutput > 0 { // as the limit stage would, if it saw our list
				tool.Definition = raw.Delete(tool.Definition, "outputSchema")
			}
			if m.catalog.Views != "" {
				tool.Definition = m.withPublicView(tool.Definition, holders())
				c.OwnNames[it.name] = raw.String(it.original)
			}
		}
	}
	c.Indexes = func() []rank.Index { return r.loadIndexes(indexes) }
	r.tools = c
	return c
}

// listed returns the definitions that the client gets in a list. The lock must be held.
func (r *Registry) listed(list mcp.List) []string {
	definitions := []string{}
	switch list {
	case mcp.Tools:
		for _, tool := range r.allTools().Tools {
			if tool.Listed(r.showsViews) {
				definitions = append(definitions, tool.Definition)
			}
		}
	case mcp.Prompts:
		for _, m := range r.members {
			for _, it := range m.catalog.items(list) {
				definitions = append(definitions, it.definition)
			}
		}
	default:
		return r.listedResources(list)
	}
	return definitions
}
