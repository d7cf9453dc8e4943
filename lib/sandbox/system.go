package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/state"
	"mcpipe/lib/textfile"
)

// systemFolders hold programs and their data, on one system or another.
const systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /etc /snap /nix/store /gnu/store
	/run/current-system/sw /home/linuxbrew/.linuxbrew /var/cache/fontconfig
	/System/Library /System/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks /Library/Java
	/Applications/Xcode.app /var/db/timezone /var/select`

// settingsFolders are the system folders that also hold secrets. Tests replace it.
var settingsFolders = "/etc /usr/local/etc /opt/homebrew/etc"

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
				if target, _ := resolve(path); filepath.IsAbs(path) && !v.tooWide(target) {
					v.add(path, readable)
				}
			}
		}
	}
	// A home may lie within a system folder, as /usr/home/me does.
	if slices.ContainsFunc(v.rules, func(r rule) bool { return beneath(v.home, r.path) }) {
		v.add(v.home, hidden)
	}
}

// hideOwnFolders takes mcpipe's own folders out of any wider grant. One that is
// missing is made now, or it would be exposed once it was.
func (v *view) hideOwnFolders() {
	for _, dir := range ownFolders() {
		if target, _ := resolve(dir); v.access(target) > hidden {
			_ = os.MkdirAll(target, 0o700)
			v.add(target, hidden)
		}
	}
}

// withoutSecrets returns the rules with the private part of the system's
// settings hidden. File modes would not hide it from root, who owns it. What
// the user granted by name stays.
func (v *view) withoutSecrets() []rule {
	full := view{rules: slices.Clone(v.rules)}
	for dir := range strings.FieldsSeq(settingsFolders) {
		dir, _ = resolve(dir)
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Type() == fs.ModeSymlink {
				return nil
			}
			info, err := entry.Info()
			if err != nil || public(info.Mode()) || v.chosen(path) {
				return nil
			}
			if !closed(path, info.Mode()) { // each rule costs bubblewrap a mount
				full.rules = append(full.rules, rule{path, hidden})
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	full.rules = append(full.rules, v.asked...)
	full.simplify()
	return full.rules
}

// closed reports whether its mode already keeps this user out of a file or folder.
func closed(path string, mode fs.FileMode) bool {
	if !mode.IsRegular() && !mode.IsDir() {
		return false
	}
	f, err := os.Open(path)
	if err == nil {
		f.Close()
	} else if mode.IsDir() && exists(path+separator+".") { // it cannot be listed, but can be entered
		return false
	}
	return os.IsPermission(err)
}

// chosen reports whether the user's own -read or -write covers path.
func (v *view) chosen(path string) bool {
	return slices.ContainsFunc(v.asked, func(r rule) bool { return within(path, r.path) })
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
	home, _ = resolve(home)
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
