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
	"mcpipe/lib/stage/fold"
)

// A member is one server of the list, whether or not it runs.
type member struct {
	name   string
	prefix string     // of its tools' and prompts' names
	key    string     // stands for its launch
	saving sync.Mutex // held while it is cached, so that a later catalog is written later

	// Guarded by the registry's lock.
	entry   serverlist.Server
	run     *run  // takes its calls; nil if it is stopped
	fault   error // its latest failure, until it works again
	choice  choice
	removed bool // it has left the list
	used    int  // the registry's clock at its latest call

	catalog   *catalog
	judged    *catalog // as it was in the last flat list, by which rules judge calls; nil if none was given
	index     *index   // of its tools, when they were last wanted
	file      string   // the name of the catalog in the cache; "" until that has been looked for
	listedNow bool     // this process has read its tools
	expired   bool     // the cached catalog is old, and is used only until it has been renewed
	unsaved   bool     // the catalog differs from the cached one

	attempts  int // to list it, since that last worked
	attempted time.Time
}

// A choice is what the client has said of a member.
type choice int

const (
	undecided choice = iota
	activated
	deactivated
)

func keyOf(prefix string, s serverlist.Server) string {
	return digest(raw.Marshal([]any{s.Name, prefix, s.Launch, s.Secrets, s.Shared}))
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

const (
	separator = fold.Separator
	// maxName keeps a name, with "mcpipe" as the server's, under the 60
	// characters at which the strictest client hides a tool.
	maxName   = 53
	maxPrefix = 32
)

// prefixesOf returns a distinct prefix for each server. No prefix holds the
// separator or ends in half of it. So a name can be cut at its first separator.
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

// distinct tidies names. A name that is then too long or empty, or has become the
// same as another, ends in a checksum of its own spelling. So a name does not
// depend on its place in the list, unless two checksums are the same too.
func distinct(names []string, maxLength int, tidy func(string) string) []string {
	tidied, holders := make([]string, len(names)), map[string]int{}
	for i, name := range names {
		tidied[i] = tidy(name)
		holders[tidied[i]]++
	}
	for i, name := range tidied {
		if name == "" || len(name) > maxLength || name != names[i] && holders[name] > 1 {
			for salted := names[i]; holders[tidied[i]] > 0; salted = digest(salted) {
				sum := fmt.Sprintf("-%06x", crc32.ChecksumIEEE([]byte(salted))>>8)
				tidied[i] = strings.TrimPrefix(name[:min(len(name), maxLength-len(sum))]+sum, "-")
			}
			holders[tidied[i]]++
		}
	}
	return tidied
}
