package registry

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/mask"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
)

// minSecret is the length below which a value is taken to be no credential.
const minSecret = 6

// pieces cuts an argument or a URL into the values that it may hold.
func pieces(word string) []string {
	return strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("=:/@?& ", r) })
}

// credentials returns the pieces of words that look secret.
func credentials(words []string) []string {
	texts := make([]clients.Text, len(words))
	for i, word := range words {
		texts[i] = clients.Literal(word)
	}
	var found []string
	for i, masked := range new(mask.Masker).Words(texts) {
		shown := func(piece string) bool { return strings.Contains(masked, piece) }
		found = append(found, slices.DeleteFunc(pieces(words[i]), shown)...)
	}
	return found
}

// inherited returns what looks secret in our environment, which members may get.
var inherited = sync.OnceValue(func() []string {
	var settings []string
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if len(value) >= minSecret && !filepath.IsAbs(value) && name != lineageVariable {
			// In upper case, any name would be taken for that of a secret.
			settings = append(settings, strings.ToLower(name)+"="+value)
		}
	}
	return credentials(settings)
})

// replacer replaces each of values, as it is or within a JSON string, and the longest first.
func replacer(values []string, with func(value string) string) *strings.Replacer {
	values = spellings(values)
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, with(value))
	}
	return strings.NewReplacer(pairs...)
}

func spellings(values []string) []string {
	var all []string
	for _, value := range values {
		all = append(all, value, strings.Trim(raw.Quote(value), `"`))
	}
	return slices.DeleteFunc(all, func(value string) bool { return len(value) < minSecret })
}

// masker hides a member's secrets in what people and models read. Paths stay,
// since a failure is often about one.
func masker(s serverlist.Server) *strings.Replacer {
	secrets := slices.Concat(s.Secrets, credentials(append([]string{s.URL}, s.Argv...)), inherited())
	for _, secret := range secrets {
		if strings.Contains(secret, "\n") { // as in a key, which is printed a line at a time
			secrets = append(secrets, strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })...)
		}
	}
	return replacer(slices.DeleteFunc(secrets, filepath.IsAbs), func(string) string { return "***" })
}

// In what it lists, a server may repeat any value of its entry, or a secret that it
// inherits. A cache file has a short digest in its place. That stands between two
// NUL bytes, which JSON cannot hold.
const blank = "\x00"

func token(value string) string { return digest(value)[:8] }

func private(s serverlist.Server) []string {
	return slices.Concat(s.Secrets, pieces(s.URL+" "+strings.Join(s.Argv, " ")))
}

// hide makes text fit for the cache.
func hide(text string, s serverlist.Server) []byte {
	hidden := bytes.NewBuffer(make([]byte, 0, len(text)))
	standIn := func(value string) string { return blank + token(value) + blank }
	_, _ = replacer(append(private(s), inherited()...), standIn).WriteString(hidden, text)
	return hidden.Bytes()
}

// restore undoes [hide]. It gives "" if a value is no longer to be had.
func restore(text string, s serverlist.Server) string {
	if !strings.Contains(text, blank) {
		return text
	}
	parts, values := strings.Split(text, blank), map[string]string{}
	learn := func(more []string) {
		for _, value := range spellings(more) {
			values[token(value)] = value
		}
	}
	learn(private(s))
	for i := 1; i < len(parts); i += 2 {
		if values[parts[i]] == "" {
			learn(inherited()) // only now, as it takes time
		}
		parts[i] = values[parts[i]]
		if parts[i] == "" {
			return ""
		}
	}
	return strings.Join(parts, "")
}
