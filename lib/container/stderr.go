package container

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// lastLine passes on what is written to our stderr, and remembers its end.
type lastLine struct {
	mu   sync.Mutex
	tail []byte
}

const tailBytes = 1024

func (l *lastLine) Write(p []byte) (int, error) {
	l.mu.Lock()
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-tailBytes):]
	l.mu.Unlock()
	_, _ = os.Stderr.Write(p) // a closed stderr must not stop the server
	return len(p), nil
}

func (l *lastLine) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return lastWords(string(l.tail))
}

// lastWords returns the last line of text that is more than a pointer to --help.
func lastWords(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if line = strings.TrimSpace(line); line != "" && !strings.Contains(line, "--help'") {
			return strings.TrimPrefix(line, "docker: ")
		}
	}
	return ""
}
