package helptext

import (
	"slices"
	"strings"
)

// hasWordFlags reports whether several single-dash flags cannot be clusters.
func hasWordFlags(forms [][]term) bool {
	words := 0
	for _, terms := range forms {
		for _, t := range terms {
			w := strings.Trim(t.text, "[] ")
			flag := firstWord(w)
			if len(flag) > 3 && flag[0] == '-' && isKeyword(flag[1:]) &&
				(flag != w && !strings.Contains(w, "|") || repeatsLetter(flag[1:])) {
				words++
			}
		}
	}
	return words > 1
}

// spell reads a flag word of a usage form, which may be a cluster of letters.
func (s *synopsis) spell(w string, hasValue bool) (spellings []spelling, clustered bool) {
	spellings, _ = parseFlag(w)
	letters := w[1:]
	if len(w) < 3 || w[1] == '-' || strings.ContainsAny(w, "[<={:") || s.table.byFlag[w] != nil {
		return spellings, false
	}
	known := s.table.byFlag[w[:2]]
	if len(spellings) == 1 && (s.style.isGlued(w) || known != nil && slices.Contains(known.Placeholders, w[2:])) {
		spellings[0].flag = w[:2]
		spellings[0].take(Required, Glued, w[2:])
		return spellings, false
	}
	if s.style.wordFlags || !s.isCluster(letters, hasValue) {
		return spellings, false
	}
	return cluster(letters), true
}

// cluster gives the short flags that a run of letters stands for.
func cluster(letters string) []spelling {
	var spellings []spelling
	for i := range len(letters) {
		if flag := "-" + letters[i:i+1]; startsWithFlag(flag) {
			spellings = append(spellings, spelling{flag: flag, value: None})
		}
	}
	return spellings
}

// firstInCluster notes a flag of a cluster, and reports whether that is news.
func (s *synopsis) firstInCluster(flag string) bool {
	key := [2]string{s.under, flag}
	seen := s.clustered[key]
	s.clustered[key] = true
	return !seen
}

func (s *synopsis) isCluster(letters string, hasValue bool) bool {
	known := 0
	for i := range len(letters) {
		if s.table.byFlag["-"+letters[i:i+1]] != nil {
			known++
		}
	}
	switch {
	case strings.ContainsAny(letters, "-_") || oneOf(letters, "help version"):
		return false
	case strings.ToLower(letters) != letters && !isTitle(letters) || strings.ContainsAny(letters, "0123456789"):
		return !hasValue || known == len(letters)
	case repeatsLetter(letters) || hasValue:
		return false
	}
	return known == len(letters) || isAlphabetical(letters) || !isPronounceable(letters)
}

// isAlphabetical reports whether s is in order, but for one letter in eight.
func isAlphabetical(s string) bool {
	s = strings.ToLower(s)
	misplaced := 0
	for i := 1; i < len(s); i++ {
		if s[i] < s[i-1] {
			misplaced++
		}
	}
	return misplaced*8 <= len(s)
}

func repeatsLetter(s string) bool {
	for i := range len(s) {
		if strings.IndexByte(s, s[i]) < i {
			return true
		}
	}
	return false
}

// isPronounceable reports whether s has enough vowels to be a word.
func isPronounceable(s string) bool {
	vowels := 0
	for _, r := range s {
		if strings.ContainsRune("aeiou", r) {
			vowels++
		}
	}
	return len(s) > 2 && vowels*4 >= len(s)
}
