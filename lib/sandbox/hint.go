package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/guard"
)

// maxHintLines is how many of a failure's last lines are searched for its cause.
const maxHintLines = 100

// How the C library, and the runtimes that bypass it, word each refusal.
const (
	offlineWords = "network is unreachable|enetunreach|could not resolve host|couldn't resolve|unable to resolve host|" +
		"name resolution|name or service not known|no such host|eai_again|getaddrinfo|nodename nor servname|" +
		":53: read: connection refused|:53: connect:|unknownhostexception"
	refusedWords  = "connection refused|econnrefused|failed to connect|couldn't connect|could not connect"
	readOnlyWords = "read-only file system|erofs|resource busy|ebusy"
	deniedWords   = "permission denied|eacces|operation not permitted|eperm"
	missingWords  = "no such file|enoent|not found|cannot find|can't open|cannot open|does not exist|directory nonexistent"
	memoryWords   = "memoryerror|out of memory|cannot allocate|memory exhausted|memory allocation|bad_alloc"
	moduleWords   = "no module named|cannot find module|cannot find package|can't locate|cannot load such file"
	databaseWords = "unable to open database file|attempt to write a readonly database|sqlite_cantopen|sqlite_readonly"
)

// find returns where text first has one of the words, or -1.
func find(text, words string) int {
	text = strings.ToLower(text)
	for word := range strings.SplitSeq(words, "|") {
		if i := strings.Index(text, word); i >= 0 {
			return i
		}
	}
	return -1
}

func mentions(text, words string) bool { return find(text, words) >= 0 }

// A failure is a command that failed, with what is needed to explain it.
type failure struct {
	*Sandbox
	Command
	shown *view
}

// Hint names the flag that would let a failed command through, when its output
// shows that the sandbox stopped it. Otherwise it returns "". A wrong hint would
// send a model the wrong way, so each is checked against what the sandbox enforces.
func (s *Sandbox) Hint(c Command, outputs ...string) string {
	var lines []string
	for _, output := range outputs {
		all := strings.Split(output, "\n")
		all = all[max(0, len(all)-maxHintLines):]
		slices.Reverse(all)
		lines = append(lines, all...)
	}
	text := strings.Join(lines, "\n")
	if limit := s.config.Limits.MemoryMB; limit > 0 && mentions(text, memoryWords) {
		return fmt.Sprintf("The command may have reached its limit of memory_mb (%d).", limit)
	}
	var err error
	if c.Dir, err = s.Folder(c.Dir); err != nil || s.backend == None {
		return ""
	}
	f := failure{s, c, s.current()}
	for _, line := range lines {
		if hint := cmp.Or(f.networkHint(line), f.pathHint(line)); hint != "" {
			return hint
		}
	}
	switch {
	case mentions(text, databaseWords):
		return f.databaseHint()
	case mentions(text, moduleWords):
		return f.scriptHint()
	case s.backend == Landlock && mentions(text, "operation not permitted|eperm"):
		return "Under landlock no command can set a file's mode, owner or times, or signal other processes. " +
			"mcp-exec -doctor says how to get the full sandbox."
	case mentions(text, "config"):
		return f.settingsHint()
	}
	return ""
}

var portPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:port |:)(\d{2,5})\b`) })

func (f failure) networkHint(line string) string {
	if f.config.Net || !mentions(line, offlineWords+"|"+refusedWords) {
		return ""
	}
	for _, match := range portPattern().FindAllStringSubmatch(line, -1) {
		local := mentions(line, "localhost|127.0.0.1|::1")
		if port, _ := strconv.Atoi(match[1]); local && port != 53 && f.backend == Namespaces && hostListens(port) {
			return fmt.Sprintf("The sandbox has a loopback of its own. "+
				"Starting the server with -host localhost:%d lets it reach that port of this machine.", port)
		}
	}
	switch {
	case f.backend == Namespaces && !mentions(line, offlineWords):
		return "" // nothing listens there, within the sandbox or outside
	case f.proxy != nil:
		return "The sandbox reaches the hosts of -host only through $HTTPS_PROXY, which this program did not use."
	case f.backend == Namespaces:
		return "The sandbox has no network. Starting the server with -host NAME allows one host, and -net all."
	}
	return "The sandbox has no network. Starting the server with -net allows it."
}

// hostListens reports whether something outside listens on a TCP port. It reads proc_net(5), and connects to nothing.
func hostListens(port int) bool {
	const listening = "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if row := strings.Fields(line); len(row) > 3 && row[3] == listening && strings.HasSuffix(row[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}

// pathHint explains one line of complaint by the path that stands nearest to the error's words.
func (f failure) pathHint(line string) string {
	writeWords := readOnlyWords
	if f.backend != Namespaces { // where a refusal looks like any other lack of permission
		writeWords += "|" + deniedWords
	}
	at := find(line, readOnlyWords+"|"+deniedWords+"|"+missingWords)
	if at < 0 {
		return ""
	}
	writing := mentions(line, writeWords)
	names := pathsIn(line, at, f.Argv[1:])
	if len(names) == 0 && mentions(line, readOnlyWords) {
		names = []string{"."}
	}
	for _, name := range names {
		path := fspath.ResolveFrom(f.Command.Dir, name)
		if rest, ok := strings.CutPrefix(path, f.home.dir+fspath.Separator); ok && !fspath.Exists(path) {
			path = fspath.ResolveFrom(f.userHome, rest) // it looked for a file of the user's
		}
		if hint := f.explain(path, writing); hint != "" || writing && f.shown.access(path) == writable {
			return hint
		}
	}
	return ""
}

func (f failure) explain(path string, writing bool) string {
	r := f.shown.deciding(path)
	isHidden := r.access == hidden || f.shown.isSecret(path)
	switch {
	case inAny(path, append(guard.OwnFolders(), f.private.root, "/dev", "/proc")):
		return ""
	case isHidden && fspath.Exists(path) && !guard.TooWide(path) && (!writing || f.backend != Namespaces):
		return fmt.Sprintf("The sandbox cannot read %s. Starting the server with -read %[1]s allows it.", path)
	case !writing || r.origin == system:
		return ""
	case inAny(path, f.writes):
		return f.protectedHint(path)
	}
	folder := path
	for !fspath.IsFolder(folder) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	if guard.TooWide(folder) || fspath.Within(folder, f.userHome) && r.origin == implied && !inAny(folder, f.checkout) && !isHidden {
		return fmt.Sprintf("The sandbox cannot write %s. It can write in $HOME and $TMPDIR, which are its own.", path)
	}
	return fmt.Sprintf("The sandbox cannot write in %s. Starting the server with -write %[1]s allows it.", folder)
}

// protectedHint explains a refusal within a writable folder.
func (f failure) protectedHint(path string) string {
	paths := f.guard.Paths()
	if err := f.guard.CheckWrite(path); f.Kind == Background && inAny(path, paths.GitDirs) {
		return "A background process cannot change a git folder. Run git as a command that ends by itself."
	} else if err != nil {
		return err.Error() + "."
	}
	if _, split := f.shown.stamps[filepath.Dir(path)]; split && f.backend == Landlock {
		return "Under landlock no name can be made or removed in a folder that holds a protected file. " +
			"mcp-exec -doctor says how to get the full sandbox."
	}
	return ""
}

// pathsIn returns what may be file names in a line: the command's own arguments,
// and words that are quoted or have a slash. Those nearest to position at come first.
func pathsIn(line string, at int, args []string) []string {
	if program, rest, ok := strings.Cut(line, ": "); ok && strings.Contains(rest, " ") && isProgram(program) {
		line = strings.Repeat(" ", len(program)+2) + rest // the program's own name
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r'\"`‘’“”:,()[]", r) })
	var paths []string
	for _, arg := range args {
		whole := slices.Contains(words, arg) || strings.Contains(arg, " ") && strings.Contains(line, arg)
		if whole && !strings.HasPrefix(arg, "-") {
			paths = append(paths, arg)
		}
	}
	for _, word := range words {
		quoted := strings.Contains(line, "'"+word+"'") || strings.Contains(line, "‘"+word+"’")
		last := strings.HasSuffix(line[:min(at, len(line))], " "+word+": ")
		if quoted || last || strings.Contains(word, "/") && !strings.HasPrefix(word, "//") {
			paths = append(paths, word)
		}
	}
	distance := func(path string) int {
		start := strings.LastIndex(line, path)
		return max(start-at, at-start-len(path))
	}
	slices.SortStableFunc(paths, func(a, b string) int { return distance(a) - distance(b) })
	return paths
}

// databaseHint looks for an SQLite database in a read-only folder. In WAL mode even
// reading one makes files beside it (https://sqlite.org/wal.html#readonly).
func (f failure) databaseHint() string {
	names := slices.Clone(f.Argv[1:])
	entries, _ := os.ReadDir(f.Command.Dir)
	for _, entry := range entries[:min(len(entries), maxHintLines)] {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		path := fspath.ResolveFrom(f.Command.Dir, name)
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || f.shown.access(path) != readable {
			continue
		}
		if dir := filepath.Dir(path); readHead(path, 15) == "SQLite format 3" && !guard.TooWide(dir) {
			return fmt.Sprintf("SQLite needs to write beside %s, in WAL mode even to read it. "+
				"Starting the server with -write %s allows it.", path, dir)
		}
	}
	return ""
}

// scriptHint looks for a file in the command line that was granted without its folder.
func (f failure) scriptHint() string {
	for _, word := range f.Argv {
		path, _ := fspath.Resolve(word)
		dir := filepath.Dir(path)
		if filepath.IsAbs(word) && f.shown.access(path) > hidden && f.shown.access(dir) == hidden && !guard.TooWide(dir) {
			return fmt.Sprintf("The sandbox cannot read the files beside the script. "+
				"Starting the server with -read %s allows it.", dir)
		}
	}
	return ""
}

// settingsHint looks for a file or folder in HOME that is named as the program's settings would be.
func (f failure) settingsHint() string {
	name := filepath.Base(f.Argv[0])
	for _, entry := range []string{"." + name + "config", "." + name + "rc", filepath.Join(".config", name), "." + name} {
		path := filepath.Join(f.userHome, entry)
		target, _ := fspath.Resolve(path)
		if fspath.Exists(target) && f.shown.access(target) == hidden && !fspath.Exists(filepath.Join(f.home.dir, entry)) {
			return fmt.Sprintf("The sandbox cannot read the user's settings. Starting the server with -read %s allows it.", path)
		}
	}
	return ""
}
