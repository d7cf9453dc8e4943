package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
)

// The system folders whose private files are hidden. Tests replace them.
var (
	settingsFolders = "/etc /usr/local/etc /opt/homebrew/etc"
	programFolders  = "/usr /opt" // only from root, who owns them
)

// exposedToRoot returns the program folders whose private files need hiding.
// In the mixed ones lies something that commands must reach, private or not.
func (v *view) exposedToRoot() (plain, mixed []string) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	for dir := range strings.FieldsSeq(programFolders) {
		switch dir, _ = fspath.Resolve(dir); {
		case !fspath.IsFolder(dir), covers(v.needed, dir):
		case slices.ContainsFunc(v.needed, func(r rule) bool { return fspath.Within(r.path, dir) }):
			mixed = append(mixed, dir)
		default:
			plain = append(plain, dir)
		}
	}
	return plain, mixed
}

// withoutSecrets returns the rules with the private part of the system's
// settings hidden, and that of the given program folders. File modes would not
// hide it from root. What the user granted by name stays.
func (v *view) withoutSecrets(programs []string) []rule {
	full := view{rules: slices.Concat(v.rules, v.needed)}
	for dir := range strings.FieldsSeq(settingsFolders) {
		dir, _ = fspath.Resolve(dir)
		full.hidePrivate(dir, v.asked)
	}
	for _, dir := range programs {
		full.hidePrivate(dir, v.needed)
	}
	full.simplify()
	return full.rules
}

// hidePrivate hides what not every user can read in dir, but for what spared covers.
func (v *view) hidePrivate(dir string, spared []rule) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		if !covers(spared, path) {
			info, err := entry.Info()
			if err != nil || public(info.Mode()) {
				return nil
			}
			if !closed(path, info.Mode()) { // each rule costs bubblewrap a mount
				v.rules = append(v.rules, rule{path, hidden})
			}
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

func covers(rules []rule, path string) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return fspath.Within(path, r.path) })
}

// outermostPrivate returns the first step of path that not every user can read, or "".
func outermostPrivate(path string) (private string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && !public(info.Mode()) {
			private = path
		}
	}
	return private
}

// closed reports whether its mode already keeps this user out of a file or folder.
func closed(path string, mode fs.FileMode) bool {
	if !mode.IsRegular() && !mode.IsDir() {
		return false
	}
	f, err := os.Open(path)
	if err == nil {
		f.Close()
	} else if mode.IsDir() && fspath.Exists(path+fspath.Separator+".") { // it cannot be listed, but can be entered
		return false
	}
	return os.IsPermission(err)
}
