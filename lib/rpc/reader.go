package rpc

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

// ReadLines calls handle for each line of r, until the end of r, where it
// returns nil. A line that is no message, or is longer than limit bytes (0 is
// [DefaultLimit]), comes as Invalid. Blank lines, CRLF and a BOM are passed over.
func ReadLines(r io.Reader, limit int, handle func(*Message)) error {
	if limit == 0 {
		limit = DefaultLimit
	}
	b := &burst{source: r}
	defer b.end()
	lines := bufio.NewReaderSize(b, chunkSize)
	for {
		m, err := readLine(lines, limit)
		if m != nil {
			if len(m.Text) >= largeMessage {
				widen(r)
			}
			m.burst = b
			handle(m)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// readLine returns a nil message for a blank line.
func readLine(lines *bufio.Reader, limit int) (*Message, error) {
	piece, err := lines.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return parseLine(string(piece), limit), err
	}
	var line ChunkBuffer
	over := false
	for line.Add(piece); errors.Is(err, bufio.ErrBufferFull); line.Add(piece) {
		if over = over || line.size > limit+chunkSize; over {
			line.keepEnds()
		}
		piece, err = lines.ReadSlice('\n')
	}
	text := line.Take(nil)
	if over {
		return TooLarge(text, text, limit), err
	}
	return parseLine(text, limit), err
}

func parseLine(text string, limit int) *Message {
	text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	text = strings.TrimPrefix(text, "\uFEFF")
	switch {
	case len(text) > limit:
		return TooLarge(text, text, limit)
	case strings.TrimSpace(text) == "":
		return nil
	}
	return Parse(text)
}

// Flush has what was read before m written out. It is for a handler that is
// about to wait, perhaps for the answers to those very messages.
func (m *Message) Flush() { m.burst.end() }

// A burst is the time between two reads of a source. Writers that get its
// messages are flushed when it ends, so that what came in one system call
// leaves in one, with no timer and no other goroutine.
type burst struct {
	source io.Reader

	mu      sync.Mutex
	active  bool
	writers []*Writer
}

func (b *burst) Read(p []byte) (int, error) {
	b.end()
	n, err := b.source.Read(p)
	b.mu.Lock()
	b.active = true
	b.mu.Unlock()
	return n, err
}

func (b *burst) end() {
	if b == nil {
		return
	}
	b.mu.Lock()
	writers := append(make([]*Writer, 0, 4), b.writers...)
	b.active, b.writers = false, slices.Delete(b.writers, 0, len(b.writers))
	b.mu.Unlock()
	for _, w := range writers {
		w.flush()
	}
}

// adopt reports whether the burst will flush w.
func (b *burst) adopt(w *Writer) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.active && !slices.Contains(b.writers, w) {
		b.writers = append(b.writers, w)
	}
	return b.active
}
