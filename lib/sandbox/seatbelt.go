//go:build !linux

package sandbox

import (
	"fmt"
	"slices"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (subpath "/dev/fd"))
`

const seatbeltNet = `(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbelt returns the words that go before a command on macOS. In a profile
// the last match decides. Paths are parameters, so that none is read as code.
func (s *Sandbox) seatbelt(terminal bool) []string {
	argv := []string{sandboxExec}
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if s.net {
		profile.WriteString(seatbeltNet)
	}
	if terminal {
		profile.WriteString(`(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))` + "\n")
	}
	add := func(verdict, match, path string) {
		name := fmt.Sprintf("P%d", len(argv))
		argv = append(argv, "-D", name+"="+path)
		fmt.Fprintf(&profile, "(%s (%s (param %q)))\n", verdict, match, name)
	}
	verdicts := [...]string{
		hidden:   "deny file-read* file-write*",
		readable: "allow file-read* file-map-executable",
		writable: "allow file-read* file-map-executable file-write*",
	}
	for _, r := range s.view.withoutSecrets(slices.Concat(s.plain, s.mixed)) {
		add(verdicts[r.access], "subpath", r.path)
	}
	for _, path := range slices.Concat(s.view.locked, s.view.barred) {
		add("deny file-write* file-link", "subpath", path)
	}
	if len(s.view.writes) > 0 {
		for _, dir := range append(s.view.pinned(), s.view.writes...) {
			add("deny file-write-unlink", "literal", dir)
		}
	}
	return append(argv, "-p", profile.String(), "--")
}
