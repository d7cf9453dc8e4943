//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/sandbox/guard"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// seatbeltBase is the start of every profile.
//
// "deny default" does not cover process-info, and some sysctls give away other
// processes' variables, so both are listed. The two fcntl commands
// (F_MAKECOMPRESSED, F_TRANSFEREXTENTS) change a file that is open only to read.
// A terminal can be opened only if the command made it, or was given it.
const seatbeltBase = `(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(deny system-fcntl (fcntl-command 80 110))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfiles" "kern.maxfilesperproc" "kern.maxproc"
    "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version" "sysctl.proc_cputype"
    "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow system-socket (socket-domain AF_UNIX))
`

const seatbeltNet = `(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbelt returns the words that go before a command on macOS. In a profile
// the last match decides. Paths are parameters, so that none is read as code.
func (s *Sandbox) seatbelt(v *view, paths guard.Paths, kind Kind) []string {
	argv := []string{sandboxExec}
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if s.config.Net {
		profile.WriteString(seatbeltNet)
	}
	// add writes a rule, in which %s stands for the path.
	add := func(rule, path string) {
		name := fmt.Sprintf("P%d", len(argv))
		argv = append(argv, "-D", name+"="+path)
		profile.WriteString(strings.ReplaceAll(rule, "%s", fmt.Sprintf("(param %q)", name)) + "\n")
	}
	const lock = "(deny file-write* file-link (subpath %s))"
	rules := [...]string{
		hidden:   "(deny file-read* file-write* file-link (subpath %s))",
		readable: "(allow file-read* file-map-executable (subpath %s))" + lock,
		writable: "(allow file-read* file-map-executable file-write* file-link (subpath %s))",
	}
	for _, path := range v.paths() {
		add(rules[v.rules[path].access], path)
	}
	for _, dir := range []string{s.home.dir, s.private.path(tmpFolder)} {
		add("(allow network-bind network-inbound (local unix-socket (subpath %s)))"+
			"(allow network-outbound (remote unix-socket (subpath %s)))", dir)
	}
	// Unlike a mount, a rule can forbid a name that does not exist yet.
	for _, path := range paths.Absent {
		add(lock, path)
	}
	for _, dir := range paths.GitDirs {
		if kind == Background {
			add(lock, dir)
		}
	}
	for _, dir := range slices.Concat(paths.Pinned, s.writes) {
		add("(deny file-write-unlink (literal %s))", dir)
	}
	return append(argv, "-p", profile.String(), "--")
}

// developerBin is the folder of the real git and python3, or "". Those in /usr/bin
// only ask xcrun where it is, and xcrun complains in a sandbox.
var developerBin = sync.OnceValue(func() string {
	// Unlike xcrun, this opens no dialog where the tools are missing.
	dir, err := exec.Command("/usr/bin/xcode-select", "--print-path").Output()
	if err != nil {
		return ""
	}
	return filepath.Join(strings.TrimSpace(string(dir)), "usr", "bin")
})

// shimmed are the programs that work without xcrun. A compiler needs it to find the SDK.
var shimmed = []string{"/usr/bin/git", "/usr/bin/python3", "/usr/bin/make"}

// developerTool returns the real program for one of /usr/bin's shims, and any other path as it is.
func developerTool(path string) string {
	if !slices.Contains(shimmed, path) || developerBin() == "" {
		return path
	}
	if tool := filepath.Join(developerBin(), filepath.Base(path)); isProgram(tool) {
		return tool
	}
	return path
}
