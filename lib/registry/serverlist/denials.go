package serverlist

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mcpipe/lib/clients"
)

// toolPrefixes has, for each client with rules on tools, what it puts before the name of a server's tool.
var toolPrefixes = map[string]string{
	"claude": "mcp__%s__", "gemini": "mcp_%s_", "opencode": "%s_", "goose": "%s__", "cursor": "%s:", "zed": "mcp:%s:",
}

// apply holds s to the client's rules on its tools, and returns the globs of those that the
// client asks about. If onlyNamed is true, only rules that spell out the server's name count.
func (p *permissions) apply(s *Server, onlyNamed bool) (ask []string) {
	if len(p.rules) == 0 {
		return nil
	}
	prefix := fmt.Sprintf(toolPrefixes[p.client.Name], s.Name)
	var allowed, blocked []string
	for _, rule := range p.rules {
		pattern := inToolName(rule.pattern)
		named := strings.HasPrefix(pattern, inToolName(prefix))
		if onlyNamed && !named {
			continue
		}
		for _, glob := range remainders(pattern, inToolName(prefix)) {
			covered := func(earlier string) bool { return matches(glob, earlier) }
			blocked, ask = slices.DeleteFunc(blocked, covered), slices.DeleteFunc(ask, covered)
			switch deny := rule.action == "deny"; {
			case deny && glob == "*":
				allowed = []string{}
			case deny:
				blocked = append(blocked, glob)
			case glob == "*":
				allowed = nil
			case allowed != nil:
				allowed = append(allowed, glob)
			}
			if rule.action == "ask" && named {
				ask = append(ask, glob)
			}
		}
	}
	if allowed != nil && len(allowed) == 0 {
		s.Skip = fmt.Errorf("%w: %s denies all of its tools", ErrDisabled, p.client.Title)
		return nil
	}
	s.narrow(allowed, withOtherSpellings(blocked))
	return withOtherSpellings(ask)
}

// refuse returns an error if the client would not let a new server of this name offer its tools.
func (p *permissions) refuse(name string) error {
	s := Server{Name: name}
	p.apply(&s, false)
	if s.Skip != nil || s.Allowed != nil || p.switchedOff(name, clients.User) {
		return fmt.Errorf("the settings of %s do not allow a server named %s; allow it first", p.client.Title, name)
	}
	return nil
}

// inToolName returns text as clients put it in the name of a tool: with _ for any odd character.
func inToolName(text string) string {
	return strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("-*?", c) {
			return c
		}
		return '_'
	}, text)
}

// withOtherSpellings adds, for each glob with a _, one that matches the characters for which that may stand.
func withOtherSpellings(globs []string) []string {
	var all []string
	for _, glob := range globs {
		all = union(all, []string{glob, strings.ReplaceAll(glob, "_", "[_./: ]")})
	}
	return all
}

// remainders returns the globs that match what can follow prefix in a name that matches pattern.
func remainders(pattern, prefix string) []string {
	if head, _, _ := strings.Cut(pattern, "*"); !strings.HasPrefix(head, prefix) && !strings.HasPrefix(prefix, head) {
		return nil
	}
	var globs []string
	for i := 1; i <= len(pattern); i++ {
		if matched, _ := path.Match(pattern[:i], prefix); !matched {
			continue
		}
		if pattern[i-1] == '*' { // the star may reach into the tool's own name
			globs = append(globs, pattern[i-1:])
		} else if i < len(pattern) && pattern[i] != '*' {
			globs = append(globs, pattern[i:])
		}
	}
	return globs
}

// matches reports whether a glob of mcpipe-rules(5) matches name as a denial would, in any letter case.
func matches(glob, name string) bool {
	forPath := strings.NewReplacer("/", "\x00", "[!", "[^")
	matched, _ := path.Match(forPath.Replace(strings.ToLower(glob)), forPath.Replace(strings.ToLower(name)))
	return matched
}

// narrow leaves l only the tools that these further lists allow too.
func (l *Launch) narrow(allowed, blocked []string) {
	l.Blocked = union(l.Blocked, blocked)
	switch {
	case allowed == nil:
	case l.Allowed == nil:
		l.Allowed = allowed
	default:
		l.Allowed = union(coveredBy(l.Allowed, allowed), coveredBy(allowed, l.Allowed))
		if l.Allowed == nil {
			l.Allowed = []string{}
		}
	}
}

// coveredBy returns the names that one of globs matches.
func coveredBy(names, globs []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(globs, func(glob string) bool { return matches(glob, name) })
	})
}

// union returns a, followed by the items of b that it lacks. It changes neither.
func union(a, b []string) []string {
	a = slices.Clip(a)
	for _, item := range b {
		if !slices.Contains(a, item) {
			a = append(a, item)
		}
	}
	return a
}
