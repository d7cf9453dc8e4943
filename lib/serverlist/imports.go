package serverlist

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clientconfig"
	"mcpipe/lib/document"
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

func (l *loader) readImports() {
	names := l.imports
	l.imports = nil
	for _, name := range names {
		client, err := clientconfig.Lookup(name)
		if err != nil || name == clientconfig.Registry || slices.Contains(l.imports, name) {
			continue
		}
		l.imports = append(l.imports, name)
		docs := map[string]*document.Document{} // one file may hold two scopes
		for _, file := range append(client.Files(l.host), l.olderFiles(client)...) {
			doc, read := docs[file.Path]
			if !read {
				doc = l.open(file)
				docs[file.Path] = doc
			}
			if doc == nil {
				continue
			}
			for _, entry := range entriesIn(file, doc) {
				r := resolver{host: l.host}
				s := r.resolve(entry)
				s.Source, s.imported = file.Path, true
				l.add(s)
			}
		}
	}
}

// entriesIn returns a file's entries. One that is for nothing but servers may
// have them under another client's key, or under none.
func entriesIn(file clientconfig.File, doc *document.Document) []clientconfig.Entry {
	if !slices.Contains([]string{"mcp.json", "mcp_config.json"}, strings.TrimPrefix(filepath.Base(file.Path), ".")) {
		return file.EntriesIn(doc)
	}
	for _, file.Key = range [][]string{file.Key, {"mcpServers"}, {"servers"}, {"mcp"}} {
		if doc.Get(file.Key...).Exists() {
			return file.EntriesIn(doc)
		}
	}
	file.Key = nil
	return slices.DeleteFunc(file.EntriesIn(doc), func(e clientconfig.Entry) bool { return e.Err != nil }) // a setting, then
}

// olderFiles returns the places where mcporter looks and the client itself does not.
func (l *loader) olderFiles(client *clientconfig.Client) []clientconfig.File {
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
	var files []clientconfig.File
	if l.host.Dir != l.host.Home {
		for _, name := range project {
			files = append(files, client.File(clientconfig.Project, filepath.Join(l.host.Dir, name)))
		}
	}
	if folder, _ := l.host.Env("OPENAI_WORKDIR"); folder != "" && client.Name == "opencode" {
		files = append(files, client.File(clientconfig.Project, filepath.Join(l.host.Abs(folder), project[0])))
	}
	for _, name := range home {
		files = append(files, client.File(clientconfig.User, filepath.Join(l.host.Home, name)))
	}
	return files
}
