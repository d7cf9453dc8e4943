// Package registry is the end that serves all of a user's servers as one.
//
// Each server of the list is a member. The registry answers lists from catalogs,
// which are cached on disk, so a member starts only at its first call. It then
// runs behind stages of its own. Requests keep the client's ids, so an answer
// passes unchanged.
//
// Start with [Registry.Open]. router.go finds the member for a request, run.go
// holds the conversation with it, and refresh.go keeps its catalog true.
package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/limit"
	"mcpipe/lib/transport/child"
)

// Options are a registry's settings.
type Options struct {
	Info   mcp.Implementation
	Config string // the only file of the list, or "" to look for them
	// Server, if not nil, takes the place of the list. Nothing about it is cached.
	Server *serverlist.Server
	Fold   Mode
	Budget int  // tools that are listed under [Auto]
	Modern bool // answer server/discover whatever the members' eras
	Limits limit.Options
	Audit  *audit.Log // may be nil

	MaxMessage int
	Stderr     io.Writer // gets the members' lines, each after its name
	// Startup is how long a member may take to list its tools, unless its entry says.
	Startup time.Duration
	// HelpTime is how long a member that is mcp-exec may take to list all its subcommands, if that is more.
	HelpTime time.Duration
	// Shell is set for a command of the shell. It asks only once, so lists wait
	// longer for members that have no catalog. It shows members' faults itself.
	Shell bool
}

// A Registry serves one client.
type Registry struct {
	options    Options
	dir        string   // the working folder
	lineage    []string // see [lineageOf]
	client     rpc.Conn
	ctx        context.Context // ends when the conversation does
	cancel     context.CancelFunc
	running    sync.WaitGroup           // each run, and each reading of a list
	requests   rpc.Calls[serverRequest] // the members' requests, under the ids that the client knows
	slots      chan struct{}            // bounds the members that are starting only to be listed
	cache      cache
	identified atomic.Bool // the client's first request has been seen
	cutsOutput atomic.Bool // some member's results are cut, so read_more is listed
	reloading  sync.Mutex  // held while the list is read again; taken before mu

	mu       rpc.Mutex
	list     *serverlist.List // replaced only under both locks
	members  []*member        // by name
	byPrefix map[string]*member
	skipped  []serverlist.Server
	runs     map[string][]*run // all that have not hung up, by their member's name
	tools    *fold.Catalog     // nil when it must be made again
	clock    int               // counts calls, and requests of members
	clientState
	listState
}

// New reads the list, and starts nothing.
func New(options Options) (*Registry, error) {
	host, err := clients.ThisHost()
	if err != nil {
		return nil, err
	}
	list := &serverlist.List{}
	if options.Server != nil {
		list.Servers = []serverlist.Server{*options.Server}
	} else {
		list, err = serverlist.Load(host, options.Config)
	}
	if err != nil {
		return nil, err
	}
	if err := child.Protect(list.Path, options.Audit.Path()); err != nil {
		return nil, err
	}
	if !options.Shell { // a command is gone before anyone could read more
		options.Limits.Store = limit.NewStore()
	}
	r := &Registry{
		options: options, dir: host.Dir, lineage: lineageOf(list.Path),
		slots: make(chan struct{}, maxStarting), runs: map[string][]*run{},
		listState: listState{given: map[string][]string{}, answering: map[string]int{}},
	}
	r.cache.off = options.Server != nil
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.setList(list)
	return r, nil
}

// Open is an [rpc.End], for one use.
func (r *Registry) Open(client rpc.Conn) (rpc.Conn, error) {
	router := func(client rpc.Conn) (rpc.Conn, error) {
		r.client = client
		go r.poll()
		return rpc.Funcs{OnSend: r.fromClient, OnClose: r.close}, nil
	}
	var readMore rpc.Stage
	if store := r.options.Limits.Store; store != nil {
		readMore = store.Stage(r.cutsOutput.Load)
	}
	return rpc.Chain(readMore, fold.Over(r.toolsFor, limit.New(r.options.Limits))).To(router)(client)
}

func (r *Registry) close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for run := range r.allRuns {
		run.stop(cause)
	}
	if r.ctx.Err() == nil {
		r.cancel()
		go func() {
			r.running.Wait()
			r.client.Close(cause)
		}()
	}
}

// allRuns yields the runs that have not hung up. The lock must be held.
func (r *Registry) allRuns(yield func(*run) bool) {
	for _, runs := range r.runs {
		for _, run := range runs {
			if !yield(run) {
				return
			}
		}
	}
}

// pollInterval is how often the files are looked at while the client asks nothing.
const pollInterval = time.Second

// poll takes in edits of the list, and tries again the members that were down.
func (r *Registry) poll() {
	for tick := time.Tick(pollInterval); ; {
		select {
		case <-tick:
		case <-r.ctx.Done():
			return
		}
		r.reload()
		r.mu.Lock()
		if r.wantsLists && !r.options.Shell {
			r.listUnknown(maxBackoff)
		}
		r.mu.Unlock()
	}
}

// reload takes in any edits of the files.
func (r *Registry) reload() {
	r.reloading.Lock()
	defer r.reloading.Unlock()
	if list := r.list.Current(); list != r.list {
		r.setList(list)
	}
}

// setList makes the members those of list. One whose launch is as before keeps its process.
func (r *Registry) setList(list *serverlist.List) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.protect(list)
	cuts := func(s serverlist.Server) bool { return s.Stages.MaxOutput != "" }
	r.cutsOutput.Store(r.options.Limits.MaxOutput > 0 || slices.ContainsFunc(list.Servers, cuts))
	said, old := r.warnings(), map[string]*member{}
	for _, m := range r.members {
		old[m.key] = m
	}
	r.list, r.members, r.skipped, r.byPrefix = list, nil, nil, map[string]*member{}
	prefixes := prefixesOf(list.Servers)
	for i, s := range list.Servers {
		if s.Skip != nil {
			r.skipped = append(r.skipped, s)
			continue
		}
		key := keyOf(prefixes[i], s)
		m := old[key]
		delete(old, key)
		if m == nil {
			m = &member{name: s.Name, prefix: prefixes[i], key: key, catalog: &catalog{}}
		}
		m.entry = s
		r.members = append(r.members, m)
		r.byPrefix[m.prefix] = m
	}
	if r.identified.Load() {
		r.loadCatalogs()
	}
	for _, m := range old {
		m.removed = true
		if run := m.run; run != nil {
			run.stopIfIdle()
			run.handOver(r.byPrefix[m.prefix])
		}
	}
	if r.wantsLists {
		r.listUnknown(maxBackoff)
	}
	r.changed()
	for _, warning := range r.warnings() {
		if !slices.Contains(said, warning) {
			diag.Printf("%s", warning)
		}
	}
}

// warnings returns what stderr should say of the list.
func (r *Registry) warnings() []string {
	if r.list == nil {
		return nil
	}
	warnings := slices.Concat(r.fileNotes(), r.list.Notes)
	for _, s := range r.skipped {
		expected := errors.Is(s.Skip, serverlist.ErrDisabled) || errors.Is(s.Skip, serverlist.ErrClientHasIt)
		if !expected && !r.options.Shell {
			warnings = append(warnings, fmt.Sprintf("skipping %s in %s: %v", s.Name, s.Source, s.Skip))
		}
	}
	return warnings
}

// fileNotes returns what keeps whole files of servers from the user.
func (r *Registry) fileNotes() []string {
	var notes []string
	for _, err := range r.list.Broken {
		notes = append(notes, err.Error())
	}
	slices.Sort(notes)
	trust := "mcp-registry trust"
	if r.list.Named {
		trust += " -config " + strconv.Quote(r.list.Path)
	}
	for _, file := range r.list.Untrusted {
		notes = append(notes, fmt.Sprintf(
			"%s is not loaded, as it can start programs; the user can read it and run '%s' in %s",
			file.Path, trust, r.dir))
	}
	counts := func(s serverlist.Server) bool {
		return healthOf(s.Skip) == Failed || errors.Is(s.Skip, serverlist.ErrClientHasIt)
	}
	if len(r.members)+len(r.list.Broken) == 0 && !slices.ContainsFunc(r.skipped, counts) {
		notes = append(notes, "there are no servers yet; add one with "+
			`'mcp-cfg install -client registry -name NAME -- COMMAND', or under "mcpServers" in `+r.list.Path)
	}
	return notes
}
