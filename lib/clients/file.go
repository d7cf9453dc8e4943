package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/textfile"
)

// A Scope says for whom and where a file's servers count.
type Scope string

// The scopes.
const (
	User    Scope = "user"    // in every project
	Project Scope = "project" // from a file in Host.Dir or above it, which anyone may have put there
	Local   Scope = "local"   // in the repository of Host.Dir alone, but from the user's own file
)

// A File is one list of servers. The file itself may not exist.
type File struct {
	Client *Client
	Scope  Scope
	Path   string
	Key    []string // the path to the map of servers within the file
}

// File describes a file at any path that is laid out as the client's own are.
func (c *Client) File(scope Scope, path string) File { return File{c, scope, path, []string{c.key}} }

// Target returns the file in which the client looks for a new server.
func (c *Client) Target(h Host, scope Scope) (File, error) {
	switch {
	case !c.Has(scope):
		return File{}, fmt.Errorf("%s has no %s scope: use -scope user", c.Title, scope)
	case scope == Project:
		return c.File(scope, c.projectTarget(h)), nil
	case scope == Local:
		return File{c, scope, inUse(c.user(h)), []string{"projects", filepath.ToSlash(h.repository()), c.key}}, nil
	}
	places := c.user(h)
	if packaged := slices.DeleteFunc(slices.Clone(places), unpackaged); len(packaged) > 1 {
		return File{}, fmt.Errorf("%s is installed more than once: choose %s with -config-path",
			c.Title, strings.Join(packaged, " or "))
	}
	return c.File(scope, inUse(places)), nil
}

// projectTarget returns the nearest project file that the client reads within
// the checkout, or else a new one in the working folder.
func (c *Client) projectTarget(h Host) string {
	for _, folder := range h.folders(min(c.upward, toCheckout)) {
		path := inUse(in(folder, c.project...))
		if exists(path) && !slices.Contains(c.userFiles(h), path) {
			return path
		}
	}
	return inUse(in(h.Dir, c.project...))
}

// userFiles returns the user's files that the client reads, each once.
func (c *Client) userFiles(h Host) []string {
	paths := []string{inUse(c.user(h))}
	if c.also != nil {
		for _, path := range c.also(h) {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Root returns the folder of the project that has the file, or "" if its name is not that of a project's file.
func (f File) Root() string {
	for _, name := range slices.Backward(f.Client.project) { // the longer names come last
		if root, ok := strings.CutSuffix(f.Path, filepath.FromSlash("/"+name)); ok {
			return filepath.Clean(root + string(filepath.Separator))
		}
	}
	return ""
}

// FilesAt returns the lists of servers in the file at path, if its place or its name
// shows which client it belongs to. The registry's own list is no client's.
func FilesAt(h Host, path string) []File {
	for _, c := range All() {
		files := slices.DeleteFunc(c.Files(h), func(f File) bool { return f.Path != path })
		switch {
		case c.Name == Registry:
		case len(files) > 0:
			return files
		case c.File(Project, path).Root() != "":
			return []File{c.File(Project, path)}
		case c.names(h, filepath.Base(path)):
			return []File{c.File(User, path)}
		}
	}
	return nil
}

// names reports whether a file of this name can only be the client's.
func (c *Client) names(h Host, name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".toml":
		return c.Format == configedit.TOML
	case ".yaml", ".yml":
		return c.Format == configedit.YAML
	}
	common := name == "mcp.json" || name == "settings.json" || name == "mcp_config.json"
	return !common && name == filepath.Base(c.user(h)[0])
}

// inUse picks the first place that has a file, else the first that has its
// folder, else the first.
func inUse(places []string) string {
	i := slices.IndexFunc(places, exists)
	if i < 0 {
		i = slices.IndexFunc(places, func(path string) bool { return exists(filepath.Dir(path)) })
	}
	return places[max(i, 0)]
}

// Files returns every list that the client reads, whether or not its file
// exists yet. Of two servers with one name, the client uses the earlier.
func (c *Client) Files(h Host) []File {
	var files []File
	if local, err := c.Target(h, Local); err == nil {
		files = append(files, local)
	}
	user := c.userFiles(h)
	for _, folder := range h.folders(c.upward) {
		for _, path := range slices.Backward(in(folder, c.project...)) { // OpenCode lets the later file win
			if !slices.Contains(user, path) { // in HOME, the project's file may be the user's
				files = append(files, c.File(Project, path))
			}
		}
	}
	for _, path := range user {
		files = append(files, c.File(User, path))
	}
	return files
}

// Found reports whether the client seems to be installed on this machine.
func (c *Client) Found(h Host) bool {
	path := inUse(c.user(h))
	if folder := filepath.Dir(path); exists(path) || folder != filepath.Clean(h.Home) && exists(folder) {
		return true
	}
	if c.folder != "" && exists(h.home(c.folder)) {
		return true
	}
	_, err := exec.LookPath(c.program)
	return err == nil
}

// Entries reads the file's servers, in its order (by name for TOML). A file
// that does not exist has none. A bad entry is returned with its Err set.
func (f File) Entries() ([]Entry, error) {
	data, err := textfile.ReadBytes(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	doc, err := f.Parse(data)
	if err != nil {
		return nil, err
	}
	return f.EntriesIn(doc), nil
}

// Bounds on a map of servers, whose entries take far more memory once decoded.
const (
	maxServerText   = 4 << 20
	maxServerValues = 100_000 // counted by commas, and by the $ of references
)

// Parse reads the file's bytes. An error names the file.
func (f File) Parse(data []byte) (*configedit.Document, error) {
	doc, err := configedit.Parse(f.Client.Format, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	text := doc.Get(f.Key...).Raw
	if len(text) > maxServerText || strings.Count(text, ",")+strings.Count(text, "$") > maxServerValues {
		return nil, fmt.Errorf("%s: its servers are over the limit of 4 MiB or 100,000 values", f.Path)
	}
	return doc, nil
}

// EntriesIn is Entries for a file that is already parsed.
func (f File) EntriesIn(doc *configedit.Document) []Entry {
	var entries []Entry
	for _, m := range configedit.Members(doc.Get(f.Key...)) {
		members := []configedit.Member{m}
		if f.Client.nests(m) {
			members = configedit.Members(m.Value)
		}
		for _, m := range members {
			if !builtIn(m.Value) {
				entries = append(entries, f.Client.Decode(m.Key, m.Value))
			}
		}
	}
	return entries
}

// Locate returns the path within doc of the entry with the given name: where
// it is, or else where it belongs.
func (f File) Locate(doc *configedit.Document, name string) []string {
	nested := slices.Concat(f.Key, []string{nestKey, name})
	if slices.Contains(f.Client.reserved, nestKey) && doc.Get(nested...).IsObject() {
		return nested
	}
	return slices.Concat(f.Key, []string{name})
}

// nestKey is where a client that reserves this name keeps more servers.
const nestKey = "servers"

func (c *Client) nests(m configedit.Member) bool {
	return m.Key == nestKey && slices.Contains(c.reserved, nestKey)
}
