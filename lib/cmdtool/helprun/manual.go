package helprun

import (
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/transport/child"
)

// Renderer returns the command that turns roff on its input into text, or nil.
func Renderer() []string {
	for _, argv := range [][]string{
		{"mandoc", "-T", "ascii", "-O", "width=200"},
		{"man", "-E", "ascii", "--no-hyphenation", "--no-justification", "-l", "-"},
	} {
		if path, err := child.LookPath(argv[0]); err == nil {
			argv[0] = path
			return argv
		}
	}
	return nil
}

// A manual finds the pages that were installed with one program. The system's
// pages are not consulted for a program elsewhere, which may only share a name.
type manual struct {
	program string

	once  sync.Once
	pages map[string]string // from a page's name to its file
}

func (r *Reader) manualOf(program string) *manual {
	m, _ := r.manuals.LoadOrStore(program, &manual{program: program})
	return m.(*manual)
}

// roots returns the folders that may hold the program's pages, the likeliest first.
func (m *manual) roots() []string {
	var roots []string
	resolved, _ := filepath.EvalSymlinks(m.program)
	for _, path := range []string{m.program, resolved} {
		prefix := filepath.Dir(filepath.Dir(path))
		if prefix == "/" {
			prefix = "/usr"
		}
		roots = append(roots, filepath.Join(prefix, "share", "man"), filepath.Join(prefix, "man"))
	}
	// On macOS, /usr/bin/git and the like are shims for Apple's developer tools.
	if runtime.GOOS == "darwin" && filepath.Dir(m.program) == "/usr/bin" {
		roots = append(roots, "/Library/Developer/CommandLineTools/usr/share/man",
			"/Applications/Xcode.app/Contents/Developer/usr/share/man")
	}
	var distinct []string
	for _, root := range append(roots, filepath.SplitList(os.Getenv("MANPATH"))...) {
		if filepath.IsAbs(root) && !slices.Contains(distinct, root) {
			distinct = append(distinct, root)
		}
	}
	return distinct
}

// sections returns the folders of the sections that describe commands.
func (m *manual) sections() []string {
	var folders []string
	for _, root := range m.roots() {
		for _, section := range []string{"man1", "man8", "man6"} {
			folders = append(folders, filepath.Join(root, section))
		}
	}
	return folders
}

func (m *manual) index() {
	m.pages = map[string]string{}
	for _, folder := range m.sections() {
		dir, err := os.Open(folder)
		if err != nil {
			continue
		}
		files, _ := dir.Readdirnames(-1)
		dir.Close()
		program := filepath.Base(m.program)
		files = slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, program) })
		slices.Sort(files) // so that "x.1" comes before "x.1posix"
		for _, file := range files {
			name := strings.TrimSuffix(file, ".gz")
			name = strings.TrimSuffix(name, filepath.Ext(name))
			if m.pages[name] == "" {
				m.pages[name] = filepath.Join(folder, file)
			}
		}
	}
}

// source returns the roff of a page, or "".
func (m *manual) source(name string) string {
	m.once.Do(m.index)
	file := m.pages[name]
	roff := readPage(file)
	if other, isLink := strings.CutPrefix(roff, ".so "); isLink {
		target := filepath.Join(filepath.Dir(file), filepath.Base(strings.TrimSpace(other)))
		return readPage(target) + readPage(target+".gz")
	}
	return roff
}

// readPage returns the roff in a file, or "" if it has none or too much.
func readPage(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // a FIFO would never open
		return ""
	}
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	var r io.Reader = f
	if strings.HasSuffix(file, ".gz") {
		r, err = gzip.NewReader(f)
		if err != nil {
			return ""
		}
	}
	roff, _ := io.ReadAll(io.LimitReader(r, sizeLimit+1))
	if len(roff) > sizeLimit {
		diag.Printf("%s is over the limit of %d MiB for a manual page", file, sizeLimit>>20)
		return ""
	}
	return string(roff)
}

// page returns the rendered manual page of a command, or "".
func (s *session) page(ctx context.Context, c Command) string {
	if s.noMan {
		return ""
	}
	roff := s.manualOf(c.Path).source(strings.ReplaceAll(c.name(), " ", "-"))
	if roff == "" || s.renderer == nil {
		return ""
	}
	return s.output(ctx, invocation{Argv: s.renderer, stdin: &roff}).text
}
