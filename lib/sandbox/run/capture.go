package run

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/internal/textfile"
)

const (
	// sniffLength is the least output that decides whether it is text.
	sniffLength = 8 << 10
	// maxProgressLine bounds Progress.Line, in bytes.
	maxProgressLine = 200
)

// A capture keeps the start and the end of a stream, in bounded memory. It is
// safe for concurrent use.
type capture struct {
	limit       int // the most text that will be asked for
	binaryLimit int
	copy        io.Writer // if set, it gets the whole stream

	mu    sync.Mutex
	head  []byte // the first bytes
	tail  []byte // the last bytes: at least those that text and lastLine need
	total int64
}

func (c *capture) Write(p []byte) (int, error) {
	if c.copy != nil {
		_, _ = c.copy.Write(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(len(p))
	size := max(c.limit, c.binaryLimit, sniffLength) - len(c.head)
	c.head = append(c.head, p[:min(size, len(p))]...)
	keep := max(c.limit/4, maxProgressLine)
	c.tail = append(c.tail, p[max(0, len(p)-keep):]...)
	if len(c.tail)/2 > keep {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-keep:]...)
	}
	return len(p), nil
}

func (c *capture) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// isBinary reports whether the stream starts with something other than text. It
// takes two signs, since NULs separate the names of find -print0, and text need not be UTF-8.
func (c *capture) isBinary() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	start := text.Clip(c.head, max(c.limit, sniffLength))
	return !utf8.Valid(start) && slices.ContainsFunc(start, isControl) || bytes.Contains(start, []byte{0, 0, 0})
}

// isControl reports whether b is a control character that text does not use.
func isControl(b byte) bool { return b < '\a' || b > '\r' && b < ' ' && b != '\x1b' }

// decoded returns the stream in UTF-8 if it is a whole UTF-16 file, and otherwise c.
func (c *capture) decoded() *capture {
	data, cut := c.start()
	if cut || len(textfile.CodingOf(data).Mark) != 2 {
		return c
	}
	text, _, err := textfile.Decode(data)
	if err != nil || slices.ContainsFunc(text, isControl) {
		return c
	}
	d := &capture{limit: c.limit}
	_, _ = d.Write(text)
	return d
}

// start returns as much of a binary stream as is allowed, and whether there was more.
func (c *capture) start() ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(c.head), max(c.limit, c.binaryLimit))
	return c.head[:n:n], c.total > int64(n)
}

// readable is [capture.text] in UTF-8, with each other byte as \xNN. That
// loses nothing, where a guess at the encoding could show the wrong letters.
func (c *capture) readable(size int) (text []byte, cut, escaped bool) {
	for kept := size; ; {
		exact, cut := c.text(kept)
		if utf8.Valid(exact) {
			return exact, cut, false
		}
		text = text[:0]
		for rest := exact; len(rest) > 0; {
			r, n := utf8.DecodeRune(rest)
			if r == utf8.RuneError && n == 1 {
				text = fmt.Appendf(text, `\x%02x`, rest[0])
			} else {
				text = append(text, rest[:n]...)
			}
			rest = rest[n:]
		}
		kept = min(kept, len(exact))
		if kept+len(text)-len(exact) <= size {
			return text, cut, true
		}
		kept = kept * 3 / 4
	}
}

// text returns the stream. If it is longer than size, it returns that much of
// its start and its end, where a summary or an error stands, around a mark.
func (c *capture) text(size int) (kept []byte, cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total <= int64(size) {
		return slices.Clip(c.head), false
	}
	head := text.Clip(c.head, size-size/4)
	tail := c.tail[len(c.tail)-size/4:]
	for i := 1; i < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	// Half a line could be taken for a whole one.
	if i := bytes.LastIndexByte(head, '\n'); i >= len(head)/2 {
		head = head[:i+1]
	}
	if i := bytes.IndexByte(tail, '\n'); i < len(tail)/2 {
		tail = tail[i+1:]
	}
	mark := fmt.Sprintf("[... output truncated: %d of %d bytes cut here ...]\n", c.total-int64(len(head)+len(tail)),
		c.total)
	if !bytes.HasSuffix(head, []byte("\n")) {
		mark = "\n" + mark
	}
	return slices.Concat(head, []byte(mark), tail), true
}

// lastLine returns the last line of a text stream that is not blank.
func (c *capture) lastLine() string {
	if c.isBinary() {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var plain strings.Builder
	screen := NewScreen(&plain)
	_, _ = screen.Write(c.tail[max(0, len(c.tail)-maxProgressLine):])
	screen.Flush()
	text := strings.TrimSpace(plain.String())
	return strings.ToValidUTF8(text[strings.LastIndexByte(text, '\n')+1:], "")
}
