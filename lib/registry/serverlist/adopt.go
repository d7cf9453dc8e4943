package serverlist

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/raw"
)

// A Candidate is a client's server that could move into the list.
type Candidate struct {
	File  clients.File
	Entry clients.Entry
	// Stays is why it cannot move, or nil.
	Stays error
	// As is its name in the list, once [List.Merge] has put it there.
	As string
	// Notes tell how it will differ, each as words that follow its name.
	Notes []string

	server   Server
	exported string
}

// Variables returns the variables that the server asks for, as [List.Variables] does.
func (c *Candidate) Variables() []string { return (&List{Servers: []Server{c.server}}).Variables() }

// Candidates returns every server that a client has here, but for the registry itself.
// The registry's entry is to have the given name.
func (l *List) Candidates(client *clients.Client, name string) ([]*Candidate, error) {
	loader := newLoader(l)
	loader.Path = l.Path
	permissions := loader.permissionsOf(client)
	var candidates []*Candidate
	for _, file := range client.Files(l.host) {
		doc := loader.open(file)
		if err := loader.Broken[file.Path]; err != nil && file.Scope == clients.User {
			return nil, err
		}
		if doc == nil {
			continue
		}
		for _, e := range file.EntriesIn(doc) {
			c := &Candidate{File: file, Entry: e}
			if IsRegistry(e.Argv()) && (file.Scope != clients.User || loader.isSelf(loader.server(file, e))) {
				continue
			}
			c.Stays = cmp.Or(loader.prepare(c, permissions), permissions.refuse(name))
			candidates = append(candidates, c)
		}
	}
	return candidates, nil
}

// prepare puts a candidate into the list's spelling, and returns why it cannot move.
// It reads the result back, so a server moves only if it then starts exactly as before.
func (l *loader) prepare(c *Candidate, permissions *permissions) error {
	if c.File.Scope != clients.User {
		return errors.New("it belongs to this project, and the list is for all of them")
	}
	s, ask := l.imported(c.File, c.Entry, permissions)
	if s.Skip != nil {
		return s.Skip
	}
	if l.isSelf(s) {
		return ErrSelf
	}
	c.server, c.exported = s, l.newReader(c.File, c.Entry).export()
	if strings.Contains(c.exported, "${workspace") {
		return errors.New("only its client knows its ${workspaceFolder}")
	}
	again := l.ownServer(s.Name, c.exported)
	if again.Skip != nil || !sameLaunch(s.Launch, again.Launch) {
		return errors.New("it would not start in the same way from the list; give its files by their full paths")
	}
	c.server.Stages.Ask = union(s.Stages.Ask, ask)
	if s.Allowed != nil || len(s.Blocked) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("keeps the denials of %s, now for every client", c.File.Client.Title))
	}
	if len(ask) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf(`keeps the questions of %s, as "ask"`, c.File.Client.Title))
	}
	for _, m := range configedit.Members(c.Entry.Settings) {
		if !knownKeys()[m.Key] && (m.Key != "timeout" || s.Startup == 0) {
			c.Notes = append(c.Notes, fmt.Sprintf("loses its %q, which only %s reads", m.Key, c.File.Client.Title))
		}
	}
	_, err := withRules(c.exported, c.server)
	return err
}

// ownServer reads an entry as if it were in the user's list.
func (l *loader) ownServer(name, object string) Server {
	return l.server(l.client.File(clients.User, l.Path), l.client.Decode(name, gjson.Parse(object)))
}

// sameLaunch compares two launches but for their rules on tools.
func sameLaunch(was, now Launch) bool {
	if was.OAuth.RedirectURL == "" { // the client's own default is not known
		now.OAuth.RedirectURL = ""
	}
	if was.Dir != "" {
		was.Dir, now.Dir = filepath.Clean(was.Dir), filepath.Clean(now.Dir)
	}
	now.Allowed, now.Blocked, now.Stages.Ask = was.Allowed, was.Blocked, was.Stages.Ask
	return reflect.DeepEqual(was, now)
}

// Merge returns doc, which is the user's list, with each candidate that can move.
// Twins become one entry, which denies all that any of them does. A different server
// whose name is taken gets the name of its client added.
func (l *List) Merge(doc *configedit.Document, candidates []*Candidate) (*configedit.Document, error) {
	loader := newLoader(l)
	loader.Path = l.Path
	taken, twins := map[string]bool{}, map[string]string{} // twins has the name for each identity
	for _, s := range l.Servers {
		taken[s.Name] = !s.origin.imported && s.Source != l.Path
	}
	for _, m := range configedit.Members(doc.Get("mcpServers")) {
		taken[m.Key] = true
		if s := loader.ownServer(m.Key, m.Value.Raw); s.Skip == nil {
			identity := loader.identity(s.origin)
			twins[identity] = cmp.Or(twins[identity], m.Key)
		}
	}
	for _, c := range candidates {
		if c.Stays != nil {
			continue
		}
		identity := loader.identity(c.server.origin)
		var object string
		if twin := twins[identity]; twin != "" {
			c.As, object = twin, doc.Get("mcpServers", twin).Raw
			object, c.Stays = withRules(object, merged(loader.ownServer(twin, object), c.server))
		} else {
			c.As = freeName(c, taken)
			object, c.Stays = withRules(c.exported, c.server)
			taken[c.As], twins[identity] = true, c.As
		}
		if c.Stays != nil || configedit.Equal(doc.Get("mcpServers", c.As), gjson.Parse(object)) {
			continue
		}
		var err error
		doc, err = doc.Set([]string{"mcpServers", c.As}, object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l.Path, err)
		}
	}
	return doc, nil
}

func freeName(c *Candidate, taken map[string]bool) string {
	name := c.Entry.Name
	for n := 1; taken[name]; n++ {
		name = c.Entry.Name + "-" + c.File.Client.Name
		if n > 1 {
			name += "-" + strconv.Itoa(n)
		}
	}
	return name
}

// merged returns s with the denials of its twin, and with the time and the environment that either needs.
func merged(s, twin Server) Server {
	s.narrow(twin.Allowed, twin.Blocked)
	s.Stages.Ask, s.Startup = union(s.Stages.Ask, twin.Stages.Ask), max(s.Startup, twin.Startup)
	narrowness := func(s Server) int { return slices.Index(clients.Inheritances, s.origin.inherits) }
	if narrowness(twin) < narrowness(s) {
		s.origin.inherits = twin.origin.inherits
	}
	return s
}

// withRules returns an entry of the list with the settings of s that twins may differ in.
func withRules(object string, s Server) (string, error) {
	if s.Allowed != nil && len(s.Blocked) > 0 { // mcporter refuses an entry with both
		isGlob := func(name string) bool {
			return strings.ContainsAny(name, "*?[") && name != "prompt:*" && name != "resource:*"
		}
		if slices.ContainsFunc(s.Allowed, isGlob) {
			return "", errors.New("it allows tools by a pattern and also denies some, which one entry cannot say")
		}
		blocked := coveredBy(s.Allowed, s.Blocked)
		isBlocked := func(name string) bool { return slices.Contains(blocked, name) }
		s.Allowed, s.Blocked = slices.DeleteFunc(slices.Clone(s.Allowed), isBlocked), nil
	}
	for _, key := range slices.Concat(clients.AllowKeys, clients.BlockKeys, []string{"inheritEnv", "inherit_env"}) {
		object = raw.Delete(object, key)
	}
	if s.Allowed != nil {
		object = raw.Set(object, raw.Marshal(s.Allowed), "allowedTools")
	}
	if len(s.Blocked) > 0 {
		object = raw.Set(object, raw.Marshal(s.Blocked), "blockedTools")
	}
	if len(s.Stages.Ask) > 0 {
		object = raw.Set(object, raw.Marshal(s.Stages.Ask), "ask")
	}
	if s.Startup > 0 {
		object = raw.Set(object, strconv.FormatInt(s.Startup.Milliseconds(), 10), "startup_timeout_ms")
	}
	if s.origin.inherits != "" && s.URL == "" {
		object = raw.Set(object, raw.Quote(string(s.origin.inherits)), "inheritEnv")
	}
	return object, nil
}
