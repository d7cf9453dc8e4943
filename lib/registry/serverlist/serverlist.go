// Package serverlist reads the user's list of servers: mcporter's files, its
// folder of heavy servers, and the configs of the clients that they import.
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
	"mcpipe/lib/internal/textfile"
)

// A List is what the files said at one moment.
type List struct {
	Path    string   // the user's own file, which may not exist
	Named   bool     // Path was given, and not looked for
	Servers []Server // by name, with those that cannot be used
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
	host := before.host
	own, _ := clients.Lookup(clients.Registry) // the table always has it
	var err error
	l := &loader{
		List:   &List{Broken: map[string]error{}, host: host, config: before.config, seen: map[string]fs.FileInfo{}},
		before: before, client: own, servers: map[string]Server{},
	}
	variable, _ := host.Env(configVariable)
	if named := cmp.Or(l.config, variable); named != "" {
		l.Path, l.Named = host.Abs(named), true
		if !l.watch(l.Path) {
			l.broke(l.Path, fmt.Errorf("the list %s does not exist", l.Path))
		}
		l.readLists(own.File(clients.User, l.Path))
		l.readHeavy(filepath.Dir(l.Path))
		err = l.Broken[l.Path]
	} else {
		l.discover()
	}
	l.readImports()
	l.Servers = slices.SortedFunc(maps.Values(l.servers), func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	return l.List, err
}

const configVariable = "MCPORTER_CONFIG"

// A loader reads the files from the strongest down, so the first entry of each name stands.
type loader struct {
	*List
	before  *List
	client  *clients.Client // the layout of the list's own files
	servers map[string]Server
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

func (l *loader) add(s Server) {
	if s.Skip == nil && l.isSelf(s) {
		s.Skip = ErrSelf
	}
	// A client's disabled entry does not hide another client's working one.
	if first, taken := l.servers[s.Name]; !taken || first.imported && errors.Is(first.Skip, ErrDisabled) {
		l.servers[s.Name] = s
	}
}

// openList is [loader.open] for one of the list's own files. It gives nil too if that is not trusted.
func (l *loader) openList(file clients.File) *configedit.Document {
	doc := l.open(file)
	if doc == nil || !l.fits(file, doc) || file.Scope == clients.Project && !l.trusted(file.Path, doc.Bytes(), file.EntriesIn(doc)) {
		return nil
	}
	return doc
}

// The limits on a file. A client's own may be larger, as some keep their history there.
const (
	maxFile    = 1 << 20
	maxServers = 2000
)

// open returns a file's document, or nil if it is missing or broken.
func (l *loader) open(file clients.File) *configedit.Document {
	if !l.watch(file.Path) {
		return nil
	}
	doc, err := l.parse(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.broke(file.Path, err)
	}
	return doc
}

func (l *loader) parse(file clients.File) (*configedit.Document, error) {
	if l.size(file.Path) > maxFile && (file.Client == l.client || file.Scope == clients.Project) {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", file.Path, maxFile>>20)
	}
	data, err := textfile.ReadBytes(file.Path)
	if err != nil {
		return nil, err
	}
	return file.Parse(data)
}

// fits reports whether a file's map of servers is within the limits, before it is decoded.
func (l *loader) fits(file clients.File, doc *configedit.Document) bool {
	servers, count := doc.Get(file.Key...), 0
	for range servers.ForEach {
		count++
	}
	fits := count <= maxServers && len(servers.Raw) <= maxFile
	if !fits {
		l.broke(file.Path, fmt.Errorf("%s is over the limit of %d servers, or %d MiB of them", file.Path, maxServers, maxFile>>20))
	}
	return fits
}
