package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/guard"
)

// These lists hold for one system or another. Tests add to them.
var (
	// systemFolders hold programs and their data.
	systemFolders = append(strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /etc /snap /nix/store /gnu/store
		/run/current-system/sw /home/linuxbrew/.linuxbrew
		/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage
		/System/Library /System/Cryptexes /System/Volumes/Preboot /Library/Apple /Library/Developer
		/Library/Frameworks /Library/Java /Library/Preferences /Applications/Xcode.app
		/var/db/timezone /var/db/xcode_select_link /var/select`), programData...)
	// programData is what a distribution installs or generates below /var. Without it,
	// programs give wrong answers: that no package is installed, or that a gem is missing.
	programData = strings.Fields(`/var/lib/dpkg /var/lib/apt /var/lib/rpm /var/lib/pacman /var/db/pkg
		/var/lib/gems /var/lib/ghc /var/lib/texmf /var/lib/aspell /var/lib/ispell /var/lib/sgml-base
		/var/lib/ca-certificates /var/cache/fontconfig /var/cache/man`)
	// serviceData lie within those, and hold the databases and logs of Homebrew's services.
	serviceData = []string{"/opt/homebrew/var", "/usr/local/var", "/home/linuxbrew/.linuxbrew/var"}
	// In settingsFolders, what not every user can read is hidden.
	settingsFolders = []string{"/etc", "/usr/local/etc", "/opt/homebrew/etc"}
	// In programFolders that is needed only under root, who owns them.
	programFolders = append([]string{"/usr", "/opt"}, programData...)
)

// certificateVariables name the files and folders of trusted certificates.
const certificateVariables = `SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE
	NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO PIP_CERT`

func (b *builder) addSystem() {
	for _, dir := range systemFolders {
		if fspath.Exists(dir) {
			b.add(dir, rule{access: readable, origin: system})
		}
	}
	// A home may lie within a system folder, as /usr/home/me does.
	for _, dir := range append([]string{b.userHome}, serviceData...) {
		if _, isSystem := b.rules[dir]; dir != "" && !isSystem && b.access(dir) > hidden {
			b.add(dir, rule{access: hidden, origin: guarded})
		}
	}
	if b.config.Net {
		b.showIfHidden("/etc/resolv.conf") // often a link into /run
		b.followIdentity("/etc/resolv.conf")
	}
	for name := range strings.FieldsSeq(certificateVariables) {
		for _, path := range filepath.SplitList(os.Getenv(name)) {
			if b.online() && filepath.IsAbs(path) && !guard.TooWide(path) {
				b.showIfHidden(path)
			}
		}
	}
}

// showIfHidden lets path be read. It leaves a file of the system's under the system's rule.
func (b *builder) showIfHidden(path string) {
	target, links := fspath.Resolve(path)
	if b.access(target) == hidden {
		b.show(path)
	}
	for _, link := range links {
		b.links[link.Path] = link.Target
	}
}

// privateFiles returns what not every user can read in the folders, and we could.
// File modes would not hide it from root, or from a member of the right group.
func privateFiles(folders []string) []string {
	var paths []string
	var search func(dir string)
	search = func(dir string) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				continue
			}
			info, err := entry.Info()
			switch {
			case err != nil:
			case !isPublic(info.Mode()):
				if path := filepath.Join(dir, entry.Name()); !isClosed(path, info.Mode()) {
					paths = append(paths, path)
				}
			case entry.IsDir():
				search(filepath.Join(dir, entry.Name()))
			}
		}
	}
	for _, dir := range folders {
		dir, _ = fspath.Resolve(dir)
		search(dir)
	}
	return paths
}

// A privateSearch remembers the system's private files, since finding them takes a while.
type privateSearch struct {
	settings, programs []string
	etc                fspath.Stamp // when settings were found
	searchedPrograms   bool
}

// hide takes the system's private files out of v. What the user granted stays.
func (p *privateSearch) hide(v *view, withPrograms bool) {
	v.follow("/etc") // its files are replaced rather than rewritten
	if p.etc != v.stamps["/etc"] {
		p.settings, p.etc = privateFiles(settingsFolders), v.stamps["/etc"]
	}
	if withPrograms && !p.searchedPrograms {
		p.programs, p.searchedPrograms = privateFiles(programFolders), true
	}
	for _, list := range [][]string{p.settings, p.programs} {
		for _, path := range list {
			if v.deciding(path).origin == system {
				v.set(path, rule{access: hidden, origin: guarded})
			}
		}
	}
}

// isPublic reports whether every user of the machine may read a file or folder.
func isPublic(mode os.FileMode) bool {
	if mode.IsDir() {
		return mode&0o005 == 0o005
	}
	return mode&0o004 != 0
}

// isClosed reports whether its mode already keeps this user out of a file or folder.
func isClosed(path string, mode fs.FileMode) bool {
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

// outermostPrivate returns the first step of a path in a system folder that not every user can read, or "".
func outermostPrivate(path string) (private string) {
	for ; inAny(filepath.Dir(path), systemFolders); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && !isPublic(info.Mode()) {
			private = path
		}
	}
	return private
}

// isSecret reports whether path is among the system's private files.
func (v *view) isSecret(path string) bool {
	return v.deciding(path).origin == system && outermostPrivate(path) != ""
}
