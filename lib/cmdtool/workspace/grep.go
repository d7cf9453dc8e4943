package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"sync"
)

const (
	// chunkSize is how much of a file is searched at a time.
	chunkSize = 128 << 10
	// maxLine is the length past which a line ends the search of its file.
	maxLine = 64 << 20
	// shortLine is the longest line that a worker takes. A file with a longer one goes to [longLines].
	shortLine = 1 << 20
	// maxExcerpt is how much of a matching line is shown.
	maxExcerpt = 300
)

var errLongLine = errors.New("a line is over the limit of 64 MiB")

// A batch is some files of one folder, which one goroutine searches.
type batch struct {
	dir   string // "" or a path that ends in a slash
	names []string

	done    chan struct{} // closed when the rest is set
	matches []match
	omitted omissions
}

// A grepper searches files, one at a time.
type grepper struct {
	*scanner
	limit   int // a batch needs no more matches than this, since no more can be shown
	longest int // the length of a line at which it returns errLongLine
	buffer  []byte
}

func newGrepper(ctx context.Context, q *query, limit, longest int) *grepper {
	return &grepper{q.scanner(ctx), limit, longest, make([]byte, chunkSize)}
}

// longLines is the only grepper of a search whose buffer may grow to maxLine. The workers share it.
type longLines struct {
	sync.Mutex
	*grepper
	reserveMemory func()
}

// search fills in the results of b.
func (g *grepper) search(root *os.Root, b *batch, long *longLines) {
	defer close(b.done)
	dir, err := openDirectory(root, path.Clean(b.dir))
	if err != nil {
		b.omitted.add(b.dir, err)
		return
	}
	defer dir.Close()
	for _, name := range b.names {
		before := len(b.matches)
		err := g.searchFile(dir, name, b)
		if errors.Is(err, errLongLine) {
			b.matches = b.matches[:before]
			long.reserveMemory()
			long.Lock()
			err = long.searchFile(dir, name, b)
			long.Unlock()
		}
		if err != nil {
			b.omitted.add(b.dir+name, err)
		}
	}
}

// searchFile adds the matches in a file to b, unless the file is binary.
func (g *grepper) searchFile(dir directory, name string, b *batch) error {
	f, err := dir.open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	var in io.Reader = f
	text, err := fill(g.buffer[:0:chunkSize], in)
	if len(text) > 0 && text[0] >= 0xef { // it may have a byte order mark
		in = decoded(io.MultiReader(bytes.NewReader(bytes.Clone(text)), in))
		text, err = fill(text[:0], in)
	}
	if isBinary(text) {
		return nil
	}
	for line := 1; len(b.matches) <= g.limit && g.ctx.Err() == nil; {
		whole := text // the complete lines of text
		counted := 0  // how far into them line has been counted
		if err == nil {
			whole = text[:bytes.LastIndexByte(text, '\n')+1]
		}
		g.scan(whole, func(start, end, at int) bool {
			line += bytes.Count(whole[counted:start], []byte("\n"))
			counted = start
			b.matches = append(b.matches, match{b.dir + name, line, excerpt(whole[start:end], at)})
			return len(b.matches) <= g.limit
		})
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(whole) == 0 && len(text) >= g.longest:
			return errLongLine
		case len(whole) == 0:
			text = g.widen(text)
		}
		line += bytes.Count(whole[counted:], []byte("\n"))
		text, err = fill(append(text[:0], text[len(whole):]...), in)
	}
	return nil
}

// widen returns text, which fills the start of the buffer, with a larger capacity.
func (g *grepper) widen(text []byte) []byte {
	size := min(8*len(text), g.longest)
	if size > len(g.buffer) {
		g.buffer = make([]byte, size)
		copy(g.buffer, text)
	}
	return g.buffer[:len(text):size]
}

// fill reads until text is at its capacity, or returns io.EOF.
func fill(text []byte, in io.Reader) ([]byte, error) {
	n, err := io.ReadFull(in, text[len(text):cap(text)])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return text[:len(text)+n], err
}

// excerpt returns a line, or the part of a long one around its match.
func excerpt(line []byte, match int) string {
	if len(line) <= maxExcerpt {
		return string(line)
	}
	skipped := len(clip(line, max(0, match-maxExcerpt/3)))
	text := string(clip(line[skipped:], maxExcerpt))
	if skipped+len(text) < len(line) {
		text += "…"
	}
	if skipped > 0 {
		text = "…" + text
	}
	return text
}
