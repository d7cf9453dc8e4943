package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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

// maxListed is how many bytes of definitions count as one tool against the budget, if that makes more of them.
const maxListed = 64 << 10

// shown returns the members whose tools are listed. The lock must be held.
func (r *Registry) shown() map[*member]bool {
	shown, room := map[*member]bool{}, r.options.Budget
	size := func(m *member) int { return max(len(m.catalog.items(mcp.Tools)), m.catalog.toolBytes()/maxListed) }
	// The client's choices come last, so that none changes how another member is listed.
	for _, m := range slices.SortedStableFunc(slices.Values(r.members), func(a, b *member) int { return size(a) - size(b) }) {
		fits := r.options.Fold == Auto && !m.entry.Heavy && size(m) <= room
		if fits {
			room -= size(m)
		}
		shown[m] = m.choice == activated || m.choice == undecided && (fits || r.options.Fold == None)
	}
	return shown
}

// catalog is the [fold.Source].
func (r *Registry) catalog(ctx context.Context, request *rpc.Message, name string) (*fold.Catalog, error) {
	if err := checkEra(request); err != nil {
		return nil, err
	}
	if name == "" {
		r.settle(ctx, request, mcp.Tools)
	} else if err := r.settleTool(ctx, request, name); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if request.Method == mcp.ListTools {
		r.given[mcp.ListTools] = r.listed(mcp.Tools)
		r.flat = r.flat || raw.Get(request.Params, "_meta", fold.Key) != ""
	}
	return r.allTools(), nil
}

// surveyCold starts the members whose catalogs are lacking, once each. The lock must be held.
func (r *Registry) surveyCold() {
	for _, m := range r.members {
		if !m.catalog.Complete && !m.tried {
			_ = r.start(m, false) // the member keeps its fault
		}
	}
}

// settle gives the members that are being surveyed a short time for a list.
func (r *Registry) settle(ctx context.Context, request *rpc.Message, list mcp.List) {
	r.reload()
	type wait struct {
		read  <-chan struct{}
		until time.Time
	}
	var waits []wait
	r.mu.Lock()
	r.note(request)
	r.surveyCold()
	for _, m := range r.members {
		if m.run != nil && m.run.survey.pending(list) != nil {
			waits = append(waits, wait{m.run.survey.pending(list), m.run.survey.until})
		}
	}
	r.mu.Unlock()
	for _, w := range waits {
		waitFor(ctx, w.read, time.Until(w.until))
	}
}

// settleTool waits for the one member that may have a tool, if it is not known to.
func (r *Registry) settleTool(ctx context.Context, request *rpc.Message, name string) error {
	r.reload()
	prefix, _, cut := strings.Cut(name, separator)
	r.mu.Lock()
	m, skipped := r.byPrefix[prefix], r.whySkipped(prefix)
	known := m != nil && (m.catalog.find(mcp.Tools, name) != nil || m.fresh && m.run == nil)
	r.mu.Unlock()
	if m == nil || known || !cut {
		return skipped
	}
	if limit := r.options.Limits.Timeout; limit > 0 { // the limit stage has not seen the request yet
		late := fmt.Errorf("%s did not list its tools within %v; try again, or raise the limit with -timeout", m.name, limit)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, late)
		defer cancel()
	}
	return r.await(ctx, request, m)
}

// await starts a member, and returns when its tools are up to date.
func (r *Registry) await(ctx context.Context, request *rpc.Message, m *member) error {
	r.mu.Lock()
	run, err := r.use(m, request)
	var listed <-chan struct{}
	if err == nil {
		listed = run.survey.pending(mcp.Tools)
	}
	r.mu.Unlock()
	if listed == nil {
		return err
	}
	select {
	case <-listed:
		if err := context.Cause(run.ctx); !errors.Is(err, errFinished) {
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
	var unknown []string
	count, shown := 0, r.shown()
	for _, m := range r.members {
		size := len(m.catalog.items(mcp.Tools))
		if count += size; size == 0 && !m.catalog.Complete {
			unknown = append(unknown, m.name)
		}
	}
	tools, indexes := make([]fold.Tool, 0, count), make([]*index, len(r.members))
	for i, m := range r.members {
		indexes[i] = m.currentIndex()
		first := len(tools)
		tools = indexes[i].appendTools(tools)
		for j := first; j < len(tools); j++ {
			if tools[j].Shown = shown[m]; r.options.Limits.MaxOutput > 0 { // as the limit stage would, if it saw our list
				tools[j].Definition = raw.Delete(tools[j].Definition, "outputSchema")
			}
		}
	}
	r.tools = &fold.Catalog{Tools: tools, Fixed: fixedTools(), Unknown: unknown, Indexes: readAll(indexes)}
	return r.tools
}

// listed returns the definitions that the client gets in a list. The lock must be held.
func (r *Registry) listed(list mcp.List) []string {
	if list.Key != "name" {
		return r.listedResources(list)
	}
	definitions, shown := []string{}, r.shown()
	for _, m := range r.members {
		if list == mcp.Prompts || shown[m] {
			for _, it := range m.catalog.items(list) {
				definitions = append(definitions, it.definition)
			}
		}
	}
	return definitions
}

func (r *Registry) serveList(m *rpc.Message, list mcp.List) {
	if err := mcp.CheckOnePage(m); err != nil {
		r.client.Send(m.Fail(err))
		return
	}
	r.settle(r.ctx, m, list)
	r.mu.Lock()
	definitions := r.listed(list)
	r.given[list.Method] = definitions
	r.mu.Unlock()
	r.client.Send(mcp.AnswerList(m, list, definitions, ""))
}

// changed tells the client of each list of its own that is now out of date. The lock must be held.
func (r *Registry) changed() {
	before := r.tools // never nil while r.flat
	if r.tools = nil; r.flat {
		r.allTools()
	}
	for _, list := range mcp.Lists {
		given, has := r.given[list.Method]
		if !has {
			continue
		}
		now := r.listed(list)
		// Rules that took the flat list keep it, with the folded tools too.
		if !slices.Equal(given, now) || list == mcp.Tools && r.flat && !before.Equal(r.tools) {
			r.given[list.Method] = now
			r.announce(rpc.NewNotification(list.Changed, ""))
		}
	}
}

// announce sends a notification to an old client, and on each listen that wants it. The lock must be held.
func (r *Registry) announce(m *rpc.Message) {
	if r.hello != "" {
		r.mu.Post(r.client, m)
	}
	for _, listen := range r.listens {
		if listen.Wants(m) {
			r.mu.Post(r.client, listen.Tag(m))
		}
	}
}
