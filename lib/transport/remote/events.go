package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/r3labs/sse/v2"

	"mcpipe/lib/rpc"
)

const (
	bom = "\uFEFF"
	// otherFields is what an event may hold beside its message.
	otherFields = 2 * rpc.SalvageWindow
	// largeEvent is how much of an event the EventStreamReader gets.
	largeEvent = 64 << 10
	// maxSkipped is how far past the limit the end of an event is looked for.
	maxSkipped = 256 << 20
)

var errEndless = errors.New("the server sent an event that is over 256 MiB beyond the limit; " +
	"raise that with -max-message")

// An event is what matters here of a server-sent event.
type event struct {
	name, data string
	end        string // the last bytes of an event that was over the limit, and so cut short
}

// message returns the message that e carries, or nil.
func (e event) message(limit int) *rpc.Message {
	switch {
	case e.name != "" && e.name != "message" || strings.TrimSpace(e.data) == "":
		return nil
	case e.end != "":
		return rpc.TooLarge(e.data, lastData(e.data[max(0, len(e.data)-rpc.SalvageWindow):]+e.end), limit)
	case len(e.data) > limit:
		return rpc.TooLarge(e.data, e.data, limit)
	}
	return rpc.Parse(e.data)
}

// lastData drops from the end of an event the fields that follow its JSON.
func lastData(end string) string { return end[:strings.LastIndexByte(end, '}')+1] }

// An eventReader reads a stream of events, and keeps a cursor at its place.
type eventReader struct {
	feeder   feeder
	splitter *sse.EventStreamReader // nil when a new one is due
	at       *cursor
	begun    bool
}

var eventReaders = sync.Pool{New: func() any {
	return &eventReader{feeder: feeder{source: bufio.NewReaderSize(nil, 32<<10)}}
}}

func newEventReader(stream io.Reader, at *cursor, limit int) *eventReader {
	r := eventReaders.Get().(*eventReader)
	r.feeder.source.Reset(stream)
	r.feeder, r.at, r.begun = feeder{source: r.feeder.source, limit: limit + otherFields}, at, false
	return r
}

// free lets r be used for another stream.
func (r *eventReader) free() {
	r.feeder.source.Reset(nil)
	r.feeder.rest = rpc.ChunkBuffer{}
	eventReaders.Put(r)
}

// next returns the next whole event. The standard drops a last event that has no
// blank line after it. Some servers leave that out, so it counts if it holds a message.
func (r *eventReader) next() (event, error) {
	if !r.begun {
		r.begun = true
		r.feeder.skipBOM()
	}
	if r.splitter == nil {
		r.splitter = sse.NewEventStreamReader(&r.feeder, math.MaxInt) // the feeder keeps the limit
	}
	block, err := r.splitter.ReadEvent()
	if err != nil || r.feeder.err != nil {
		r.splitter = nil // it would not read another stream
	}
	if err == nil {
		before := *r.at
		e := r.parse(r.feeder.rest.Take(block))
		e.end, r.feeder.skipped = string(r.feeder.skipped), nil
		if r.feeder.err == nil || e.end == "" && rpc.Parse(e.data).Kind != rpc.Invalid {
			return e, nil
		}
		*r.at = before
	}
	return event{}, cmp.Or(r.feeder.err, err)
}

func (r *eventReader) parse(text string) event {
	var e event
	var joined strings.Builder // the data, once it has a second line
	lines := 0
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch name {
		case "event":
			e.name = value
		case "data":
			lines++
			if lines == 1 {
				e.data = value
				continue
			}
			if lines == 2 {
				joined.Grow(len(text))
				joined.WriteString(e.data)
			}
			joined.WriteByte('\n')
			joined.WriteString(value)
			e.data = joined.String()
		case "id":
			if value != r.at.lastID && !strings.ContainsFunc(value, isControl) {
				r.at.lastID, r.at.emptyTries = strings.Clone(value), 0
			}
		case "retry":
			if ms, err := strconv.ParseUint(value, 10, 31); err == nil {
				r.at.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
	return e
}

// A feeder stands between a stream and r3labs's EventStreamReader, and keeps it
// from its weak spots.
//
//   - That reader searches its whole buffer after each read. So a read of the
//     feeder returns only with a full buffer, or at the end of an event.
//   - It knows only some mixes of line ends. So the feeder ends all lines in LF.
//   - It grows its buffer by doubling, and gives up the stream at an event over its
//     limit. So it gets only the start of a large event, and the feeder keeps the rest.
type feeder struct {
	source *bufio.Reader
	limit  int

	size    int             // of the event so far
	inLine  bool            // the current line is not empty
	joined  bool            // the last byte read was a line end, which must not be the event's last
	afterCR bool            // an LF that comes next belongs to the last line end
	owed    string          // line ends that did not fit into the last read
	rest    rpc.ChunkBuffer // of a large event
	skipped []byte          // the last bytes of an event that is over the limit
	excess  int             // all its bytes beyond that
	err     error
}

// skipBOM waits for no more than the shortest event has.
func (f *feeder) skipBOM() {
	start, err := f.source.Peek(len(bom))
	f.err = err
	if string(start) == bom {
		_, _ = f.source.Discard(len(bom))
	}
}

func (f *feeder) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) && f.owed == "" {
		if f.err == nil {
			_, f.err = f.source.Peek(1)
		}
		if f.err != nil {
			return n, f.err
		}
		n += f.step(p[n:])
	}
	paid := copy(p[n:], f.owed)
	f.owed = f.owed[paid:]
	return n + paid, nil
}

// step takes one line end, or as much of a line as is buffered, and counts the
// bytes that it puts in p. A line end is put only before the next line or at the
// event's end, so that cutting an event short cannot make an empty line.
func (f *feeder) step(p []byte) int {
	buffered, _ := f.source.Peek(f.source.Buffered())
	if b := buffered[0]; b == '\n' || b == '\r' {
		_, _ = f.source.Discard(1)
		if counts := b == '\r' || !f.afterCR; counts && !f.inLine && f.size > 0 {
			f.owed, f.size, f.excess = "\n\n", 0, 0
		} else if counts {
			f.inLine = false
		}
		f.afterCR = b == '\r'
		return 0
	}
	large := f.size > largeEvent && !f.joined
	put := func(text []byte) int {
		if large {
			f.rest.Add(text)
			return len(text)
		}
		return copy(p, text)
	}
	n := 0
	piece := buffered[:lineLength(buffered)]
	switch {
	case f.size > f.limit && !f.joined:
		f.skipped = append(f.skipped, piece...)
		f.skipped = slices.Delete(f.skipped, 0, max(0, len(f.skipped)-rpc.SalvageWindow))
		f.excess += len(piece)
		if f.excess > maxSkipped {
			f.err = errEndless
		}
	case !f.inLine && f.size > 0:
		n, piece = put([]byte{'\n'}), nil
	default:
		n = put(piece)
		piece = piece[:n]
	}
	_, _ = f.source.Discard(len(piece))
	f.size, f.inLine, f.afterCR = f.size+n, true, false
	if large {
		return 0
	}
	f.joined = piece == nil
	return n
}

func lineLength(b []byte) int {
	for _, end := range []byte{'\n', '\r'} {
		if i := bytes.IndexByte(b, end); i >= 0 {
			b = b[:i]
		}
	}
	return len(b)
}

// isControl reports whether r cannot be in the value of a header.
func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
