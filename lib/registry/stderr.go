package registry

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"mcpipe/lib/registry/serverlist"
)

// maxLine is the length up to which a line of a member's stderr is never broken.
const maxLine = 8 << 10

// A stderr passes on a member's lines after its name and without its secrets,
// and remembers the one most likely to say why it failed.
type stderr struct {
	name string
	out  io.Writer
	mask func() *strings.Replacer

	mu              sync.Mutex
	partial         []byte
	last, lastError string
}

func newStderr(s serverlist.Server, out io.Writer) *stderr {
	return &stderr{name: s.Name, out: out, mask: sync.OnceValue(func() *strings.Replacer { return masker(s) })}
}

func (e *stderr) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for piece := range bytes.Lines(p) {
		switch e.partial = append(e.partial, piece...); {
		case piece[len(piece)-1] == '\n':
			e.flush(0)
		case len(e.partial) > 2*maxLine:
			e.flush(maxLine) // which may end in half of a secret
		}
	}
	return len(p), nil
}

// flush passes on the line so far, but for its last few bytes.
func (e *stderr) flush(but int) {
	masked := e.mask().Replace(string(e.partial))
	end := max(len(masked)-but, 0)
	line := strings.TrimRight(masked[:end], " \r\n")
	if e.partial = append(e.partial[:0], masked[end:]...); line == "" {
		return
	}
	fmt.Fprintf(e.out, "%s: %s\n", e.name, line)
	// An indented line is part of a stack trace.
	if e.last = line; line[0] != ' ' && line[0] != '\t' && strings.Contains(strings.ToLower(line), "error") {
		e.lastError = line
	}
}

// explain returns the text of a failure, with what the member said.
func (e *stderr) explain(err error) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flush(0)
	text := e.mask().Replace(err.Error())
	if said := cmp.Or(e.lastError, e.last); said != "" {
		text += fmt.Sprintf("; it said: %.300s", strings.TrimSpace(said))
	}
	return text
}
