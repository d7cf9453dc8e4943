// Package tail keeps the end of a process's diagnostics, to explain its failure.
package tail

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const limit = 4 << 10

// Lines remembers the last lines written to it. It is safe for concurrent use.
type Lines struct {
	Echo io.Writer // if not nil, gets a copy; its failure does not stop the process

	mu   sync.Mutex
	text []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	if l.Echo != nil {
		_, _ = l.Echo.Write(p)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, p...); len(l.text) > limit {
		_, l.text, _ = bytes.Cut(l.text[len(l.text)-limit:], []byte("\n")) // half a secret could not be masked
	}
	return len(p), nil
}

// String returns the lines, without the space around them.
func (l *Lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.TrimSpace(string(l.text))
}
