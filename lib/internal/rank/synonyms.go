package rank

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed synonyms.txt
var thesaurus string

// synonyms maps a stem to the others that share a line of the thesaurus with it.
var synonyms = sync.OnceValue(func() map[string][]string {
	related := map[string][]string{}
	for line := range strings.Lines(thesaurus) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var group []string
		for word := range words(line) {
			// The last term is the whole of a word, and of a pair of characters.
			if terms := stems(word); len(terms) > 0 {
				group = append(group, terms[len(terms)-1])
			}
		}
		for _, stem := range group {
			for _, other := range group {
				if other != stem && !slices.Contains(related[stem], other) {
					related[stem] = append(related[stem], other)
				}
			}
		}
	}
	return related
})
