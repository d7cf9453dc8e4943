package rules

// mcp-registry lists a tool as SERVER__TOOL. It shortens a name that is too long
// for clients, and replaces the characters that they refuse. A denial must match
// the name as it would have been, so the registry puts that in the definition.

import (
	"strings"

	"mcpipe/lib/raw"
	"mcpipe/lib/stage/internal/access"
)

// FullNameKey is the key, in the _meta of a tool or a prompt, of its full name.
// It is there only where a program of ours has had to change the name.
const FullNameKey = "mcpipe/name"

const separator = "__"

// aliasesOf returns the other names of a listed entry: its full name, and the
// same with the server's part as it is listed.
func aliasesOf(name, entry string) []string {
	if !strings.Contains(entry, "mcpipe") {
		return nil
	}
	full := strings.Clone(raw.String(entry, "_meta", FullNameKey))
	if full == "" || len(full) > maxName {
		return nil
	}
	prefix, _, _ := strings.Cut(name, separator)
	if _, own, found := strings.Cut(full, separator); found {
		return []string{full, prefix + separator + own}
	}
	return []string{full}
}

// mayBeRenamed reports whether a name could come from a registry, or is a shortened one.
func mayBeRenamed(name string) bool { return strings.Contains(name, separator) || endsInChecksum(name) }

// mayHaveAliases reports whether t could have another name that some rule would heed.
func (s *set) mayHaveAliases(t access.Target) bool {
	return t.Kind != access.Resource && s.restricts(t.Kind) && mayBeRenamed(t.Name)
}

// needsAliases reports whether t looks so renamed that it cannot be judged before it has been listed.
func (s *set) needsAliases(t access.Target) bool {
	prefix, _, found := strings.Cut(t.Name, separator)
	return found && (s.punctuated || endsInChecksum(prefix) || endsInChecksum(t.Name))
}

// endsInChecksum reports whether a name ends as a shortened one does: in "-" and six
// hex digits. Where nothing else of the name is left, the dash is missing too.
func endsInChecksum(name string) bool {
	at := len(name) - 6
	if at < 0 || at > 0 && name[at-1] != '-' && name[at-1] != '_' {
		return false
	}
	return strings.Trim(name[at:], "0123456789abcdef") == ""
}

// hasReplacedCharacter reports whether a pattern could match a full name, and
// miss the listed one, because of a character such as a dot.
func hasReplacedCharacter(pattern string) bool {
	const kept = "abcdefghijklmnopqrstuvwxyz0123456789_-*?"
	return strings.Trim(strings.ToLower(pattern), kept) != "" &&
		(strings.Contains(pattern, separator) || strings.ContainsAny(pattern, globChars))
}
