package rpc

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

// ReadLines calls handle for each line of r. It returns nil at the end of r.
//
// A line comes as an Invalid message if it is not JSON-RPC, or is longer than
// limit bytes. A limit of 0 means [DefaultLimit]. Blank lines are skipped, and
// CRLF and a byte order mark are accepted.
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
				enlargePipe(r)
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
	line.Add(piece)
	for errors.Is(err, bufio.ErrBufferFull) {
		over = over || line.size > limit+chunkSize
		if over {
			line.keepEnds() // they may hold the message's id
		}
		piece, err = lines.ReadSlice('\n')
		line.Add(piece)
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

// Flush writes out the messages that were read before m and are still buffered.
// A handler calls it before it waits, since it may be waiting for their answers.
func (m *Message) Flush() { m.burst.end() }

// A burst is the messages that one read of a source brought. A Writer that gets
// them only buffers them, and is flushed just before the next read. So what came
// in one system call leaves in one, with no timer and no other goroutine.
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

// add asks the burst to flush w when it ends. It reports false if it has ended already.
func (b *burst) add(w *Writer) bool {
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
