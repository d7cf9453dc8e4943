package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
)

// maxHintLines is how many of a failure's last lines are searched for its cause.
const maxHintLines = 100

// How the C library, and the runtimes that bypass it, word each refusal.
const (
	offlineWords = "network is unreachable|enetunreach|could not resolve|couldn't resolve|unable to resolve|name resolution|name or service not known|" +
		"no such host|eai_again|getaddrinfo|failed to connect|couldn't connect|could not connect|nodename nor servname"
	deniedWords  = "permission denied|eacces|read-only file system|erofs"
	missingWords = "no such file|enoent|not found|cannot find|can't open|cannot open|does not exist"
	blockedWords = "operation not permitted|eperm"
	memoryWords  = "memoryerror|out of memory|cannot allocate|memory exhausted|memory allocation|bad_alloc"
	moduleWords  = "no module named|cannot find module|cannot find package|can't locate|cannot load such file"
	busyWords    = "resource busy|ebusy"
)

func mentions(text, words string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(strings.Split(words, "|"), func(word string) bool { return strings.Contains(text, word) })
}

// Hint names the flag that would let a failed command through, when its error
// output suggests that the sandbox stopped it. Otherwise it returns "".
func (s *Sandbox) Hint(c Command, output string) string {
	if s.limits.MemoryMB > 0 && mentions(output, memoryWords) {
		return fmt.Sprintf("The command may have reached its limit of memory_mb (%d).", s.limits.MemoryMB)
	}
	if s.backend == None {
		return ""
	}
	dir, err := s.Folder(c.Dir)
	if err != nil {
		return ""
	}
	lines := strings.Split(output, "\n")
	for _, line := range slices.Backward(lines[max(0, len(lines)-maxHintLines):]) {
		if !s.net && mentions(line, offlineWords) {
			return "The sandbox has no network. Starting the server with -net allows it."
		}
		if hint := s.pathHint(dir, line, c.Argv[1:]); hint != "" {
			return hint
		}
	}
	switch dir, settings := s.closedScriptFolder(c.Argv), s.closedSettings(c.Argv[0]); {
	case dir != "" && mentions(output, moduleWords):
		return fmt.Sprintf("The sandbox cannot read the files beside the script. Starting the server with -read %s allows it.", dir)
	case s.backend == Landlock && mentions(output, blockedWords):
		return "The sandbox lets no command set a file's mode, owner or times, or signal other processes. Starting the server with -write DIR, with bubblewrap installed, allows changes to the files in DIR."
	case mentions(output, deniedWords):
		return "The sandbox may be the cause. Starting the server with -read PATH or -write DIR allows more files; local sockets stay closed."
	case settings != "" && mentions(output, "config"):
		return fmt.Sprintf("The sandbox cannot read the user's settings. Starting the server with -read %s allows it.", settings)
	}
	return ""
}

// closedScriptFolder returns the folder of a file in argv that was granted alone, or "".
func (s *Sandbox) closedScriptFolder(argv []string) string {
	for _, word := range argv {
		if !filepath.IsAbs(word) {
			continue
		}
		path, _ := fspath.Resolve(word)
		if dir := filepath.Dir(path); s.view.access(path) > hidden && s.view.access(dir) == hidden && !s.view.tooWide(dir) {
			return dir
		}
	}
	return ""
}

// closedSettings returns the file or folder in HOME that is named as a program's
// settings would be, if there is one and it is hidden.
func (s *Sandbox) closedSettings(program string) string {
	name := filepath.Base(program)
	for _, entry := range []string{"." + name + "config", "." + name + "rc", filepath.Join(".config", name), "." + name} {
		path := filepath.Join(s.view.home, entry)
		if target, _ := fspath.Resolve(path); s.view.home != "" && fspath.Exists(target) && s.view.access(target) == hidden {
			return path
		}
	}
	return ""
}

// pathHint explains one line of complaint by a path that it names.
func (s *Sandbox) pathHint(dir, line string, args []string) string {
	denied := mentions(line, deniedWords)
	if !denied && !mentions(line, missingWords+"|"+busyWords) {
		return ""
	}
	for _, name := range pathsIn(line, args) {
		path := fspath.ResolveFrom(dir, name)
		if rest, ok := strings.CutPrefix(path, s.private.home+fspath.Separator); ok && !fspath.Exists(path) {
			path = fspath.ResolveFrom(s.view.home, rest) // it looked for the user's own settings
		}
		folder := nearestFolder(path)
		switch a := s.view.access(path); {
		case slices.ContainsFunc(s.view.locked, func(locked string) bool { return fspath.Within(path, locked) }):
			return fmt.Sprintf("%s decides what may run, so the sandbox keeps it unwritable.", path)
		case a == writable, fspath.Within(path, "/dev"), fspath.Within(path, s.private.root):
		case fspath.Exists(path) && (a == hidden || s.view.secret(path)):
			return fmt.Sprintf("The sandbox cannot read %s. Starting the server with -read %[1]s allows it.", path)
		case denied && !s.view.inSystem(path):
			return fmt.Sprintf("The sandbox cannot write in %s, only in %s. Starting the server with -write %[1]s allows it.", folder, s.private.home)
		}
	}
	return ""
}

// pathsIn returns what may be file names in a line: the command's own
// arguments, then words with a slash. The program's name in front is not one.
func pathsIn(line string, args []string) []string {
	if program, rest, ok := strings.Cut(line, ": "); ok && strings.Contains(rest, " ") && isProgram(program) {
		line = rest
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r'\"`‘’“”:,()[]", r) })
	var paths []string
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") && (slices.Contains(words, arg) || strings.Contains(arg, " ") && strings.Contains(line, arg)) {
			paths = append(paths, arg)
		}
	}
	for _, word := range words {
		if strings.Contains(word, "/") && !strings.HasPrefix(word, "//") {
			paths = append(paths, word)
		}
	}
	return paths
}

// nearestFolder returns path, or the closest folder above it that exists.
func nearestFolder(path string) string {
	for !fspath.IsFolder(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// secret reports whether path is among the system's private files.
func (v *view) secret(path string) bool {
	return v.inSystem(path) && outermostPrivate(path) != "" && !covers(v.needed, path)
}
