package rules

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// Words in a definition that suggest that the tool runs code. Each has a blank on both sides.
const (
	runVerbs  = " run runs exec execute executes eval evaluate evaluates spawn spawns start starts launch launches "
	readVerbs = " get list read search find show describe view "
	runners   = " exec execute eval evaluate spawn shell terminal repl interpreter subprocess sudo ssh tmux" +
		" bash powershell pwsh applescript "
	// In a longer name these count only beside a verb, since graphs have nodes too.
	languages  = " sh zsh fish dash ksh cmd python node deno bun ruby perl php lua osascript javascript js typescript "
	runnables  = " command commands script scripts code process program shell bash snippet cell" + languages
	codeParams = " command commands cmd cmdline commandline script argv entrypoint javascript "
	preamble   = " use this tool to a that allows lets you can be used will "
)

// RunsCode reports whether the definition of a tool suggests that a caller can
// have it run commands or code of the caller's choice. It errs towards yes, and
// a server that wants to can deceive it.
func RunsCode(tool string) bool {
	name := raw.String(tool, "name")
	if _, own, ok := strings.Cut(name, "__"); ok { // a server's name says little of each tool
		name = own
	}
	words, summary := splitWords(name), splitWords(summaryOf(tool))
	return nameRunsCode(words) || summaryRunsCode(summary) ||
		takesCode(raw.Get(tool, "inputSchema"), has(words, runVerbs) || has(summary, runVerbs), 3)
}

func nameRunsCode(words []string) bool {
	if and := slices.Index(words, "and"); and >= 0 && nameRunsCode(words[and+1:min(and+4, len(words))]) {
		return true
	}
	if read := slices.IndexFunc(words, among(readVerbs)); read >= 0 { // what follows is only looked at
		return has(words[:read], runners)
	}
	return has(words, runners) || len(words) == 1 && has(words, languages) ||
		(has(words, runVerbs) || slices.Contains(words, "input")) && has(words, runnables)
}

// summaryRunsCode knows openings such as "Safely executes a shell command".
func summaryRunsCode(words []string) bool {
	for len(words) > 0 && among(preamble)(words[0]) {
		words = words[1:]
	}
	verb := slices.IndexFunc(words, among(runVerbs))
	return 0 <= verb && verb < 2 && has(words[verb:min(verb+5, len(words))], runnables)
}

// takesCode looks for a parameter that holds code, to a depth. One that is just
// called "code" may be that of a country, unless the tool runs something.
func takesCode(schema string, runs bool, depth int) bool {
	if depth == 0 {
		return false
	}
	for name, param := range raw.Members(raw.Get(schema, "properties")) {
		if name == "argv" && strings.HasPrefix(raw.String(param, "description"), fold.ArgvDescription) {
			continue // mcp-exec's argv holds only the arguments of a fixed program
		}
		words := splitWords(name)
		last := words[max(0, len(words)-1):]
		isCode := has(last, codeParams) || among(codeParams)(strings.Join(words, "")) ||
			has(last, " code ") && (runs && len(words) == 1 || has(words, languages) || has(words, runners))
		if isCode && raw.Get(param, "enum") == "" && raw.String(param, "type") != "boolean" ||
			takesCode(cmp.Or(raw.Get(param, "items"), param), runs, depth-1) {
			return true
		}
	}
	return false
}

func has(words []string, list string) bool { return slices.ContainsFunc(words, among(list)) }

func among(list string) func(string) bool {
	return func(word string) bool { return word != "" && strings.Contains(list, " "+word+" ") }
}

// summaryOf returns the first sentence on the first line of a tool's description.
func summaryOf(tool string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(raw.String(tool, "description")), "\n")
	first, _ := text.FirstSentence(line)
	return first
}

// splitWords returns the runs of letters in lower case, with camelCase taken apart.
func splitWords(s string) []string {
	var words []string
	for run := range strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.IsLetter(r) }) {
		for _, word := range text.SplitCamel(run) {
			words = append(words, strings.ToLower(word))
		}
	}
	return words
}
