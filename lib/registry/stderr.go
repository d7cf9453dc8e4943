package registry

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/registry/launch"
	"mcpipe/lib/registry/serverlist"
)

// maxLine is the length up to which a line of a member's stderr is never broken.
const maxLine = 8 << 10

// maxRefusals is how many of a sandbox's refusals are kept for the doctor.
const maxRefusals = 20

// A stderr passes on a member's lines after its name and without its secrets,
// and remembers the one most likely to say why it failed.
type stderr struct {
	name     string
	confined bool
	out      io.Writer
	mask     func() *strings.Replacer

	mu              sync.Mutex
	partial         []byte
	last, lastError string
	refusals        []string // what its sandbox has said
}

func newStderr(s serverlist.Server, out io.Writer) *stderr {
	if s.URL != "" { // all that its daemon says is ours, such as where to sign in
		out = diag.Stderr
	}
	mask := sync.OnceValue(func() *strings.Replacer { return masker(s) })
	return &stderr{name: s.Name, confined: s.Sandbox != nil, out: out, mask: mask}
}

func (e *stderr) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for piece := range bytes.Lines(p) {
		e.partial = append(e.partial, piece...)
		switch {
		case piece[len(piece)-1] == '\n':
			e.flush(0)
		case len(e.partial) > 2*maxLine:
			e.flush(maxLine) // which may end in half of a secret
		}
	}
	return len(p), nil
}

// flush passes on the line so far, except for its last keep bytes.
func (e *stderr) flush(keep int) {
	masked := e.mask().Replace(string(e.partial))
	end := max(len(masked)-keep, 0)
	line := strings.TrimRight(masked[:end], " \r\n")
	e.partial = append(e.partial[:0], masked[end:]...)
	if line == "" {
		return
	}
	fmt.Fprintf(e.out, "%s: %s\n", e.name, line)
	refusal, isRefusal := strings.CutPrefix(line, launch.Confiner+": ")
	if e.confined && isRefusal && len(e.refusals) < maxRefusals && !slices.Contains(e.refusals, refusal) {
		e.refusals = append(e.refusals, refusal)
	}
	e.last = line
	// An indented line is part of a stack trace.
	if line[0] != ' ' && line[0] != '\t' && strings.Contains(strings.ToLower(line), "error") {
		e.lastError = line
	}
}

// refused returns what the server's sandbox has refused it so far.
func (e *stderr) refused() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.refusals)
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
