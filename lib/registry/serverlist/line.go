package serverlist

import (
	"os"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/text"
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
	words, err := text.SplitCommand(line, r.host.OS != "windows")
	if err != nil {
		r.fail(`its command has an unfinished quote; close it, or put the arguments in "args"`)
		return
	}
	e.Command = clients.Literal(words[0])
	for _, word := range words[1:] {
		e.Args = append(e.Args, clients.Literal(word))
	}
}
