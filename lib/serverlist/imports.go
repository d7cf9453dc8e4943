package serverlist

import (
	"path/filepath"
	"slices"

	"mcpipe/lib/clientconfig"
	"mcpipe/lib/document"
)

func (l *loader) readImports() {
	for i, name := range l.imports {
		client, err := clientconfig.Lookup(name)
		if err != nil || name == clientconfig.Registry || slices.Index(l.imports, name) < i {
			continue
		}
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
			for _, entry := range file.EntriesIn(doc) {
				r := resolver{host: l.host}
				s := r.resolve(entry)
				s.Source, s.imported = file.Path, true
				l.add(s)
			}
		}
	}
}

// olderFiles returns the places where mcporter looks and the client itself does not.
func (l *loader) olderFiles(client *clientconfig.Client) []clientconfig.File {
	var project, home []string
	switch client.Name {
	case "claude":
		project = []string{".claude/settings.local.json", ".claude/settings.json", ".claude/mcp.json"}
		home = project
	case "windsurf":
		home = []string{".windsurf/mcp_config.json", ".config/.codeium/windsurf/mcp_config.json"}
	}
	var files []clientconfig.File
	if l.host.Dir != l.host.Home {
		for _, name := range project {
			files = append(files, client.File(clientconfig.Project, filepath.Join(l.host.Dir, name)))
		}
	}
	for _, name := range home {
		files = append(files, client.File(clientconfig.User, filepath.Join(l.host.Home, name)))
	}
	return files
}
