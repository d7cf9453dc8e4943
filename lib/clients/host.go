package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/textfile"
)

// A Host is all that decides where clients' files are, and what their
// variables stand for.
type Host struct {
	OS   string // as runtime.GOOS
	Home string
	Dir  string // the project's folder, absolute
	Env  func(name string) (value string, set bool)
	// Environ is the whole environment, as NAME=VALUE.
	Environ []string
}

// ThisHost describes this process, with its working folder as the project.
func ThisHost() (Host, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Host{}, err
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // as clients see it, and as ".." leaves it
	}
	return Host{runtime.GOOS, home, dir, os.LookupEnv, os.Environ()}, err
}

// Abs makes a path absolute as a shell in h.Dir would, a leading ~ included.
func (h Host) Abs(path string) string {
	if rest, found := textfile.CutHome(path); found {
		return h.home(rest)
	}
	if filepath.IsAbs(path) {
		return filepath.FromSlash(path)
	}
	return filepath.Join(h.Dir, path)
}

// HoldsHome reports whether the absolute path is HOME or a folder above it.
func (h Host) HoldsHome(path string) bool {
	folder := fspath.Stat(path)
	home, _ := fspath.Resolve(h.Home)
	return folder != nil && slices.ContainsFunc(Host{Dir: home}.folders(toRoot), func(above string) bool {
		return os.SameFile(folder, fspath.Stat(above)) // names may differ in letter case
	})
}

// Checkout returns the top of the git checkout that h.Dir is in, or "".
func (h Host) Checkout() string {
	for _, folder := range h.folders(toRoot) {
		if exists(filepath.Join(folder, ".git")) {
			return folder
		}
	}
	return ""
}

// folders returns h.Dir and the folders above it that are within reach, nearest first.
func (h Host) folders(r reach) []string {
	last := h.Dir
	switch r {
	case toCheckout:
		last = cmp.Or(h.Checkout(), h.Dir)
	case toRoot:
		last = ""
	}
	folders := []string{h.Dir}
	for folder := h.Dir; folder != last && folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		folders = append(folders, folder)
	}
	return folders
}

// repository returns the folder by which Claude Code knows the project: the top
// of its git checkout, which for a worktree is the main one's, or else h.Dir.
func (h Host) repository() string {
	top := h.Checkout()
	if top == "" {
		return h.Dir
	}
	link, isLink := gitdir.ReadFile(filepath.Join(top, ".git"))
	own := fspath.ResolveFrom(top, strings.TrimSpace(strings.TrimPrefix(link, "gitdir:")))
	switch common := gitdir.CommonDir(own); {
	case !isLink || common == own: // an ordinary checkout, or a submodule
		return top
	case filepath.Base(common) == ".git":
		return filepath.Dir(common)
	default:
		return common
	}
}

func (h Host) home(path string) string { return filepath.Join(h.Home, path) }

// variable returns the path that a variable holds, or else fallback.
func (h Host) variable(name, fallback string) string {
	if path, _ := h.Env(name); path != "" {
		return h.Abs(path)
	}
	return fallback
}

// xdg returns a folder under an XDG variable, or "" if the variable is unset
// or relative, which the specification says to ignore.
func (h Host) xdg(name, folder string) string {
	if base, _ := h.Env(name); filepath.IsAbs(base) {
		return filepath.Join(base, folder)
	}
	return ""
}

func (h Host) configHome() string { return cmp.Or(h.xdg("XDG_CONFIG_HOME", ""), h.home(".config")) }

// appData is where desktop programs keep their settings.
func (h Host) appData() string {
	return h.bySystem(in(h.configHome(), ""), in(h.Home, "Library/Application Support"),
		in(h.variable("APPDATA", h.home("AppData/Roaming")), ""))[0]
}

func (h Host) bySystem(linux, darwin, windows []string) []string {
	switch h.OS {
	case "darwin":
		return darwin
	case "windows":
		return windows
	}
	return linux
}

// packaged returns the copies of an APPDATA file that Windows keeps for the
// MSIX packages whose names start with prefix. Such a copy hides the original.
func (h Host) packaged(prefix, file string) []string {
	if h.OS != "windows" {
		return nil
	}
	root := filepath.Join(h.variable("LOCALAPPDATA", h.home("AppData/Local")), "Packages")
	packages, _ := os.ReadDir(root) // with no such folder there are no packages
	var copies []string
	for _, p := range packages {
		path := filepath.Join(root, p.Name(), packageData, file)
		if strings.HasPrefix(p.Name(), prefix) && exists(path) {
			copies = append(copies, path)
		}
	}
	return copies
}

const packageData = "LocalCache/Roaming"

func unpackaged(path string) bool { return !strings.Contains(filepath.ToSlash(path), packageData) }

func in(folder string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(folder, name)
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
