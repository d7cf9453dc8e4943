package serverlist

import (
	"errors"
	"os"
	"strings"
	"unicode"

	"mcpipe/lib/clients"
)

// splitCommand takes a command with no args as a command line, unless it names a file.
func (r *entryReader) splitCommand(e *clients.Entry) {
	line := e.Command.String()
	if len(e.Args) > 0 || r.get("command").IsArray() || !strings.ContainsAny(line, " \t'\"") {
		return
	}
	if path, err := r.text(line).Expand(r.host); err == nil {
		if _, err := os.Stat(r.host.Abs(path)); err == nil {
			return
		}
	}
	words, err := splitLine(line, r.host.OS != "windows")
	if err != nil {
		r.fail("%w", err)
		return
	}
	e.Command = clients.Literal(words[0])
	for _, word := range words[1:] {
		e.Args = append(e.Args, clients.Literal(word))
	}
}

// splitLine cuts a line into at least one word, at the blanks outside quotes.
func splitLine(line string, escapes bool) ([]string, error) {
	words := [][]rune{nil}
	var quote rune
	escaped, begun := false, false
	for _, c := range strings.TrimSpace(line) {
		word := &words[len(words)-1]
		switch {
		case escaped:
			*word, escaped = append(*word, c), false
		case c == '\\' && escapes && quote != '\'':
			escaped = true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && unicode.IsSpace(c):
			if begun {
				words, begun = append(words, nil), false
			}
			continue
		default:
			*word = append(*word, c)
		}
		begun = true
	}
	if quote != 0 || escaped {
		return nil, errors.New(`its command has an unfinished quote; close it, or put the arguments in "args"`)
	}
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return texts, nil
}
