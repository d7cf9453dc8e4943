package rank

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// How much of a query is read.
const (
	maxQuery      = 8 << 10 // bytes
	maxQueryTerms = 256
)

// A request in plain words holds more than the need. These count for less.
const (
	// Filler is how people ask, and the particles that tell only like tools apart.
	filler       = " please help want need would like could also use using let tell give know " + particles
	fillerWeight = 0.2
	// Light verbs leave the meaning to their objects.
	lightVerbs      = " get make take go put set find show "
	lightVerbWeight = 0.5
	// A path or a URL is an argument. Its kind says more of the tool than its words do.
	literalWeight = 0.3
)

// A term is a stem of a query, with how much it counts.
type term struct {
	stem   string
	weight float32
}

type query []term

func parseQuery(text string) query {
	var q query
	for token := range strings.FieldsSeq(text[:min(len(text), maxQuery)]) {
		token = strings.Trim(token, `"'()<>,.;:!?`+"`")
		switch word := " " + strings.ToLower(token) + " "; {
		case strings.Contains(token, "://"):
			q.add("url", 1)
			q.add(token, literalWeight)
		case isPath(token):
			q.add("file", 1)
			q.add(path.Ext(token), lightVerbWeight)
			q.add(token, literalWeight)
		case strings.Contains(filler, word):
			q.add(token, fillerWeight)
		case strings.Contains(lightVerbs, word):
			q.add(token, lightVerbWeight)
		default:
			q.add(token, 1)
		}
	}
	return q
}

// isPath reports whether token begins at a root or a home, or has both a folder and an extension.
func isPath(token string) bool {
	if strings.ContainsFunc(token, func(r rune) bool { return r > unicode.MaxASCII && classify(r) == unspaced }) {
		return false // it may be a whole sentence
	}
	return strings.IndexAny(token, "/~") == 0 || strings.ContainsAny(token, `/\`) && path.Ext(token) != ""
}

func (q *query) add(text string, weight float32) {
	for word := range words(text) {
		for _, stem := range stems(word) {
			if i := slices.IndexFunc(*q, func(t term) bool { return t.stem == stem }); i >= 0 {
				(*q)[i].weight = max((*q)[i].weight, weight)
			} else if len(*q) < maxQueryTerms {
				*q = append(*q, term{stem, weight})
			}
		}
	}
}
