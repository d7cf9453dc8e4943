package rpc_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"mcpipe/lib/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// sized returns a response of exactly size bytes, with its id last.
func sized(id, size int) string {
	head, tail := `{"result":"`, fmt.Sprintf(`","jsonrpc":"2.0","id":%d}`, id)
	return head + strings.Repeat("x", size-len(head)-len(tail)) + tail
}

func TestTheLimitFailsOneLineAlone(t *testing.T) {
	for _, limit := range []int{100, 64<<10 - 1, 64 << 10, 200_000} {
		input := "\uFEFF" + sized(1, limit) + "\r\n\n \r\n" + sized(2, limit+1) + "\n" + sized(3, 5*limit+(64<<10)) + "\n" + sized(4, 60)
		var got []string
		err := rpc.ReadLines(strings.NewReader(input), limit, func(m *rpc.Message) {
			got = append(got, fmt.Sprint(m.ID, " ", m.Kind == rpc.Response))
		})
		if diff := cmp.Diff([]string{"1 true", "2 false", "3 false", "4 true"}, got); err != nil || diff != "" {
			t.Errorf("limit %d: %v %s", limit, err, diff)
		}
	}
}

// TestWritersKeepLinesWholeAndInOrder relays several sources into one pipe, which is often full.
func TestWritersKeepLinesWholeAndInOrder(t *testing.T) {
	r, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	const sources, each = 4, 300
	line := func(source, n int) string {
		size := 60 + n*7
		if n%50 == 7 {
			size = 100_000
		}
		return sized(source*each+n, size)
	}
	go func() {
		defer pipe.Close()
		w := rpc.NewWriter(pipe, func(err error) { t.Error(err) })
		var all sync.WaitGroup
		for source := range sources {
			var text strings.Builder
			for n := range each {
				text.WriteString(line(source, n) + "\n")
			}
			all.Go(func() { _ = rpc.ReadLines(strings.NewReader(text.String()), 0, w.Send) })
		}
		all.Wait()
		_ = w.Wait()
	}()
	var next [sources]int
	_ = rpc.ReadLines(r, 0, func(m *rpc.Message) {
		var id int
		_, _ = fmt.Sscan(string(m.ID), &id)
		if source := id / each; m.Text != line(source, next[source]) {
			t.Errorf("line %d of source %d is %.80s", next[source], source, m.Text)
		}
		next[id/each]++
	})
	if next != [sources]int{each, each, each, each} {
		t.Fatal("lines from each source:", next)
	}
}

func TestASlowReaderSlowsTheWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, pipe := io.Pipe()
		w, m := rpc.NewWriter(pipe, func(error) {}), rpc.Parse(sized(1, 1000))
		var sent atomic.Int64
		go func() {
			for ; sent.Load() < 100_000; sent.Add(1) {
				w.Send(m)
			}
		}()
		synctest.Wait()
		if n := sent.Load(); n < 1 || n > 2000 {
			t.Errorf("%d KB were queued for a reader that reads nothing", n)
		}
		r.Close()
		synctest.Wait()
		if sent.Load() != 100_000 || w.Wait() == nil {
			t.Error("the writer is still stuck, or has no error, after the reader has gone")
		}
	})
}

func FuzzReadLines(f *testing.F) {
	f.Add("\uFEFF{\"jsonrpc\":\"2.0\",\"method\":\"a\"}\r\n\n[1]\n{\"id\":1,", 30)
	f.Fuzz(func(t *testing.T, input string, limit int) {
		want, got := 0, 0
		limit = max(limit, 1)
		for line := range strings.Lines(input) {
			line = strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\uFEFF")
			if len(line) > limit || strings.TrimSpace(line) != "" {
				want++
			}
		}
		if err := rpc.ReadLines(strings.NewReader(input), limit, func(*rpc.Message) { got++ }); err != nil || got != want {
			t.Fatalf("%d messages, want %d; error %v", got, want, err)
		}
	})
}
