// Package serverlist reads the user's list of servers: mcporter's files, its
// folder of heavy servers, and the configs of the clients that they import.
// mcp-registry(5) describes the format.
//
// Start with [Load], which reads the files in order of precedence. entry.go turns
// one entry into a [Server]. permissions.go and denials.go carry over what a client
// forbids, and inherit.go decides which variables each server gets. adopt.go goes
// the other way: it writes clients' entries into the list, for mcp-cfg.
package serverlist

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

// A List is what the files said at one moment.
type List struct {
	Path    string   // the user's own file, which may not exist
	Named   bool     // Path was given, and not looked for
	Servers []Server // by name, with those that cannot be used
	// Owner is the client whose file Path is, or nil for a list in our own format.
	Owner *clients.Client
	// Broken has why each file could not be read.
	Broken map[string]error
	// Notes tell of what was passed over without skipping a server, a sentence each.
	Notes []string
	// Untrusted has the working folder's files that were passed over.
	Untrusted []Untrusted
	// Sources has the files and folders, beside Path, through which a writer could run code.
	Sources []string

	host    clients.Host
	config  string
	reader  *clients.Client        // the client that [List.For] was given, or nil
	imports []string               // the clients to import from, in order
	seen    map[string]fs.FileInfo // every path that was looked at; nil if it was missing
}

// Load reads the list. Config, or else $MCPORTER_CONFIG, names its only file,
// and the error is that of reading such a file.
func Load(host clients.Host, config string) (*List, error) {
	return reread(&List{host: host, config: config})
}

// reread reads the files again. What came from one that is now broken, as it is
// halfway through an edit, stays as it was.
func reread(before *List) (*List, error) {
	l := newLoader(before)
	var err error
	if l.Named {
		l.readNamed()
		err = l.Broken[l.Path]
	} else {
		l.discover()
	}
	l.readImports()
	for _, name := range slices.Sorted(maps.Keys(l.servers)) {
		l.Servers = append(l.Servers, l.servers[name])
	}
	l.fitToReader()
	l.withhold()
	for _, s := range l.Servers {
		if s.Skip == nil {
			l.Notes = append(l.Notes, s.origin.notes...)
		}
	}
	return l.List, err
}

func newLoader(before *List) *loader {
	own, _ := clients.Lookup(clients.Registry) // the table always has it
	l := &loader{
		List: &List{
			Broken: map[string]error{}, seen: map[string]fs.FileInfo{},
			host: before.host, config: before.config, reader: before.reader,
		},
		before: before, client: own,
		servers: map[string]Server{}, docs: map[string]*configedit.Document{}, named: map[string]bool{},
	}
	variable, _ := l.host.Env(configVariable)
	if named := cmp.Or(l.config, variable); named != "" {
		l.Path, l.Named = l.host.Abs(named), true
	}
	return l
}

const configVariable = "MCPORTER_CONFIG"

// A loader reads the files from the strongest down, so the first entry of each name stands.
type loader struct {
	*List
	before  *List
	client  *clients.Client // the layout of the list's own files
	servers map[string]Server
	docs    map[string]*configedit.Document // each file that was opened; nil if it is broken
	named   map[string]bool                 // the variables that any entry asks for, even one that is hidden
}

// readNamed reads the one file that the user named. It may be any client's.
func (l *loader) readNamed() {
	if !l.watch(l.Path) {
		l.broke(l.Path, fmt.Errorf("the list %s does not exist", l.Path))
	}
	if files := l.clientFiles(); len(files) > 0 {
		l.Owner = files[0].Client
		l.importFrom(l.Owner, files)
		return
	}
	l.readLists(l.client.File(clients.User, l.Path))
	l.readHeavy(filepath.Dir(l.Path))
}

func (l *loader) discover() {
	files := l.client.Files(l.host)
	l.Path = files[len(files)-1].Path
	l.readLists(files...)
	for _, folder := range append([]string{filepath.Dir(l.Path)}, l.homeFolders()...) {
		l.watch(filepath.Join(folder, "mcporter.json")) // a new file may take the place of Path
		l.watch(filepath.Join(folder, "mcporter.jsonc"))
		l.readHeavy(folder)
	}
}

// homeFolders returns the places of the user's own list.
func (l *loader) homeFolders() []string {
	folders := []string{filepath.Join(l.host.Home, ".mcporter")}
	if xdg, _ := l.host.Env("XDG_CONFIG_HOME"); filepath.IsAbs(xdg) {
		folders = append(folders, filepath.Join(xdg, "mcporter"))
	}
	return folders
}

// readLists reads the list's own files. With none, everything is imported.
func (l *loader) readLists(files ...clients.File) {
	found := false
	for _, file := range files {
		doc := l.openList(file)
		if doc != nil {
			l.readList(file, doc)
		}
		// One of the working folder that is broken from the start was never trusted, and has no say.
		broken := l.Broken[file.Path] != nil && (file.Scope != clients.Project || l.before.seen != nil)
		if broken {
			l.imports = append(l.imports, l.before.imports...)
		}
		found = found || doc != nil || broken
	}
	if !found {
		l.imports = defaultImports
	}
}

func (l *loader) readList(file clients.File, doc *configedit.Document) {
	imports, err := importsOf(doc.Get("imports"))
	for _, m := range configedit.Members(doc.Get()) {
		if !slices.Contains([]string{"mcpServers", "imports", "daemonIdleTimeoutMs"}, m.Key) && !isComment(m.Key) {
			l.note("%s has the unknown key %q, which is ignored", file.Path, m.Key)
		}
	}
	if err != nil {
		l.broke(file.Path, fmt.Errorf("%s: %w", file.Path, err))
	} else if l.readEntries(file, doc, false) {
		l.imports = append(imports, l.imports...)
	}
}

// readHeavy reads heavy/available below folder. A file of the same name in heavy/active makes one ordinary.
func (l *loader) readHeavy(folder string) {
	available := filepath.Join(folder, "heavy", "available")
	scope := clients.User
	switch exists := l.watch(available); {
	case slices.Contains(l.homeFolders(), folder):
	case cameLater(available, exists):
		scope = clients.Project
	default:
		l.Sources = append(l.Sources, available)
	}
	files, _ := os.ReadDir(available) // most users have no such folder
	for _, f := range files {
		name, ok := strings.CutSuffix(f.Name(), ".json")
		if !ok {
			continue
		}
		active := filepath.Join(folder, "heavy", "active", name)
		file := l.client.File(scope, filepath.Join(available, f.Name()))
		if doc := l.openList(file); doc != nil {
			l.readEntries(file, doc, !l.watch(active) && !l.watch(active+".json"))
		}
	}
}

func (l *loader) readEntries(file clients.File, doc *configedit.Document, heavy bool) (ok bool) {
	entries := doc.Get(file.Key...)
	misplaced := func(m configedit.Member) bool { return m.Value.IsObject() }
	if !entries.IsObject() && (entries.Exists() || slices.ContainsFunc(configedit.Members(doc.Get()), misplaced)) {
		l.broke(file.Path, fmt.Errorf(`%s: the servers belong in a map named "mcpServers"`, file.Path))
		return false
	}
	l.noteRepeats(file, doc)
	for _, m := range configedit.Members(entries) {
		s := l.server(file, l.client.Decode(m.Key, m.Value))
		s.Heavy = s.Heavy || heavy
		l.add(s)
	}
	return true
}

// broke notes why a file cannot be read, and keeps the servers that it had.
func (l *loader) broke(path string, err error) {
	l.Broken[path] = err
	for _, s := range l.before.Servers {
		if s.Source == path {
			l.add(s)
		}
	}
}

func (l *loader) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

// noteRepeats tells of names that a file has twice.
func (l *loader) noteRepeats(file clients.File, doc *configedit.Document) {
	count := map[string]int{}
	for name := range doc.Get(file.Key...).ForEach {
		count[name.Str]++
		if count[name.Str] == 2 {
			l.note("%s has %s more than once, and only the last counts", file.Path, name.Str)
		}
	}
}

// add takes a server, unless a stronger file has one of its name.
func (l *loader) add(s Server) {
	for _, name := range s.origin.names {
		l.named[l.variableKey(name)] = true
	}
	if s.Skip == nil && l.isSelf(s) {
		s.Skip = ErrSelf
	}
	first, taken := l.servers[s.Name]
	switch {
	case !taken:
		l.servers[s.Name] = s
	case first.origin.imported && errors.Is(first.Skip, ErrDisabled) &&
		first.origin.file.Client != s.origin.file.Client:
		l.servers[s.Name] = s // one client's disabled entry does not hide another's
	case onPurpose(s.Skip) || onPurpose(first.Skip):
	default:
		if first.origin.imported && sameProgram(first.origin, s.origin) { // then what either client denies is denied
			first.narrow(s.Allowed, s.Blocked)
			l.servers[s.Name] = first
		}
		if l.identity(first.origin) != l.identity(s.origin) {
			l.note("%s in %s is hidden by a different server of that name in %s; rename one",
				s.Name, s.Source, first.Source)
		}
	}
}

// openList is [loader.open] for one of the list's own files. It gives nil too if that is not trusted.
func (l *loader) openList(file clients.File) *configedit.Document {
	doc := l.open(file)
	if doc == nil || !l.fits(file, doc) {
		return nil
	}
	if file.Scope == clients.Project && !l.trusted(file.Path, doc.Bytes(), file.EntriesIn(doc)) {
		return nil
	}
	return doc
}
