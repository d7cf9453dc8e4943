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
	// shortLine is the length past which a line is left to [longLines].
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
	missed  gaps
}

// A grepper searches files, one at a time.
type grepper struct {
	*scanner
	limit   int // the matches of a batch beyond which none can be shown
	longest int // the line that it gives up on
	buffer  []byte
}

func newGrepper(ctx context.Context, q *query, limit, longest int) *grepper {
	return &grepper{q.scanner(ctx), limit, longest, make([]byte, chunkSize)}
}

// longLines is the one grepper of a search whose buffers may grow large.
type longLines struct {
	sync.Mutex
	*grepper
	takeTurn func()
}

func (g *grepper) search(root *os.Root, b *batch, long *longLines) {
	defer close(b.done)
	dir, err := openFolder(root, path.Clean(b.dir))
	if err != nil {
		b.missed.add(b.dir, err)
		return
	}
	defer dir.Close()
	for _, name := range b.names {
		before := len(b.matches)
		err := g.searchFile(dir, name, b)
		if errors.Is(err, errLongLine) {
			b.matches = b.matches[:before]
			long.takeTurn()
			long.Lock()
			err = long.searchFile(dir, name, b)
			long.Unlock()
		}
		if err != nil {
			b.missed.add(b.dir+name, err)
		}
	}
}

// searchFile adds the matches in a file to b, unless the file is binary.
func (g *grepper) searchFile(dir folder, name string, b *batch) error {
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
		whole, counted := text, 0
		if err == nil {
			whole = text[:bytes.LastIndexByte(text, '\n')+1]
		}
		g.scan(whole, func(start, end, at int) bool {
			line, counted = line+bytes.Count(whole[counted:start], []byte("\n")), start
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

// widen returns text, which fills the start of the buffer, with room for more.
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
