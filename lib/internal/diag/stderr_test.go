package diag

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStalledReaderCostsOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		q, start := &queue{out: w}, time.Now()
		line := strings.Repeat("x", 1023) + "\n"
		for range 2048 {
			_, _ = io.WriteString(q, line)
		}
		if took := time.Since(start); took != stallAfter {
			t.Errorf("writing took %v", took)
		}
		var read strings.Builder
		go func() { _, _ = io.Copy(&read, r) }()
		synctest.Wait()
		_, _ = io.WriteString(q, "last\n")
		w.Close()
		synctest.Wait()
		rest := strings.TrimPrefix(read.String(), strings.Repeat(line, 1025))
		if rest != "\n[1047552 bytes were dropped here, since stderr was not being read]\nlast\n" {
			t.Errorf("after the queued lines came %.200q", rest)
		}
	})
}
