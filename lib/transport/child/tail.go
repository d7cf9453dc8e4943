package child

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const tailSize = 4 << 10

// Tail remembers the last lines written to it. It is safe for concurrent use.
type Tail struct {
	Echo io.Writer // if not nil, gets a copy; its failure does not stop the process

	mu   sync.Mutex
	text []byte
}

func (l *Tail) Write(p []byte) (int, error) {
	if l.Echo != nil {
		_, _ = l.Echo.Write(p)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if len(l.text) > tailSize {
		// Only whole lines are kept, since half of a secret could not be masked.
		_, l.text, _ = bytes.Cut(l.text[len(l.text)-tailSize:], []byte("\n"))
	}
	return len(p), nil
}

// String returns the lines, without the space around them.
func (l *Tail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.TrimSpace(string(l.text))
}
