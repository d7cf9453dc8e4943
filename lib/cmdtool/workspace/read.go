package workspace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sniffLength is how much of a file decides whether it is text.
const sniffLength = 8 << 10

func isBinary(text []byte) bool { return bytes.IndexByte(text[:min(len(text), sniffLength)], 0) >= 0 }

// decoded gives a file's text without its byte order mark, which may say that it is UTF-16.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to read, from 1."`
	Head   int    `json:"head,omitempty" jsonschema:"Read only this many lines."`
	Tail   int    `json:"tail,omitempty" jsonschema:"Read only this many lines from the end."`
}

type fileText struct {
	Content string `json:"content"`
	Note    string `json:"note,omitempty"`
}

func (t fileText) String() string { return withNotes(t.Content, t.Note) }

func (w *Workspace) readTextFile(r request, args readArgs) (fileText, error) {
	switch {
	case min(args.Offset, args.Head, args.Tail) < 0:
		return fileText{}, errors.New("offset, head and tail cannot be negative")
	case args.Tail > 0 && max(args.Offset, args.Head) > 0:
		return fileText{}, errors.New("tail goes with neither offset nor head")
	}
	path, err := w.resolve(args.Path)
	if err != nil {
		return fileText{}, err
	}
	f, info, err := w.openFile(path)
	if err != nil {
		return fileText{}, err
	}
	defer f.Close()
	lines := &lineReader{request: r, in: bufio.NewReaderSize(decoded(f), maxOutput)}
	if start, _ := lines.in.Peek(sniffLength); isBinary(start) {
		return fileText{}, fmt.Errorf("%s is not text (%d bytes); look at it with run_command", path, info.Size())
	}
	var text fileText
	if args.Tail > 0 {
		text, err = lines.tail(args.Tail)
	} else {
		text, err = lines.head(max(args.Offset, 1), args.Head)
	}
	if !utf8.ValidString(text.Content) {
		text.Note = joinNotes("\ufffd stands for bytes that are not UTF-8, which edit_file keeps", text.Note)
	}
	return text, err
}

// A lineReader reads lines of any length in bounded memory.
type lineReader struct {
	request
	in     *bufio.Reader
	number int    // of the current line
	line   []byte // as much of it as a result can hold
	cut    bool   // the line is longer than that
	err    error
}

func (l *lineReader) next() bool {
	piece, err := l.in.ReadSlice('\n')
	l.line, l.cut = append(l.line[:0], piece...), false
	for errors.Is(err, bufio.ErrBufferFull) && l.Err() == nil {
		piece, err = l.in.ReadSlice('\n')
		l.cut = l.cut || len(piece) > 0
	}
	if l.cut {
		l.line = clip(l.line, len(l.line)-1)
	}
	l.err = l.Err()
	if l.err == nil && !errors.Is(err, io.EOF) {
		l.err = err
	}
	if l.err != nil || len(l.line) == 0 {
		return false
	}
	l.number++
	return true
}

// head returns count lines from the line first on, or all if count is 0.
func (l *lineReader) head(first, count int) (fileText, error) {
	var text []byte
	for (count == 0 || l.number-first+1 < count) && l.next() {
		switch {
		case l.number < first:
		case len(text) > 0 && (l.cut || len(text)+len(l.line) > maxOutput):
			return fileText{string(text), fmt.Sprintf("the file goes on: continue with offset %d", l.number)}, nil
		case l.cut:
			const format = "line %d is cut at %d bytes: run_command can show the rest; the next has offset %d"
			return fileText{string(l.line), fmt.Sprintf(format, l.number, len(l.line), l.number+1)}, nil
		default:
			text = append(text, l.line...)
		}
	}
	if first > max(l.number, 1) {
		return fileText{Note: fmt.Sprintf("the file has only %d lines", l.number)}, l.err
	}
	return fileText{Content: string(text)}, l.err
}

// tail returns the last count lines.
func (l *lineReader) tail(count int) (fileText, error) {
	var (
		kept    [][]byte
		size    int
		lastCut int // the number of the last line that was cut
	)
	for l.next() {
		kept, size = append(kept, bytes.Clone(l.line)), size+len(l.line)
		if l.cut {
			lastCut = l.number
		}
		for len(kept) > count || size > maxOutput {
			kept, size = kept[1:], size-len(kept[0])
		}
	}
	result := fileText{Content: string(bytes.Join(kept, nil))}
	first := l.number - len(kept) + 1
	if len(kept) < min(count, l.number) || lastCut >= first {
		result.Note = fmt.Sprintf("cut to fit %d bytes: this starts at line %d of %d", maxOutput, first, l.number)
	}
	return result, l.err
}
