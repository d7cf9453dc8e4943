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
		l.importFrom(client, append(client.Files(l.host), l.olderFiles(client)...))
	}
}

// importFrom adds the servers in files of one client, under that client's permissions.
func (l *loader) importFrom(client *clients.Client, files []clients.File) {
	var permissions *permissions // read only if there is a server
	for _, file := range files {
		doc := l.open(file)
		if doc == nil {
			continue
		}
		file = locate(file, doc)
		if !l.fits(file, doc) {
			continue
		}
		entries := file.EntriesIn(doc)
		if file.Key == nil { // what is no server is a setting, then
			entries = slices.DeleteFunc(entries, func(e clients.Entry) bool { return e.Err != nil })
		}
		needsTrust := file.Scope == clients.Project && file.Path != l.Path
		if len(entries) == 0 || needsTrust && !l.trusted(file.Path, doc.Bytes(), entries) {
			continue
		}
		if permissions == nil {
			permissions = l.permissionsOf(client)
		}
		l.noteRepeats(file, doc)
		for _, e := range entries {
			s, _ := l.imported(file, e, permissions)
			l.add(s)
		}
	}
}

// imported reads a client's entry. It also returns the globs of the tools that the client asks about.
func (l *loader) imported(file clients.File, e clients.Entry, p *permissions) (s Server, ask []string) {
	e.Disabled = e.Disabled || p.switchedOff(e.Name, file.Scope)
	s = l.server(file, e)
	switch {
	case s.Skip != nil:
	case p.err != nil:
		s.Skip = fmt.Errorf("the permissions of %s cannot be read: %w", file.Client.Title, p.err)
	default:
		ask = p.apply(&s, false)
	}
	return s, ask
}

// clientFiles returns the lists of servers in the named file, if that is a client's and not ours.
func (l *loader) clientFiles() []clients.File {
	files := clients.FilesAt(l.host, l.Path)
	if len(files) > 0 && files[0].Client.Format != configedit.JSON {
		return files
	}
	doc := l.open(l.client.File(clients.User, l.Path))
	switch {
	case doc == nil || doc.Get("imports").Exists():
		return nil
	case len(files) > 0 || doc.Get("mcpServers").Exists():
		return files
	}
	for _, client := range clients.All() { // the key of its servers tells
		file := client.File(clients.User, l.Path)
		if client.Format == configedit.JSON && doc.Get(file.Key...).IsObject() {
			return []clients.File{file}
		}
	}
	return nil
}

// locate returns file with the key that its servers are under. As in mcporter, a file
// that holds nothing but servers may have them under another client's key, or under none.
func locate(file clients.File, doc *configedit.Document) clients.File {
	name := strings.TrimPrefix(filepath.Base(file.Path), ".")
	if name != "mcp.json" && name != "mcp_config.json" {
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
