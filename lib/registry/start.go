package registry

// This file starts a member: for a call, or only to learn what it offers.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
)

// A purpose is why a member is started.
type purpose int

const (
	forCalls  purpose = iota
	forLists          // another registry's listing will do
	forDoctor         // it is listed and stopped, whatever is cached
)

const (
	// At most maxStarting members start at once only to be listed. One that takes
	// longer than slotTime gives up its place.
	maxStarting = 8
	slotTime    = time.Second

	// A member that failed is tried again after firstBackoff, and then after twice
	// as long each time, up to maxBackoff. When the client asks for a list, it is
	// tried if askedBackoff has passed.
	firstBackoff = time.Second
	askedBackoff = 5 * time.Second
	maxBackoff   = 5 * time.Minute
)

// use returns the run that takes a member's calls. The lock must be held.
func (r *Registry) use(m *member, request *rpc.Message) (*run, error) {
	if m.run != nil && !m.run.wanted && m.entry.URL != "" {
		m.run.stop(errStopped) // it was opened with no right to sign in
	}
	if m.run == nil {
		r.noteEra(request)
		if err := r.start(m, forCalls); err != nil {
			return nil, err
		}
	}
	r.clock++
	m.used = r.clock
	if !m.run.wanted {
		m.run.wanted = true
		close(m.run.called)
	}
	return m.run, nil
}

// listUnknown starts the members whose catalogs are lacking or old, and those
// that were down, if their backoff or else longest has passed. The lock must be held.
func (r *Registry) listUnknown(longest time.Duration) {
	for _, m := range r.members {
		needed := !m.catalog.Complete || m.expired || m.fault != nil
		if !needed || m.run != nil || m.choice == deactivated || errors.Is(m.fault, serverlist.ErrSelf) {
			continue
		}
		if m.attempts > 0 && time.Since(m.attempted) < min(firstBackoff<<min(m.attempts-1, 20), longest) {
			continue
		}
		m.attempts++
		m.attempted = time.Now()
		_ = r.start(m, forLists) // the member keeps its fault
	}
}

// start gives m a run. The lock must be held.
func (r *Registry) start(m *member, why purpose) error {
	if r.ctx.Err() != nil {
		return rpc.ErrHungUp
	}
	r.loadCatalog(m)
	n := newRun(r, m, why == forCalls)
	end, err := n.end()
	if err == nil {
		n.ctx, n.cancel = context.WithCancelCause(context.Background())
		n.Conn, err = end(rpc.Funcs{OnSend: n.fromMember, OnClose: n.hungUp})
	}
	if err != nil {
		n.noteFailure(err)
		return fmt.Errorf("%s: %w", m.name, m.fault)
	}
	// Earlier runs under this name may hold a port or a lock that this one needs.
	predecessors := slices.DeleteFunc(slices.Clone(r.runs[m.name]), func(other *run) bool { return !other.ending })
	wait := r.listWait(m)
	if why == forCalls { // a retry keeps its fault until it works
		m.fault = nil
	}
	m.run = n
	r.runs[m.name] = append(r.runs[m.name], n)
	r.running.Add(1)

	// A shell call is over in milliseconds, and the other lists would double that.
	n.readsAll = !r.options.Shell || why != forCalls || !m.catalog.Complete || m.expired
	for _, list := range mcp.Lists {
		if n.readsAll || list == mcp.Tools {
			n.unread[list.Method] = true
			n.beginReading(list, wait, 0)
		}
	}
	hello, toolsRead := r.hello, n.readings[mcp.ListTools].done
	r.running.Go(func() { n.open(hello, why, predecessors) })
	n.outbox.later(func() { <-n.opened })
	if n.baseParams != "" {
		// An old server's log reaches a new client only while one request is open, so ours go first.
		n.outbox.later(func() { waitFor(n.ctx, n.listed, followWait) })
	} else if raw.Get(hello, "capabilities", "roots") != "" {
		n.outbox.later(func() { n.awaitRoots(toolsRead) })
	}
	return nil
}

// listWait returns how long the client's lists wait for a member that starts now.
// One that was late before does not hold up every start.
func (r *Registry) listWait(m *member) time.Duration {
	shell := r.options.Shell
	switch c := m.catalog; {
	case c.Complete && (!m.expired || !shell), c.Late && !shell:
		return 0
	case m.fault != nil:
		return briefWait
	case shell && !c.Late && !c.Complete:
		return shellWait
	}
	return coldWait
}

// open waits for the run's turn, and greets the server. It returns once the first lists are read.
func (n *run) open(hello string, why purpose, predecessors []*run) {
	r := n.registry
	for _, earlier := range predecessors {
		<-earlier.gone
	}
	if why != forCalls {
		defer n.takeSlot()()
	}
	late := time.AfterFunc(coldWait, n.noteLate)
	defer late.Stop()
	if why == forLists {
		defer n.awaitOtherRegistries()()
	}

	r.mu.Lock()
	n.began = time.Now()
	n.deadline = time.AfterFunc(n.startup, n.overdue)
	r.mu.Unlock()
	defer n.deadline.Stop()
	if n.ctx.Err() == nil {
		n.greet(hello)
	}
	close(n.opened)
	<-n.listed
}

// takeSlot waits for a place among the members that are starting, or for a call.
func (n *run) takeSlot() (release func()) {
	select {
	case n.registry.slots <- struct{}{}:
		release = sync.OnceFunc(func() { <-n.registry.slots })
		time.AfterFunc(slotTime, release)
		return release
	case <-n.called:
	case <-n.ctx.Done():
	}
	return func() {}
}

// awaitOtherRegistries lets only one of a user's registries list a member at a
// time. If another has cached its catalog meanwhile, the run stops unstarted.
func (n *run) awaitOtherRegistries() (unlock func()) {
	r, m := n.registry, n.member
	r.mu.Lock()
	file := m.file
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(n.ctx, n.startup)
	defer cancel()
	go func() {
		waitFor(ctx, n.called, n.startup)
		cancel()
	}()
	unlock = r.cache.lock(ctx, file)

	cached, expired := r.cache.load(file, n.entry)
	r.mu.Lock()
	defer r.mu.Unlock()
	lacking := !m.catalog.Complete || m.expired
	if lacking && cached.Complete && !expired && !n.wanted && !n.ending {
		m.catalog, m.expired, m.unsaved, m.fault, m.attempts = cached, false, false, nil, 0
		r.changedSoon()
		n.stop(errStopped)
	}
	return unlock
}

// noteLate caches what is known of a member that a list has waited for in vain.
func (n *run) noteLate() {
	n.registry.mu.Lock()
	n.update(func(c *catalog) { c.Late = !c.Complete })
	n.registry.mu.Unlock()
	n.registry.save(n.member)
}

// overdue fails a run that is late with its tools. Subcommands have the limit of [run.listContext].
func (n *run) overdue() {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	if !n.canServe() && !n.hasCommands.Load() {
		n.failLocked(fmt.Errorf("it did not list its tools within %v", n.startup))
	}
}

// greet opens the conversation in the client's name, and tells the server what the client has told us.
func (n *run) greet(hello string) {
	r := n.registry
	r.mu.Lock()
	baseParams := n.baseParams
	r.mu.Unlock()
	method, params := mcp.Initialize, hello
	if baseParams != "" {
		method, params = mcp.Discover, baseParams
	} else if hello == "" {
		params = raw.Object(
			"protocolVersion", raw.Quote(mcp.LatestOld), "capabilities", "{}", "clientInfo", raw.Marshal(r.options.Info))
	}
	greeting, err := n.Call(n.ctx, method, params)
	told := factsOf(greeting)
	if slices.Contains(r.lineage, raw.String(told.ServerInfo, listKey)) {
		err = serverlist.ErrSelf
	} else if len(greeting) > maxGreeting {
		err = fmt.Errorf("its answer to %s is over the limit of %d MiB", method, maxGreeting>>20)
	}
	if err != nil {
		n.fail(err)
		return
	}
	n.noteGreeting(told)
	if baseParams == "" {
		n.Send(rpc.NewNotification(mcp.Initialized, ""))
		n.setLevel()
	} else if strings.Contains(told.Capabilities, "listChanged") {
		changes := mcp.Subscription{Methods: []string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged}}
		n.tell(n.NewID(), mcp.Listen, raw.Set(baseParams, changes.Filter(), "notifications"))
	}
}

func (n *run) noteGreeting(told facts) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	n.greeted = true
	n.update(func(c *catalog) {
		if c.ServerInfo != told.ServerInfo {
			c.Era = eraUnknown
		}
		c.Capabilities, c.ServerInfo, c.Instructions = told.Capabilities, told.ServerInfo, told.Instructions
	})
}
