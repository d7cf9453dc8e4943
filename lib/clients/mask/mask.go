// Package mask hides the secrets of clients' entries before they are shown.
//
// The values of variables and headers are known places for secrets. In
// arguments and URLs they can only be recognised by their look.
//
// Start with [Masker]. detect.go has the surer tests that decide where a value may be written.
package mask

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/clients"
)

const (
	stars = "***"
	// maxWord is the length past which a word is masked whole, and not searched.
	maxWord = 16 << 10
	// secretName matches the name of a flag or a setting that may hold a secret.
	secretName = `(?i:[\w.-]*(?:key|token|secret|pass|pw|auth|bearer|credential|cookie|dsn)[\w.-]*)`
	scheme     = `(?:Bearer |Basic )?`
)

type patternSet struct {
	flag, reference, run, looseRun *regexp.Regexp
	inWord, inText                 []*regexp.Regexp // the group of each is the secret
}

var patterns = sync.OnceValue(func() patternSet {
	re := regexp.MustCompile
	password := re(`://[^/:@\s]*:([^\s/]+)@`)
	return patternSet{
		flag:      re(`^--?` + secretName + `$`),
		reference: re(`^(?:` + scheme + `(?:\$\{(?:env:|input:)?[\w-]+\}|\{env:\w+\})|Bearer ?|Basic ?)$`),
		run:       re(`([\w-]{16,})`),
		looseRun:  re(`[\s"'=]([\w-]{16,})`), // not within a path
		inText: []*regexp.Regexp{
			// A setting, whose value is in double quotes, in single quotes, or bare.
			re(secretName + `(?:["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)')` +
				`|(?:: +|=)([^\s"'\[{#/][^\s,"']*))`),
			// A flag and its value in a list.
			re(`["']--?` + secretName + `["'],\s*["']([^"'\n/-][^"'\n]*)`),
			password,
		},
		inWord: []*regexp.Regexp{
			// NAME=VALUE, -flag=VALUE or a header.
			re(`(?s)^(?:[\w-]+=)?` + secretName + `(?:=|: +)` + scheme + `([^/].*)`),
			// Any variable.
			re(`(?s)^(?:--?e(?:nv)?=)?[A-Z][A-Z0-9_]*=([^/].*)`),
			// A setting within JSON or a script.
			re(secretName + `(?:=|: |["']: ?)["']?` + scheme + `([^\s"'&;,/][^\s"'&;,]*)`),
			// A flag within a script.
			re(`\s--?` + secretName + ` +["']?([^\s"'/-][^\s"']*)`),
			// In a URL: its password, a token as its user, and its query.
			password, re(`://([^/:@\s]+)@`), re(`[?&][\w.-]+=([^&#\s]+)`),
		},
	}
})

// A Masker hides secrets, and remembers them for [Masker.Text].
type Masker struct {
	secrets   set
	variables set // the names of those that references stand for
}

type set map[string]bool

func (s *set) add(member string) {
	if *s == nil {
		*s = set{}
	}
	(*s)[member] = true
}

// hide masks a secret. A reference only names one, and stays.
func (m *Masker) hide(secret string) string {
	if secret == stars || patterns().reference.MatchString(secret) {
		return secret
	}
	m.secrets.add(secret)
	return stars
}

func isPath(s string) bool {
	if !filepath.IsAbs(s) {
		return false
	}
	_, err := os.Stat(s)
	return err == nil
}

// Value masks the value of a variable or a header, unless it is a path.
func (m *Masker) Value(name, value string) string {
	if value == "" || name == "PATH" || isPath(value) {
		return value
	}
	return m.hide(value)
}

// Values masks variables or headers, and keeps their references.
func (m *Masker) Values(texts map[string]clients.Text) map[string]string {
	values := map[string]string{}
	for name, text := range texts {
		values[name] = ""
		for _, part := range text {
			m.variables.add(part.Var)
			switch {
			case part.Plain():
				values[name] += m.Value(name, part.Raw)
			case part.Default != nil && strings.Contains(part.Raw, ":-"):
				values[name] += "${" + part.Var + ":-" + m.Value(name, *part.Default) + "}"
			default:
				values[name] += part.Raw
			}
		}
	}
	return values
}

// Words masks what looks secret in a command's arguments.
func (m *Masker) Words(texts []clients.Text) []string {
	var words []string
	flag := ""
	for _, text := range texts {
		word := text.String()
		switch name, value, isHeader := strings.Cut(word, ":"); {
		case strings.HasPrefix(word, "-"):
			words = append(words, m.Word(word))
		case isHeader && slices.Contains([]string{"-H", "-header", "--header"}, flag):
			words = append(words, name+": "+m.Value(name, strings.TrimSpace(value)))
		case patterns().flag.MatchString(flag) && !strings.Contains(flag, "-no-"):
			words = append(words, m.Value(flag, word))
		default:
			words = append(words, m.Word(word))
		}
		flag = word
	}
	return words
}

// Word masks what looks secret in one argument or URL.
func (m *Masker) Word(word string) string {
	if isPath(word) || strings.HasPrefix(word, "PATH=") {
		return word
	}
	if len(word) > maxWord {
		return stars
	}
	for _, re := range patterns().inWord {
		word = replaceGroups(re, word, m.hide)
	}
	return replaceGroups(patterns().run, word, func(run string) string {
		if looksRandom(run) {
			return m.hide(run)
		}
		return run
	})
}

// looksRandom tells a key from a name such as server-filesystem-2: it changes
// often between lower case, upper case and digits.
func looksRandom(s string) bool {
	const minChanges = 6
	changes := 0
	for i := 1; i < len(s); i++ {
		// ASCII keeps the three kinds in different blocks of 32.
		if s[i]/32 != s[i-1]/32 && !strings.ContainsAny(s[i-1:i+1], "-_") {
			changes++
		}
	}
	return changes >= minChanges
}

// replaceGroups replaces, in each match of re, the group that took part.
func replaceGroups(re *regexp.Regexp, text string, replace func(string) string) string {
	var b strings.Builder
	done := 0
	for _, at := range re.FindAllStringSubmatchIndex(text, -1) {
		for i := 2; i < len(at); i += 2 {
			if at[i] >= 0 {
				b.WriteString(text[done:at[i]] + replace(text[at[i]:at[i+1]]))
				done = at[i+1]
			}
		}
	}
	return b.String() + text[done:]
}
