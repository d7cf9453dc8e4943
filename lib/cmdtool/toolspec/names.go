package toolspec

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/internal/text"
)

// maxName leaves a server's name and a client's prefix room in the 60
// characters that the strictest client allows a tool.
const maxName = 40

// maxProperty is the longest property name that model providers take.
const maxProperty = 64

func isAlnum(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// snake joins the runs of ASCII letters and digits in s with underscores.
func snake(s string) string {
	name := make([]byte, 0, maxProperty)
	for i, r := range s {
		if !isAlnum(r) {
			continue
		}
		if len(name) > 0 && !isAlnum(rune(s[i-1])) {
			name = append(name, '_')
		}
		name = append(name, byte(r))
	}
	return string(name)
}

// checksumLength is the length of what [shorten] puts at the end of a name.
const checksumLength = len("_0000")

// shorten cuts name to at most limit characters, keeping distinct names apart.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return fmt.Sprintf("%s_%04x", name[:limit-checksumLength], crc32.ChecksumIEEE([]byte(name))&0xffff)
}

// Name returns the name of a command's tool.
func Name(command []string) string {
	var words []string
	for _, word := range command {
		word = filepath.Base(word)
		if extension := filepath.Ext(word); extension == ".exe" || extension == ".cmd" {
			word = strings.TrimSuffix(word, extension)
		}
		words = append(words, word)
	}
	name := snake(strings.ReplaceAll(strings.Join(words, " "), "+", "p"))
	if name == "" || name[0] <= '9' { // some providers want a letter first
		name = strings.TrimSuffix("run_"+name, "_")
	}
	return shorten(name, maxName)
}

// MayBeBelow reports whether name could be that of a tool below the tool called parent.
func MayBeBelow(name, parent string) bool {
	return strings.HasPrefix(name, text.Clip(parent+"_", maxName-checksumLength))
}

// namingFlag returns the first of the longest kind of flags.
func namingFlag(flags []string) string {
	return slices.MaxFunc(flags, func(a, b string) int { return flagLength(a) - flagLength(b) })
}

// optionName names an option after its long flag. The case of a single letter is
// kept, since it tells options apart.
func optionName(flags []string) string {
	flag := namingFlag(flags)
	name := snake(flag)
	switch {
	case name == "":
		return fmt.Sprintf("flag_%x", strings.TrimLeft(flag, "-"))
	case name[0] <= '9':
		return "flag_" + name
	}
	return name
}

// flagLength ranks "-x" below "-word" below "--word".
func flagLength(flag string) int {
	switch {
	case strings.HasPrefix(flag, "--"):
		return 2
	case len(flag) > 2:
		return 1
	}
	return 0
}

// A namespace hands out distinct names. For each that is taken it holds the
// highest number that was put after it, or 1.
type namespace map[string]int

// claim takes the first of the candidates that is free, or else the first
// candidate with a number.
func (n namespace) claim(limit int, candidates ...string) string {
	first := shorten(candidates[0], limit)
	for _, name := range candidates {
		name = shorten(name, limit)
		if n[name] == 0 {
			n[name] = 1
			return name
		}
	}
	for {
		n[first]++
		if name := shorten(candidates[0]+"_"+strconv.Itoa(n[first]), limit); n[name] == 0 {
			n[name] = 1
			return name
		}
	}
}

// Names hands out the names of tools. The zero value is not ready; use make.
type Names namespace

// Claim returns name, with a number after it if it is taken.
func (n Names) Claim(name string) string {
	if n[name] > 0 {
		return namespace(n).claim(maxName, name)
	}
	n[name] = 1 // as it is, since a saved name may be long
	return name
}

// suggest returns a question that names what name was most likely meant to be, or
// "": a misspelling of one of names, or else some of their words.
func suggest(name string, names []string) string {
	const maxNamed = 4
	name = strings.ToLower(snake(name[:min(len(name), maxProperty)]))
	var near []string
	least := len(name)/3 + 1
	for _, candidate := range names {
		if d := distance(name, strings.ToLower(candidate)); d < least {
			near, least = []string{candidate}, d
		}
	}
	for _, candidate := range names {
		related := hasWords(candidate, name) || hasWords(name, candidate)
		if related && least > 1 && len(near) < maxNamed && !slices.Contains(near, candidate) {
			near = append(near, candidate)
		}
	}
	if near == nil {
		return ""
	}
	return "did you mean " + strings.Join(near, " or ") + "?"
}

// hasWords reports whether part is whole words of name, and more than an abbreviation.
func hasWords(name, part string) bool {
	return len(part) > 2 && strings.Contains("_"+name+"_", "_"+part+"_")
}

// distance counts the edits that make b of a.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
