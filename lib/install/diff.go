package install

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"mcpipe/lib/document"
	"mcpipe/lib/mask"
)

const (
	contextLines = 3
	contextBytes = 400 // bounds the context in a file of very long lines
)

// diff shows how edited differs from the file, with secrets masked.
func (c *config) diff(edited *document.Document) string {
	var old, all mask.Masker
	old.Learn(c.EntriesIn(c.doc)...)
	all.Learn(c.EntriesIn(c.doc)...)
	all.Learn(c.EntriesIn(edited)...)
	before, after, skipped := excerpts(c.doc.Text(), edited.Text())
	before, after = clip(all.Text(before, &old), all.Text(after, &old))
	from := c.Path
	if !c.disk.Exists() {
		from = "/dev/null"
	}
	unified, err := udiff.ToUnifiedDiff(from, c.Path, before, udiff.Lines(before, after), contextLines)
	if err != nil {
		return err.Error()
	}
	for _, hunk := range unified.Hunks {
		hunk.FromLine += skipped
		hunk.ToLine += skipped
	}
	return unified.String()
}

// common returns the lengths of the start and of the end that a and b share.
func common[T string | []byte](a, b T) (head, tail int) {
	limit := min(len(a), len(b))
	for head < limit && a[head] == b[head] {
		head++
	}
	for tail < limit-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// excerpts returns the part of each text in and around the change, and the
// number of lines before it.
func excerpts(a, b string) (string, string, int) {
	const margin = 64 << 10 // what clip drops of it may be a secret cut in two
	head, tail := common(a, b)
	start, end := head, len(a)-tail
	for range contextLines + 2 {
		start = max(strings.LastIndexByte(a[:max(start-1, 0)], '\n')+1, head-margin)
		line, _, _ := strings.Cut(a[end:], "\n")
		end = min(end+len(line)+1, len(a), len(a)-tail+margin)
	}
	return a[start:end], b[start : end+len(b)-len(a)], strings.Count(a[:start], "\n")
}

// clip shortens the line in which the change starts, and the one in which it
// ends: a minified file is one line.
func clip(a, b string) (string, string) {
	head, tail := common(a, b)
	start, end := shorten(a[:head]), shorten(a[len(a)-tail:])
	return start + a[head:len(a)-tail] + end, start + b[head:len(b)-tail] + end
}

func shorten(text string) string {
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines {
		if len(line) > 2*contextBytes {
			lines[i] = line[:contextBytes] + "[...]" + line[len(line)-contextBytes:]
		}
	}
	return strings.Join(lines, "")
}
