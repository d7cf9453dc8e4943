package serverlist

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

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
		if _, err := clients.Lookup(name); err != nil {
			return nil, fmt.Errorf(`"imports": %w`, err)
		}
		names = append(names, name)
	}
	if v.IsArray() && names == nil {
		return nil, nil
	}
	return append(names, defaultImports...), nil
}

func (l *loader) readImports() {
	names := l.imports
	l.imports = nil
	for _, name := range names {
		client, err := clients.Lookup(name)
		if err != nil || name == clients.Registry || slices.Contains(l.imports, name) {
			continue
		}
		l.imports = append(l.imports, name)
		l.importFrom(client)
	}
}

func (l *loader) importFrom(client *clients.Client) {
	files := append(client.Files(l.host), l.olderFiles(client)...)
	docs := map[string]*configedit.Document{} // one file may hold two scopes
	for _, file := range files {
		if _, read := docs[file.Path]; !read {
			docs[file.Path] = l.open(file)
		}
	}
	files = slices.DeleteFunc(files, func(file clients.File) bool { return docs[file.Path] == nil })
	var switches switches
	for _, file := range files {
		l.readSwitches(&switches, file, docs[file.Path])
	}
	for _, file := range files {
		doc := docs[file.Path]
		if file = locate(file, doc); !l.fits(file, doc) {
			continue
		}
		entries := file.EntriesIn(doc)
		if file.Key == nil { // what is no server is a setting, then
			entries = slices.DeleteFunc(entries, func(e clients.Entry) bool { return e.Err != nil })
		}
		if len(entries) == 0 || file.Scope == clients.Project && !l.trusted(file.Path, doc.Bytes(), entries) {
			continue
		}
		for _, e := range entries {
			e.Disabled = e.Disabled || switches.disable(e.Name, file.Scope)
			l.add(l.server(file, e))
		}
	}
}

// locate returns file with the key that its servers are under. One
// that is for nothing else may have them under another client's key, or under none.
func locate(file clients.File, doc *configedit.Document) clients.File {
	if !slices.Contains([]string{"mcp.json", "mcp_config.json"}, strings.TrimPrefix(filepath.Base(file.Path), ".")) {
		return file
	}
	for _, file.Key = range [][]string{file.Key, {"mcpServers"}, {"servers"}, {"mcp"}, nil} {
		if doc.Get(file.Key...).Exists() {
			break
		}
	}
	return file
}

// olderFiles returns the places where mcporter looks and the client itself does not.
func (l *loader) olderFiles(client *clients.Client) []clients.File {
	var project, home []string
	switch client.Name {
	case "claude":
		project = []string{".claude/settings.local.json", ".claude/settings.json", ".claude/mcp.json"}
		home = project
	case "opencode":
		project, home = []string{".openai/config.json"}, []string{".config/openai/config.json"}
	case "windsurf":
		home = []string{".windsurf/mcp_config.json", ".config/.codeium/windsurf/mcp_config.json"}
	}
	var files []clients.File
	if l.host.Dir != l.host.Home {
		for _, name := range project {
			files = append(files, client.File(clients.Project, filepath.Join(l.host.Dir, name)))
		}
	}
	if folder, _ := l.host.Env("OPENAI_WORKDIR"); folder != "" && client.Name == "opencode" {
		files = append(files, client.File(clients.Project, filepath.Join(l.host.Abs(folder), project[0])))
	}
	for _, name := range home {
		files = append(files, client.File(clients.User, filepath.Join(l.host.Home, name)))
	}
	return files
}
