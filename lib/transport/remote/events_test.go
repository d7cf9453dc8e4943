package remote

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"mcpipe/lib/rpc"
)

func eventsOf(stream io.Reader, limit int) (all []event) {
	events := newEventReader(stream, &cursor{}, limit)
	defer events.free()
	for {
		e, err := events.next()
		if err != nil {
			return all
		}
		all = append(all, e)
	}
}

// plainly reads the data of each event as the HTML standard says to.
func plainly(stream string) (all []string) {
	stream = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, bom))
	var data []string
	for line := range strings.Lines(stream) {
		if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":"); name == "data" {
			data = append(data, strings.TrimPrefix(value, " "))
		} else if line == "\n" {
			if text := strings.Join(data, "\n"); text != "" {
				all = append(all, text)
			}
			data = nil
		}
	}
	if last := strings.Join(data, "\n"); rpc.Parse(last).Kind != rpc.Invalid {
		all = append(all, last)
	}
	return all
}

func FuzzEvents(f *testing.F) {
	for _, seed := range []string{
		`data: {"jsonrpc":"2.0","method":"a"}`, "data: {\"jsonrpc\":\"2.0\",\ndata: \"method\":\"a\"}\nid: 1\n",
		"data: a\n\ndata: cut", bom + "data:a\r\ndata\r\n\r\n", "\n\n\n: c\rdata: a\n\rdata: b\r\n\rdata:  c\r\r", "data: a\n\n" + bom + "data: b\n\n",
		strings.Repeat("data: 1234567\r\n", largeEvent/4) + "\ndata: b\n\n",
		"data: " + strings.Repeat("x", 4089) + "\n\ndata: b\n\n", "data: " + strings.Repeat("x", largeEvent) + "\n\ndata: b\n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got []string
			for _, e := range eventsOf(r, len(stream)) {
				if e.data != "" {
					got = append(got, e.data)
				}
			}
			if diff := cmp.Diff(plainly(stream), got); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestOversizedEventFailsAlone(t *testing.T) {
	const limit = 100
	for size := otherFields - 100; size < otherFields+200; size++ {
		stream := `data: {"jsonrpc":"2.0","result":["` + strings.Repeat("x", size) + "\",\ndata: \"" + strings.Repeat("y", size) + "\"],\"id\":7}\nid: 1\n\ndata: next\n\n"
		all := eventsOf(iotest.HalfReader(strings.NewReader(stream)), limit)
		if len(all) != 2 || all[0].message(limit).ID != "7" || all[0].message(limit).Fault == nil || all[1].data != "next" {
			t.Fatalf("at size %d: %.100q", size, all)
		}
	}
}

func FuzzPrintedHeaders(f *testing.F) {
	f.Add("# c\r\nA:b\n")
	f.Add(`{"A":"b\r\nC: d"}`)
	f.Fuzz(func(t *testing.T, text string) {
		header, err := parsePrinted(text)
		if err != nil {
			return
		}
		for name := range header {
			if name != http.CanonicalHeaderKey(name) || strings.ContainsAny(name+header.Get(name), "\r\n\x00") {
				t.Fatalf("accepted %q", header)
			}
		}
	})
}

func TestLargeEventIsCopiedTwice(t *testing.T) {
	const size = 9 << 20
	stream := "data: " + strings.Repeat("x", size) + "\n\n"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	all := eventsOf(strings.NewReader(stream), size)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; len(all) != 1 || len(all[0].data) != size || used > size*9/4 {
		t.Errorf("%d events took %.1f times their size", len(all), float64(used)/size)
	}
}

func TestEventOfManyLinesIsLinear(t *testing.T) {
	const lines = 1 << 20
	stream := strings.Repeat("data\n", lines) + "\n"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	all := eventsOf(strings.NewReader(stream), len(stream))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; len(all) != 1 || len(all[0].data) != lines-1 || used > uint64(4*len(stream)) {
		t.Errorf("%d events took %.1f times their size", len(all), float64(used)/float64(len(stream)))
	}
}
