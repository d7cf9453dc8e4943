package sandbox

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/internal/textfile"
)

// systemFolders hold programs and their data, on one system or another. Tests add to them.
var systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /etc /snap /nix/store /gnu/store
	/run/current-system/sw /home/linuxbrew/.linuxbrew /var/cache/fontconfig
	/System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks /Library/Java
	/Applications/Xcode.app /var/db/timezone /var/select`

// certificateVariables name the files and folders of trusted certificates.
const certificateVariables = `SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE
	NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO GIT_SSL_CAPATH`

func (v *view) addSystem(net bool) {
	for dir := range strings.FieldsSeq(systemFolders) {
		v.add(dir, readable)
	}
	if net {
		v.add("/etc/resolv.conf", readable) // often a link into /run
		for name := range strings.FieldsSeq(certificateVariables) {
			for _, path := range filepath.SplitList(os.Getenv(name)) {
				if target, _ := fspath.Resolve(path); filepath.IsAbs(path) && !v.tooWide(target) {
					v.add(path, readable)
				}
			}
		}
	}
	// A home may lie within a system folder, as /usr/home/me does.
	if slices.ContainsFunc(v.rules, func(r rule) bool { return fspath.Beneath(v.home, r.path) }) {
		v.needed = append(v.needed, rule{v.add(v.home, hidden), hidden})
	}
}

// hideOwnFolders takes mcpipe's own folders out of any wider grant. One that is
// missing is made now, or it would be exposed once it was.
func (v *view) hideOwnFolders() {
	for _, dir := range ownFolders() {
		if target, _ := fspath.Resolve(dir); v.access(target) > hidden {
			_ = os.MkdirAll(target, 0o700)
			v.add(target, hidden)
		}
	}
}

// realHome returns the user's HOME, free of links. A client may have started
// us without the variable.
func realHome() string {
	home, err := os.UserHomeDir()
	if err != nil {
		u, err := user.Current()
		if err != nil {
			return ""
		}
		home = u.HomeDir
	}
	home, _ = fspath.Resolve(home)
	return home
}

// ownFolders are where mcpipe keeps logins, server lists and cached help.
func ownFolders() []string {
	dirs := []string{filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), textfile.Expand("~/.config")), "mcpipe")}
	for _, place := range []func(...string) (string, error){state.Path, state.CachePath} {
		if dir, err := place(); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// public reports whether every user of the machine may read a file or folder.
func public(mode os.FileMode) bool {
	if mode.IsDir() {
		return mode&0o005 == 0o005
	}
	return mode&0o004 != 0
}
