package registry

import (
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// A resource keeps its URI, since results link to it. Only a URI that several
// members have is qualified, as mcpipe://PREFIX/URI. A host shows a view only if
// its URI is ui://, so a view becomes ui://mcpipe/PREFIX/REST.
const (
	qualifier     = "mcpipe://"
	viewScheme    = "ui://"
	viewQualifier = viewScheme + "mcpipe/"
)

func (m *member) qualify(uri string) string {
	if rest, isView := strings.CutPrefix(uri, viewScheme); isView {
		return viewQualifier + m.prefix + "/" + rest
	}
	return qualifier + m.prefix + "/" + uri
}

// unqualify undoes [member.qualify].
func unqualify(uri string) (prefix, own string, qualified bool) {
	if rest, ok := strings.CutPrefix(uri, viewQualifier); ok {
		prefix, rest, _ = strings.Cut(rest, "/")
		return prefix, viewScheme + rest, true
	}
	if rest, ok := strings.CutPrefix(uri, qualifier); ok {
		prefix, own, _ = strings.Cut(rest, "/")
		return prefix, own, true
	}
	return "", uri, false
}

// resourceHolders counts the members that have each resource, template or view. The lock must be held.
func (r *Registry) resourceHolders() map[string]int {
	holders := map[string]int{}
	for _, m := range r.members {
		for _, it := range slices.Concat(m.catalog.items(mcp.Resources), m.catalog.items(mcp.Templates)) {
			holders[it.name]++
		}
		for _, uri := range m.catalog.views() {
			if m.catalog.find(mcp.Resources, uri) == nil { // a view need not be listed
				holders[uri]++
			}
		}
	}
	return holders
}

// withPublicURI returns a definition with the URI at path as the client is to use it.
func (m *member) withPublicURI(definition string, holders map[string]int, path ...string) string {
	uri := raw.String(definition, path...)
	if _, _, qualified := unqualify(uri); qualified || holders[uri] > 1 {
		return raw.Set(definition, raw.Quote(m.qualify(uri)), path...)
	}
	return definition
}

// withPublicView is withPublicURI for the view of a tool.
func (m *member) withPublicView(tool string, holders map[string]int) string {
	for _, path := range fold.ViewPaths {
		tool = m.withPublicURI(tool, holders, path...)
	}
	return tool
}

func (r *Registry) listedResources(list mcp.List) []string {
	definitions, holders := []string{}, r.resourceHolders()
	for _, m := range r.members {
		for _, it := range m.catalog.items(list) {
			definitions = append(definitions, m.withPublicURI(it.definition, holders, list.Key))
		}
	}
	return definitions
}

// owner returns the member that has a resource, if any, and its own URI for it.
// Of several with the same claim it is the one called last, whose result most
// likely held the link. The lock must be held.
func (r *Registry) owner(uri string) (*member, string) {
	if prefix, own, qualified := unqualify(uri); qualified {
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

// claim says how likely it is that a URI is m's. From the most to the least, m
// lists it, has a template that begins like it, lists its scheme, or has been
// called and so may have given it as a link.
func (m *member) claim(uri string) int {
	c, claim := m.catalog, 0
	if c.find(mcp.Resources, uri) != nil || c.find(mcp.Templates, uri) != nil || slices.Contains(c.views(), uri) {
		return len(uri) + 4
	}
	if m.used > 0 && c.offers("resources") {
		claim = 1
	}
	scheme, _, _ := strings.Cut(uri, ":")
	sameScheme := func(it item) bool { return strings.HasPrefix(it.name, scheme+":") }
	if slices.ContainsFunc(c.items(mcp.Resources), sameScheme) {
		claim = 2
	}
	for _, it := range c.items(mcp.Templates) {
		if start, _, _ := strings.Cut(it.name, "{"); strings.HasPrefix(uri, start) {
			claim = max(claim, len(start)+3)
		}
	}
	return claim
}

// awaitOwners gives the members whose lists are not known a short time to claim resources.
func (r *Registry) awaitOwners(request *rpc.Message) {
	r.awaitList(r.ctx, request, mcp.Resources)
	r.awaitList(r.ctx, request, mcp.Templates)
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
		r.awaitOwners(m)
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
	for run := range r.allRuns { // a subscription ends where it began, whoever was called since
		if m.Method == mcp.Unsubscribe && run.member.run == run && run.aliases[own] == uri {
			owner = run.member
		}
	}
	if _, _, qualified := unqualify(uri); owner == nil && !qualified {
		if able := r.membersWith(func(m *member) bool { return m.catalog.offers("resources") }); len(able) == 1 {
			owner = able[0]
		}
	}
	if owner != nil {
		return r.forward(owner, m)
	}
	err := rpc.Errorf(mcp.CodeResourceNotFound, "no server has the resource %.200q", uri)
	err.Data = raw.Object("uri", raw.Quote(uri))
	if mcp.Version(m) != "" {
		err.Code = rpc.CodeInvalidParams
	}
	return err
}

// ownURI returns the member's own URI for one that the client uses.
func (n *run) ownURI(uri string) string {
	if prefix, own, _ := unqualify(uri); prefix == n.member.prefix {
		return own
	}
	return uri
}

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
