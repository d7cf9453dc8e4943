// Package linediff shows a small change to a text of any size, as a unified diff.
//
// It first cuts away the lines that both texts share at their start and end, so
// that the diff library sees only the part that matters. Start with [Unified].
package linediff

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	contextLines = 3
	contextBytes = 400     // bounds the context in a text of very long lines
	maxSpan      = 1 << 20 // from the first change to the last
)

// Text is a string or a byte slice, so that a large one need not be copied.
type Text interface{ string | []byte }

// Unified returns the unified diff of two texts, or a line that says why there is
// none. If hide is not nil, it may first mask what is to be shown of each text.
func Unified[T Text](nameA, nameB string, before, after T, hide func(string) string) string {
	before, after, skipped := excerpts(before, after)
	if max(len(before), len(after)) > maxSpan {
		return fmt.Sprintf("no diff is shown: the changes, from about line %d on, span more than %d MiB\n",
			skipped+1, maxSpan>>20)
	}
	a, b := string(before), string(after)
	if hide != nil {
		a, b = hide(a), hide(b)
	}
	a, b = clip(a, b)
	unified, err := udiff.ToUnifiedDiff(nameA, nameB, a, udiff.Lines(a, b), contextLines)
	if err != nil {
		return err.Error()
	}
	for _, hunk := range unified.Hunks {
		hunk.FromLine += skipped
		hunk.ToLine += skipped
	}
	return unified.String()
}

// Common returns the lengths of the start and of the end that a and b share.
func Common[T Text](a, b T) (head, tail int) {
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
func excerpts[T Text](a, b T) (_, _ T, skipped int) {
	const margin = 64 << 10 // far more than clip keeps, so a secret that is cut at its edge is never shown
	head, tail := Common(a, b)
	start, end := max(head-margin, 0), min(len(a)-tail+margin, len(a))
	// Keep whole lines, and three more than the context, since the diff may shift a change up or down.
	above := strings.SplitAfter(string(a[start:head]), "\n")
	below := strings.SplitAfter(string(a[len(a)-tail:end]), "\n")
	start += len(strings.Join(above[:max(len(above)-contextLines-3, 0)], ""))
	end -= len(strings.Join(below[min(contextLines+3, len(below)):], ""))
	for i := range start {
		if a[i] == '\n' {
			skipped++
		}
	}
	return a[start:end], b[start : end+len(b)-len(a)], skipped
}

// clip shortens the line in which the change starts, and the one in which it
// ends: a minified file is one line.
func clip(a, b string) (string, string) {
	head, tail := Common(a, b)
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
