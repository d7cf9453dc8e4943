// Package registry is the end that serves all of a user's servers as one.
//
// The router speaks its client's era and answers every list from catalogs that
// are cached on disk. A member starts at its first call, behind its own rules,
// era and keep stages. Requests keep the client's ids, so an answer passes unchanged.
package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/limit"
	"mcpipe/lib/transport/child"
)

// Options are a registry's settings.
type Options struct {
	Info   mcp.Implementation
	Config string // the only file of the list, or "" to look for them
	Fold   Mode
	Budget int  // tools that are listed under [Auto]
	Modern bool // answer server/discover whatever the members' eras
	Limits limit.Options

	MaxMessage int
	Stderr     io.Writer // gets the members' lines, each after its name
	// Startup is how long a member may take to list its tools, unless its entry says.
	Startup time.Duration
	// Interactive is for a command, which asks once and shows members' faults
	// itself: lists wait longer for members that have no catalog yet.
	Interactive bool
}

// A Registry serves one client.
type Registry struct {
	options  Options
	dir      string   // the working folder
	lineage  []string // see [lineageOf]
	client   rpc.Conn
	ctx      context.Context // ends when the conversation does
	cancel   context.CancelFunc
	running  sync.WaitGroup      // each run, and each survey
	asked    rpc.Calls[question] // the members' requests, under the ids that the client knows
	slots    chan struct{}       // for members that are starting only to be listed
	reloads  sync.Mutex          // held while the list is read again
	pruneOld sync.Once

	mu       rpc.Mutex
	list     *serverlist.List
	members  []*member // by name
	byPrefix map[string]*member
	skipped  []serverlist.Server
	runs     map[*run]bool       // all that have not hung up
	tools    *fold.Catalog       // nil when it must be made again
	given    map[string][]string // by method, each list that the client has asked for, as it knows it
	clock    int                 // counts calls and questions
	flat     bool                // the client has asked for the flat list
	session
}

// New reads the list and the cached catalogs, and starts nothing.
func New(options Options) (*Registry, error) {
	host, err := clients.ThisHost()
	if err != nil {
		return nil, err
	}
	list, err := serverlist.Load(host, options.Config)
	if err != nil {
		return nil, err
	}
	if err := child.Protect(list.Path); err != nil {
		return nil, err
	}
	r := &Registry{
		options: options, dir: host.Dir, lineage: lineageOf(list.Path), slots: make(chan struct{}, maxStarting),
		runs: map[*run]bool{}, given: map[string][]string{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.adopt(list)
	return r, nil
}

// Open is an [rpc.End], for one use.
func (r *Registry) Open(client rpc.Conn) (rpc.Conn, error) {
	router := func(client rpc.Conn) (rpc.Conn, error) {
		r.client = client
		go r.watchList()
		return rpc.Funcs{OnSend: r.fromClient, OnClose: r.close}, nil
	}
	return fold.Over(r.catalog, limit.New(r.options.Limits)).To(router)(client)
}

func (r *Registry) close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for run := range r.runs {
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

// pollList is how often the files are looked at while the client asks nothing.
const pollList = time.Second

func (r *Registry) watchList() {
	for tick := time.Tick(pollList); ; {
		select {
		case <-tick:
			r.reload()
		case <-r.ctx.Done():
			return
		}
	}
}

// reload takes in any edits of the files.
func (r *Registry) reload() {
	r.reloads.Lock()
	defer r.reloads.Unlock()
	if list := r.list.Current(); list != r.list { // it is replaced only under both locks
		r.adopt(list)
	}
}

// adopt makes the members those of list. One whose launch is as before keeps its process.
func (r *Registry) adopt(list *serverlist.List) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range list.Sources {
		if err := child.Protect(file); err != nil {
			diag.Printf("%v", err)
		}
	}
	said, old := r.notes(), map[string]*member{}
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
		if delete(old, key); m == nil {
			m = newMember(prefixes[i], key, s)
		}
		m.entry, r.members, r.byPrefix[m.prefix] = s, append(r.members, m), m
	}
	for _, m := range old {
		m.removed = true
		if run := m.run; run != nil {
			run.rest()
			run.handOver(r.byPrefix[m.prefix])
		}
	}
	if len(r.given) > 0 {
		r.surveyCold()
	}
	r.changed()
	for _, note := range r.notes() {
		if !slices.Contains(said, note) {
			diag.Printf("%s", note)
		}
	}
}

// notes returns what the user should know of the list.
func (r *Registry) notes() []string {
	if r.list == nil {
		return nil
	}
	notes := r.fileNotes()
	for _, s := range r.skipped {
		if !errors.Is(s.Skip, serverlist.ErrDisabled) && !r.options.Interactive {
			notes = append(notes, fmt.Sprintf("skipping %s in %s: %v", s.Name, s.Source, s.Skip))
		}
	}
	return notes
}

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
		notes = append(notes, fmt.Sprintf("%s is not loaded, as it can start programs; the user can read it and run '%s' in %s",
			file.Path, trust, r.dir))
	}
	if len(r.members)+len(r.list.Broken) == 0 && !slices.ContainsFunc(r.skipped, func(s serverlist.Server) bool { return healthOf(s.Skip) == Failed }) {
		notes = append(notes, fmt.Sprintf("there are no servers yet; add one with 'mcp-cfg install -client registry -name NAME -- COMMAND', "+
			`or under "mcpServers" in %s`, r.list.Path))
	}
	return notes
}
