package mask

import (
	"regexp"
	"slices"
	"strings"

	"mcpipe/lib/clients"
)

// HasSecret reports whether typed words hold what is likely to be a secret. It is
// surer than the masks, which also hide every variable's value and every query.
func HasSecret(words []string) bool {
	const (
		name  = `(?:key|token|secret|password|passwd|authorization|cookie|credentials?|[_-]pass|[_-]pwd|[_-]pat)`
		value = `["']?` + scheme + `[^\s\x00"'&/~.-][^\s\x00"'&]{6,}`
	)
	secret := regexp.MustCompile(strings.Join([]string{
		`(?i:` + name + `["']?[=:] ?` + value + `)`,                  // a setting
		`(?i:\x00-[\w-]*` + name + `\x00` + value + `)`,              // a flag and its value
		`://[^/:@\s]*:[^\s\x00/]+@`,                                  // a URL's password
		`\b(?:gh[opsu]_|github_pat_|glpat-|sk-|xox[abp]-)[\w-]{20,}`, // well-known kinds of token
	}, "|"))
	return secret.MatchString(withoutReferences(words))
}

// HasKey reports whether the value of a variable or a header looks random, as a key does under any name.
func HasKey(settings []string) bool {
	long := regexp.MustCompile(`[=: ]([\w+-]{20,})=*(?:\x00|$)`)
	values := long.FindAllStringSubmatch(withoutReferences(settings), -1)
	return slices.ContainsFunc(values, func(match []string) bool { return looksRandom(match[1]) })
}

func withoutReferences(words []string) string {
	return regexp.MustCompile(`\$?\{[\w:-]+\}|\$\w+`).ReplaceAllString(strings.Join(words, "\x00"), " ")
}

// MayHoldSecret reports whether an entry has any value that the masks would hide.
func MayHoldSecret(e clients.Entry) bool {
	var m Masker
	m.Learn(e)
	return len(m.secrets) > 0
}
