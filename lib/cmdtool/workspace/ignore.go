package workspace

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A glob matches paths as a line of .gitignore does: by the last name alone,
// unless it has a slash.
type glob struct {
	pattern  string
	anchored bool
	suffix   string // text that every match ends in, which rules most paths out cheaply
}

func newGlob(pattern string) glob {
	g := glob{pattern: strings.TrimPrefix(pattern, "/"), anchored: strings.Contains(pattern, "/")}
	if strings.HasSuffix(g.pattern, "/**") {
		g.pattern += "/*" // what is inside, and not the folder itself
	}
	g.suffix = strings.TrimPrefix(g.pattern[strings.LastIndexAny(g.pattern, `*?]}\`)+1:], "/")
	return g
}

// matches takes a path with slashes, relative to the glob's folder.
func (g glob) matches(path string) bool {
	if !g.anchored {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return strings.HasSuffix(path, g.suffix) && doublestar.MatchUnvalidated(g.pattern, path)
}

// An ignoreRule is one line of a .gitignore.
type ignoreRule struct {
	glob
	base    string // the folder of its file: "" or a path that ends in a slash
	negated bool
	dirOnly bool
}

// ignoreRules are those that hold in one folder. The last that matches decides.
type ignoreRules []ignoreRule

// fromGit translates a pattern for doublestar. In gitignore(5) braces are plain
// characters, and a class may have a POSIX name.
var fromGit = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:lower:]", "a-z", "[:upper:]", "A-Z",
	"[:digit:]", "0-9", "[:xdigit:]", "0-9a-fA-F", "[:blank:]", " \t", "[:space:]", " \t-\r",
	"[:punct:]", "{-~:-@[-`!-/", "[:graph:]", `\!-~`, "[:print:]", " -~", "[:cntrl:]", "\x00-\x1f\x7f")

// with appends the rules in text, an ignore file of the folder base. It stops past maxRules.
// A walk uses the slice as a stack, so one folder's rules overwrite its sibling's.
func (rules ignoreRules) with(base, text string) ignoreRules {
	for line := range strings.Lines(text) {
		if len(rules) > maxRules {
			break
		}
		line = strings.TrimRight(line, "\r\n")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if strings.HasPrefix(line, "#") {
			continue
		}
		rule := ignoreRule{base: base}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		line = fromGit.Replace(line)
		if line != "" && doublestar.ValidatePattern(line) {
			rule.glob = newGlob(line)
			rules = append(rules, rule)
		}
	}
	return rules
}

func (rules ignoreRules) ignore(path string, isDir bool) bool {
	for i := len(rules) - 1; i >= 0; i-- {
		rule := &rules[i]
		if (isDir || !rule.dirOnly) && rule.matches(path[len(rule.base):]) {
			return !rule.negated
		}
	}
	return false
}
