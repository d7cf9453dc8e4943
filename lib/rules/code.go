package rules

import (
	"slices"
	"strings"
	"unicode"

	"mcpipe/lib/raw"
)

// The words by which a tool gives away that it runs code.
const (
	runVerbs   = " run runs exec execute executes eval evaluate evaluates spawn spawns start starts launch launches "
	readVerbs  = " get list read search find show describe view "
	runners    = " exec execute eval evaluate spawn shell terminal repl interpreter subprocess sudo ssh bash powershell pwsh applescript "
	languages  = " sh zsh fish dash ksh cmd python node deno bun ruby perl php lua osascript " // only as a whole name: graphs have nodes too
	runnables  = " command commands script scripts code process program shell bash python javascript js snippet cell "
	codeParams = " command commands cmd cmdline commandline script shellcommand "
)

// RunsCode reports whether the definition of a tool suggests that a caller can
// have it run commands or code of the caller's choice. It errs towards yes, and
// a server that wants to can deceive it.
func RunsCode(tool string) bool {
	name := raw.String(tool, "name")
	if _, own, ok := strings.Cut(name, "__"); ok { // a server's name says little of each tool
		name = own
	}
	words, summary := splitWords(name), splitWords(firstSentence(raw.String(tool, "description")))
	if nameRunsCode(words) || summaryRunsCode(summary) {
		return true
	}
	for param, schema := range raw.Members(raw.Get(tool, "inputSchema", "properties")) {
		param = strings.Join(splitWords(param), "")
		isCode := among(codeParams)(param) || param == "code" && (has(words, runVerbs) || has(summary, runVerbs))
		if isCode && raw.Get(schema, "enum") == "" && raw.String(schema, "type") != "boolean" {
			return true
		}
	}
	return false
}

func nameRunsCode(words []string) bool {
	switch {
	case has(words, readVerbs):
		return false
	case has(words, runners), len(words) == 1 && has(words, languages):
		return true
	}
	return (has(words, runVerbs) || slices.Contains(words, "input")) && has(words, runnables)
}

// summaryRunsCode knows openings such as "Safely executes a shell command".
func summaryRunsCode(words []string) bool {
	verb := slices.IndexFunc(words, among(runVerbs))
	return 0 <= verb && verb < 3 && has(words[verb:min(verb+5, len(words))], runnables)
}

func has(words []string, list string) bool { return slices.ContainsFunc(words, among(list)) }

func among(list string) func(string) bool {
	return func(word string) bool { return word != "" && strings.Contains(list, " "+word+" ") }
}

func firstSentence(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	text, _, _ = strings.Cut(text, ". ")
	return text
}

// splitWords returns the runs of letters in lower case, with camelCase taken apart.
func splitWords(text string) []string {
	var b strings.Builder
	afterLower := false
	for _, r := range text {
		if !unicode.IsLetter(r) || afterLower && unicode.IsUpper(r) {
			b.WriteByte(' ')
		}
		if afterLower = unicode.IsLower(r); unicode.IsLetter(r) {
			b.WriteRune(unicode.ToLower(r))
		}
	}
	return strings.Fields(b.String())
}
