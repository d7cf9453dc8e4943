package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"syscall"
)

const (
	// chunkSize is how much of a file is searched at a time.
	chunkSize = 128 << 10
	// maxLine is the length past which a line ends the search of its file.
	maxLine = 64 << 20
	// maxExcerpt is how much of a matching line is shown.
	maxExcerpt = 300
)

var errLongLine = errors.New("a line is too long")

// A batch is some files of one folder, which one goroutine searches.
type batch struct {
	dir   string // "" or a path that ends in a slash
	names []string

	done       chan struct{} // closed when the rest is set
	matches    []match
	unreadable int
}

// A grepper searches files, one at a time.
type grepper struct {
	*scanner
	ctx    context.Context
	limit  int // the matches of a batch beyond which none can be shown
	buffer []byte
}

func (g *grepper) search(root *os.Root, b *batch) {
	defer close(b.done)
	// From its folder, a file is one system call away.
	dir, err := root.OpenRoot(path.Clean(b.dir))
	if err != nil {
		b.unreadable = len(b.names)
		return
	}
	defer dir.Close()
	for _, name := range b.names {
		f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			err = g.searchFile(f, name, b)
			f.Close()
		}
		if err != nil {
			b.unreadable++
		}
	}
}

// searchFile adds the matches in a file to b, unless the file is binary.
func (g *grepper) searchFile(in io.Reader, name string, b *batch) error {
	text, err := fill(g.buffer[:0], in)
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
		g.scan(whole, func(start, end int) bool {
			line, counted = line+bytes.Count(whole[counted:start], []byte("\n")), start
			b.matches = append(b.matches, match{b.dir + name, line, g.excerpt(whole[start:end])})
			return len(b.matches) <= g.limit
		})
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(whole) == 0 && len(text) >= maxLine:
			return errLongLine
		case len(whole) == 0:
			text = slices.Grow(text, len(text))
		}
		line += bytes.Count(whole[counted:], []byte("\n"))
		text, err = fill(append(text[:0], text[len(whole):]...), in)
	}
	return nil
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
func (g *grepper) excerpt(line []byte) string {
	if len(line) <= maxExcerpt {
		return string(line)
	}
	skipped := len(clip(line, max(0, g.FindIndex(line)[0]-maxExcerpt/3)))
	text := string(clip(line[skipped:], maxExcerpt))
	if skipped+len(text) < len(line) {
		text += "…"
	}
	if skipped > 0 {
		text = "…" + text
	}
	return text
}
