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

	"github.com/tidwall/gjson"

	"mcpipe/lib/clientconfig"
	"mcpipe/lib/document"
)

// A List is what the files said at one moment.
type List struct {
	Path    string   // the user's own file, which may not exist
	Servers []Server // by name, with those that cannot be used
	// Broken has why each file could not be read.
	Broken map[string]error
	// Untrusted has the working folder's files that were passed over.
	Untrusted []Untrusted

	stamps map[string]stamp // of every path that was looked at
}

// Load reads the list. Config, or else $MCPORTER_CONFIG, names its only file,
// and the error is that of reading such a file.
func Load(host clientconfig.Host, config string) (*List, error) {
	own, err := clientconfig.Lookup(clientconfig.Registry)
	if err != nil {
		return nil, err
	}
	l := &loader{
		List: &List{Broken: map[string]error{}, stamps: map[string]stamp{}},
		host: host, client: own, servers: map[string]Server{},
	}
	variable, _ := host.Env(configVariable)
	if named := cmp.Or(config, variable); named != "" {
		l.Path = host.Abs(named)
		l.readLists(own.File(clientconfig.User, l.Path))
		l.readHeavy(filepath.Dir(l.Path))
		if err = l.Broken[l.Path]; !l.stamps[l.Path].exists {
			err = fmt.Errorf("the list %s does not exist", l.Path)
			l.Broken[l.Path] = err
		}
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
	host    clientconfig.Host
	client  *clientconfig.Client // the layout of the list's own files
	servers map[string]Server
	imports []string // the clients to import from, in order
}

func (l *loader) discover() {
	files := l.client.Files(l.host)
	l.Path = files[len(files)-1].Path
	folders := []string{filepath.Dir(l.Path), filepath.Join(l.host.Home, ".mcporter")}
	if xdg, _ := l.host.Env("XDG_CONFIG_HOME"); filepath.IsAbs(xdg) {
		folders = append(folders, filepath.Join(xdg, "mcporter"))
	}
	l.readLists(files...)
	for _, folder := range folders {
		l.watch(filepath.Join(folder, "mcporter.json")) // a new file may take the place of Path
		l.watch(filepath.Join(folder, "mcporter.jsonc"))
		l.readHeavy(folder)
	}
}

// readLists reads the list's own files. With none, everything is imported.
func (l *loader) readLists(files ...clientconfig.File) {
	found := false
	for _, file := range files {
		doc := l.open(file)
		found = found || doc != nil || l.Broken[file.Path] != nil
		if doc == nil {
			continue
		}
		imports, err := importsOf(doc.Get("imports"))
		if err == nil {
			err = l.readEntries(file, doc, false)
		}
		if err != nil {
			l.Broken[file.Path] = fmt.Errorf("%s: %w", file.Path, err)
			continue
		}
		l.imports = append(imports, l.imports...)
	}
	if !found {
		l.imports = defaultImports
	}
}

// readHeavy reads heavy/available below folder. A file of the same name in heavy/active makes one ordinary.
func (l *loader) readHeavy(folder string) {
	available := filepath.Join(folder, "heavy", "available")
	l.watch(available)
	files, _ := os.ReadDir(available) // most users have no such folder
	for _, f := range files {
		name, ok := strings.CutSuffix(f.Name(), ".json")
		if !ok {
			continue
		}
		active := filepath.Join(folder, "heavy", "active", name)
		file := l.client.File(clientconfig.User, filepath.Join(available, f.Name()))
		if doc := l.open(file); doc != nil {
			if err := l.readEntries(file, doc, !l.watch(active) && !l.watch(active+".json")); err != nil {
				l.Broken[file.Path] = fmt.Errorf("%s: %w", file.Path, err)
			}
		}
	}
}

func (l *loader) readEntries(file clientconfig.File, doc *document.Document, heavy bool) error {
	entries := doc.Get(file.Key...)
	if !entries.IsObject() && (entries.Exists() || doc.Get("servers").Exists() || doc.Get("mcp_servers").Exists()) {
		return errors.New(`the servers belong in a map named "mcpServers"`)
	}
	for _, m := range document.Members(entries) {
		s := l.ownEntry(file, m.Key, m.Value)
		s.Heavy = s.Heavy || heavy
		l.add(s)
	}
	return nil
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

// open returns a file's document, or nil if it is missing, broken or not trusted.
func (l *loader) open(file clientconfig.File) *document.Document {
	if !l.watch(file.Path) {
		return nil
	}
	data, err := document.ReadFile(file.Path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			l.Broken[file.Path] = err
		}
		return nil
	}
	doc, err := document.Parse(file.Client.Format, data)
	if err != nil {
		l.Broken[file.Path] = fmt.Errorf("%s: %w", file.Path, err)
		return nil
	}
	if file.Scope == clientconfig.Project && !l.trusted(file, doc) {
		return nil
	}
	return doc
}

// defaultImports are the clients that mcporter imports from, in its order.
var defaultImports = []string{"cursor", "claude", "claude-desktop", "codex", "windsurf", "opencode", "vscode"}

// importsOf reads "imports". As in mcporter, a list that is not empty only says who comes first.
func importsOf(v gjson.Result) ([]string, error) {
	if v.Type != gjson.Null && !v.IsArray() {
		return nil, errors.New(`"imports" must be a list of clients; [] imports nothing`)
	}
	var names []string
	for _, item := range v.Array() {
		name := item.String()
		if name == "claude-code" {
			name = "claude"
		}
		if _, err := clientconfig.Lookup(name); err != nil {
			return nil, fmt.Errorf(`"imports": %w`, err)
		}
		names = append(names, name)
	}
	if v.IsArray() && names == nil {
		return nil, nil
	}
	return append(names, defaultImports...), nil
}

// A stamp changes when a file does.
type stamp struct {
	exists         bool
	size, modified int64
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{true, info.Size(), info.ModTime().UnixNano()}
}

// watch notes how a path is before it is read, and reports whether it exists.
func (l *loader) watch(path string) bool {
	if _, noted := l.stamps[path]; !noted {
		l.stamps[path] = stampOf(path)
	}
	return l.stamps[path].exists
}

// Changed reports whether [Load] might now give another list.
func (l *List) Changed() bool {
	for path, was := range l.stamps {
		if stampOf(path) != was {
			return true
		}
	}
	return false
}
