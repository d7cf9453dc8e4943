package registry

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
)

// A member is one server of the list, whether or not it runs.
type member struct {
	name   string
	prefix string     // of its tools' and prompts' names
	key    string     // stands for its launch
	saving sync.Mutex // held while it is cached, so that a later catalog is written later

	// Guarded by the registry's lock.
	entry   serverlist.Server
	catalog *catalog
	index   *index // of its tools, when they were last wanted
	run     *run   // takes its calls; nil if it is stopped
	fault   error  // its latest failure, until it works again
	choice  choice
	fresh   bool // this process has seen its tools
	tried   bool // this process has started it
	unsaved bool // its catalog differs from the cached one
	removed bool // it has left the list
	used    int  // the registry's clock at its latest call
}

// A choice is what the client has said of a member.
type choice int

const (
	undecided choice = iota
	activated
	deactivated
)

func newMember(prefix, key string, s serverlist.Server) *member {
	return &member{name: s.Name, prefix: prefix, key: key, catalog: loadCatalog(key, s)}
}

func keyOf(prefix string, s serverlist.Server) string {
	return digest(raw.Marshal([]any{s.Name, prefix, s.Launch, s.Secrets}))
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

const (
	separator = "__"
	// maxName keeps a name, with "mcpipe" as the server's, under the 60
	// characters at which the strictest client hides a tool.
	maxName   = 53
	maxPrefix = 32
)

// prefixesOf returns a distinct prefix for each server. None holds the
// separator or ends in half of it, so a name is cut at its first.
func prefixesOf(servers []serverlist.Server) []string {
	names := make([]string, len(servers))
	for i, s := range servers {
		names[i] = s.Name
	}
	return distinct(names, maxPrefix, func(name string) string {
		return strings.Join(strings.FieldsFunc(safe(name), func(r rune) bool { return r == '_' }), "_")
	})
}

// publicNames returns the names under which a member's tools or prompts are listed.
func publicNames(prefix string, names []string) []string {
	public := distinct(names, maxName-len(prefix+separator), safe)
	for i, name := range public {
		public[i] = prefix + separator + name
	}
	return public
}

// safe keeps to the characters that every client takes in a name.
func safe(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// distinct tidies names. One that is then too long or empty, or has become the
// same as another, ends in a checksum of its own spelling, so order
// matters only to those whose checksums are the same too.
func distinct(names []string, room int, tidy func(string) string) []string {
	tidied, holders := make([]string, len(names)), map[string]int{}
	for i, name := range names {
		tidied[i] = tidy(name)
		holders[tidied[i]]++
	}
	for i, name := range tidied {
		if name == "" || len(name) > room || name != names[i] && holders[name] > 1 {
			for salted := names[i]; holders[tidied[i]] > 0; salted = digest(salted) {
				sum := fmt.Sprintf("-%06x", crc32.ChecksumIEEE([]byte(salted))>>8)
				tidied[i] = strings.TrimPrefix(name[:min(len(name), room-len(sum))]+sum, "-")
			}
			holders[tidied[i]]++
		}
	}
	return tidied
}

// lifetime says how long the member may run with nothing to do, if that is bounded.
func (m *member) lifetime() (idle time.Duration, bounded bool) {
	if m.removed || m.entry.Ephemeral {
		return 0, true
	}
	return m.entry.Idle, m.entry.Idle > 0
}
