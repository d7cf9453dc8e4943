package install

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/clientconfig"
	"mcpipe/lib/document"
)

const masked = "***"

// secretName matches the name of a flag or a setting that may hold a secret.
const secretName = `(?i:[\w.-]*(?:key|token|secret|pass|pw|auth|bearer|credential|cookie|dsn)[\w.-]*)`

var patterns = sync.OnceValue(func() (p struct {
	reference, flag, setting *regexp.Regexp
	inWord                   []*regexp.Regexp // the first group of each is the secret
}) {
	p.reference = regexp.MustCompile(`\$\{[^}]*\}`)
	p.flag = regexp.MustCompile(`^--?` + secretName + `$`)
	p.setting = regexp.MustCompile(secretName + `["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|([^\s"'\[{#,*][^\s,]*))`)
	for _, pattern := range []string{
		`(?s)^(?:[\w-]+=)?` + secretName + `(?:=|: *)(?:Bearer |Basic )?([^/].*)`,     // NAME=VALUE, -flag=VALUE or a header
		`(?s)^(?:--?e(?:nv)?=)?[A-Z][A-Z0-9_]*=([^/].*)`,                              // any variable
		secretName + `["']?(?:=|: ?)["']?(?:Bearer |Basic )?([^\s"'&;,/][^\s"'&;,]*)`, // the same within JSON or a script
		`\s--?` + secretName + ` +["']?([^\s"'/-][^\s"']*)`,
		`://[^/:@\s]*:(\S+)@`, // a password in a URL
		`://([^/:@\s]+)@`,
		`[?&][\w.-]+=([^&#\s]+)`,
	} {
		p.inWord = append(p.inWord, regexp.MustCompile(pattern))
	}
	return p
})

// isSecret reports whether the value of a variable or a header is to be
// masked: all are but paths.
func isSecret(name, value string) bool {
	_, err := os.Stat(value)
	return value != "" && name != "PATH" && (err != nil || !filepath.IsAbs(value))
}

// A masker hides the secrets of entries, and remembers them.
type masker struct{ secrets []string }

// hide masks a secret. A reference only names one, and stays.
func (m *masker) hide(secret string) string {
	if secret == masked || secret == "Bearer" || namesOnly(secret) {
		return secret
	}
	m.secrets = append(m.secrets, secret)
	return masked
}

// namesOnly reports whether a value is one reference with no default.
func namesOnly(value string) bool {
	name := strings.TrimPrefix(value, "Bearer ")
	return (strings.HasPrefix(name, "${") || strings.HasPrefix(name, "{env:")) &&
		strings.Index(name, "}") == len(name)-1 && !strings.Contains(name, ":-")
}

// values masks variables or headers.
func (m *masker) values(texts map[string]clientconfig.Text) map[string]string {
	values := map[string]string{}
	for name, text := range texts {
		values[name] = ""
		for _, part := range text {
			switch {
			case part.Plain() && part.Raw != "Bearer " && isSecret(name, part.Raw):
				values[name] += m.hide(part.Raw)
			case part.Default != nil && *part.Default != "" && *part.Default != part.Raw:
				values[name] += "${" + part.Var + ":-" + m.hide(*part.Default) + "}"
			default:
				values[name] += part.Raw
			}
		}
	}
	return values
}

// words masks what looks secret in a command's arguments.
func (m *masker) words(texts []clientconfig.Text) []string {
	var words []string
	previous := ""
	for _, text := range texts {
		switch word := text.String(); {
		case strings.HasPrefix(word, "-") || !isSecret("", word):
			words = append(words, m.word(word))
		case slices.Contains([]string{"-H", "-header", "--header"}, previous) && strings.Contains(word, ":"):
			name, value, _ := cutHeader(word)
			words = append(words, name+": "+m.hide(value))
		case patterns().flag.MatchString(previous):
			words = append(words, m.hide(word))
		default:
			words = append(words, m.word(word))
		}
		previous = text.String()
	}
	return words
}

// word masks what looks secret in one argument or URL.
func (m *masker) word(word string) string {
	for _, re := range patterns().inWord {
		word = replaceGroups(re, word, m.hide)
	}
	if _, err := os.Stat(word); err == nil {
		return word
	}
	for _, run := range strings.FieldsFunc(word, func(r rune) bool { return !isWord(string(r), "-_") }) {
		if looksRandom(run) {
			word = strings.ReplaceAll(word, run, m.hide(run))
		}
	}
	return word
}

// looksRandom tells a key from a name such as server-filesystem-2: it is long,
// and changes often between lower case, upper case and digits.
func looksRandom(s string) bool {
	const minLength, minChanges = 16, 6
	changes := 0
	for i := 1; i < len(s); i++ {
		// ASCII keeps the three kinds in different blocks of 32.
		if s[i]/32 != s[i-1]/32 && !strings.ContainsAny(s[i-1:i+1], "-_") {
			changes++
		}
	}
	return len(s) >= minLength && changes >= minChanges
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

func secretsOf(entries ...clientconfig.Entry) []string {
	var m masker
	for _, e := range entries {
		m.listing(e)
	}
	return m.secrets
}

// A redactor masks secrets in free text.
type redactor struct{ known *strings.Replacer }

// newRedactor gives the secrets that are only in fresh a mask of their own,
// so that a change of secret still shows.
func newRedactor(known, fresh []string) redactor {
	const minBare = 6 // anything shorter turns up inside other words
	secrets := slices.Concat(known, fresh)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		mask := masked
		if !slices.Contains(known, secret) {
			mask += "new"
		}
		quoted := document.Quote(secret)
		pairs = append(pairs, quoted, `"`+mask+`"`)
		if len(secret) >= minBare {
			pairs = append(pairs, secret, mask, quoted[1:len(quoted)-1], mask)
		}
	}
	return redactor{strings.NewReplacer(pairs...)}
}

// redact also masks the value of any setting with a secret's name, since a
// client's file holds more than servers.
func (r redactor) redact(text string) string {
	return replaceGroups(patterns().setting, r.known.Replace(text), func(value string) string {
		if strings.Contains(value, masked) || namesOnly(strings.TrimRight(value, `"]`)) || value == "Bearer" {
			return value
		}
		return masked
	})
}
