package registry

import (
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A resource keeps its URI, since results link to it. Only a URI that several
// members list is qualified, as mcpipe://PREFIX/URI.
const qualifier = "mcpipe://"

func (m *member) qualify(uri string) string { return qualifier + m.prefix + "/" + uri }

func (r *Registry) listedResources(list mcp.List) []string {
	definitions, holders := []string{}, map[string]int{}
	for _, m := range r.members {
		for _, it := range m.catalog.items(list) {
			holders[it.name]++
		}
	}
	for _, m := range r.members {
		for _, it := range m.catalog.items(list) {
			if holders[it.name] > 1 || strings.HasPrefix(it.name, qualifier) {
				it.definition = raw.Set(it.definition, raw.Quote(m.qualify(it.name)), list.Key)
			}
			definitions = append(definitions, it.definition)
		}
	}
	return definitions
}

// owner returns the member that has a resource, if any, and its own URI for it.
// Of several with the same claim it is the one called last, whose result most
// likely held the link. The lock must be held.
func (r *Registry) owner(uri string) (*member, string) {
	if rest, ok := strings.CutPrefix(uri, qualifier); ok {
		prefix, own, _ := strings.Cut(rest, "/")
		return r.byPrefix[prefix], own
	}
	var best *member
	strongest := 0
	for _, m := range r.members {
		if claim := m.claim(uri); claim > strongest || claim == strongest && best != nil && m.used > best.used {
			best, strongest = m, claim
		}
	}
	return best, uri
}

// claim is greatest for a URI that m lists, and less for one that begins as a
// template does, has the scheme of a listed one, or can only be a link that m gave.
func (m *member) claim(uri string) int {
	c, claim := m.catalog, 0
	if c.find(mcp.Resources, uri) != nil || c.find(mcp.Templates, uri) != nil {
		return len(uri) + 4
	}
	if m.used > 0 && c.offers("resources") {
		claim = 1
	}
	scheme, _, _ := strings.Cut(uri, ":")
	if slices.ContainsFunc(c.items(mcp.Resources), func(it item) bool { return strings.HasPrefix(it.name, scheme+":") }) {
		claim = 2
	}
	for _, it := range c.items(mcp.Templates) {
		if start, _, _ := strings.Cut(it.name, "{"); strings.HasPrefix(uri, start) {
			claim = max(claim, len(start)+3)
		}
	}
	return claim
}

// settleOwners gives the members that have not been surveyed a short time to claim resources.
func (r *Registry) settleOwners(request *rpc.Message) {
	r.settle(r.ctx, request, mcp.Resources)
	r.settle(r.ctx, request, mcp.Templates)
}

func uriPath(m *rpc.Message) []string {
	if m.Method == mcp.Complete {
		return []string{"ref", "uri"}
	}
	return []string{"uri"}
}

func (r *Registry) routeByURI(m *rpc.Message) error {
	uri := raw.String(m.Params, uriPath(m)...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if owner, _ := r.owner(uri); owner != nil {
		return r.forwardByURI(m, uri)
	}
	go func() {
		r.settleOwners(m)
		r.mu.Lock()
		defer r.mu.Unlock()
		if err := r.forwardByURI(m, uri); err != nil {
			r.mu.Post(r.client, m.Fail(err))
		}
	}()
	return nil
}

func (r *Registry) forwardByURI(m *rpc.Message, uri string) error {
	owner, own := r.owner(uri)
	for run := range r.runs { // a subscription ends where it began, whoever was called since
		if m.Method == mcp.Unsubscribe && run.member.run == run && run.aliases[own] == uri {
			owner = run.member
		}
	}
	if owner != nil {
		return r.forward(owner, m)
	}
	err := rpc.Errorf(mcp.CodeResourceNotFound, "no server has the resource %.200q", uri)
	if err.Data = raw.Object("uri", raw.Quote(uri)); mcp.Version(m) != "" {
		err.Code = rpc.CodeInvalidParams
	}
	return err
}

// ownURI returns the member's own URI for one that the client uses.
func (n *run) ownURI(uri string) string { return strings.TrimPrefix(uri, n.member.qualify("")) }

// withOwnURI returns a message of the client as the member is to see it.
func (n *run) withOwnURI(m *rpc.Message) *rpc.Message {
	if uri := raw.String(m.Params, uriPath(m)...); uri != n.ownURI(uri) {
		return m.WithParams(raw.Set(m.Params, raw.Quote(n.ownURI(uri)), uriPath(m)...))
	}
	return m
}

// noteResource keeps track of subscriptions, and returns reply with the URI that
// the client used. The lock must be held.
func (n *run) noteResource(request, reply *rpc.Message) *rpc.Message {
	uri := raw.String(request.Params, "uri")
	switch own := n.ownURI(uri); {
	case reply.Error != "":
	case request.Method == mcp.Subscribe:
		n.aliases[own] = uri
	case request.Method == mcp.Unsubscribe:
		delete(n.aliases, own)
	case request.Method == mcp.ReadResource && own != uri:
		contents := raw.Edit(raw.Get(reply.Result, "contents"), func(part string) string {
			return raw.Set(part, raw.Quote(n.member.qualify(raw.String(part, "uri"))), "uri")
		})
		if contents != "" {
			return reply.WithResult(raw.Set(reply.Result, contents, "contents"))
		}
	}
	return reply
}

// updated passes on a member's news of a resource.
func (n *run) updated(m *rpc.Message) {
	r := n.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	own, ours := raw.String(m.Member("uri")), mcp.SubscriptionOf(m)
	// It may be about a part of what was subscribed to, which is then qualified as that was.
	under := func(subscribed string) *rpc.Message {
		if n.ownURI(subscribed) == subscribed {
			return m
		}
		return m.WithParams(raw.Set(m.Params, raw.Quote(n.member.qualify(own)), "uri"))
	}
	covers := func(subscribed string) bool { return mcp.Covers(n.ownURI(subscribed), own) }
	if ours == "" {
		alias := n.aliases[own]
		for _, other := range n.aliases {
			if alias == "" && covers(other) {
				alias = other
			}
		}
		r.mu.Post(r.client, under(alias))
	}
	for _, listen := range r.listens {
		if i := slices.IndexFunc(listen.URIs, covers); i >= 0 && listen.ID == n.listens[ours].listen {
			r.mu.Post(r.client, listen.Tag(under(listen.URIs[i])))
		}
	}
}
