package child

// This file finds the messages in what a server prints. The protocol wants one
// message on each line and nothing else. Servers also print logs, spread a
// message over lines, and leave out line ends.

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/lenient"
)

// joinWait is how long the next line of an unfinished message may take.
const joinWait = 3 * time.Second

// A joiner puts together a JSON value that is spread over lines, and takes
// apart values that share a line. It is fed by one goroutine.
type joiner struct {
	limit int
	emit  func(*rpc.Message) // gets each message, and each piece of other text as Invalid

	begun bool // the feeder's own: there may be lines in text

	mu    sync.Mutex // held while emit runs for joined lines, to keep their order
	text  []byte     // the lines so far; over the limit, only their two ends
	size  int
	depth int // of the brackets that are open
	timer *time.Timer
}

// add takes a line as [rpc.ReadLines] has parsed it.
func (j *joiner) add(line *rpc.Message) {
	whole := line.Kind != rpc.Invalid && line.Kind != rpc.Batch
	if !j.begun && (whole || !opensValue(line)) {
		j.emit(line)
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if whole && line.Text[0] == '{' || len(line.Text) > j.limit {
		// A part of a larger message would be indented.
		j.flush()
		j.emit(line)
	} else {
		j.join(line.Text)
	}
	j.begun = j.size > 0
	if j.timer == nil {
		j.timer = time.AfterFunc(joinWait, j.close)
	}
	j.timer.Reset(joinWait)
}

// opensValue reports whether a line is not JSON, but starts as a message does.
func opensValue(line *rpc.Message) bool {
	text := strings.TrimSpace(line.Text)
	return line.Fault != nil && line.Fault.Code == rpc.CodeParse && (text == "[" || strings.HasPrefix(text, "{"))
}

func (j *joiner) join(line string) {
	for line != "" {
		end, inString := j.scan(line)
		j.size += end
		j.text = append(j.text, line[:end]...)
		if j.size > j.limit && len(j.text) > 4*rpc.SalvageWindow {
			j.text = append(j.text[:rpc.SalvageWindow], j.text[len(j.text)-rpc.SalvageWindow:]...)
		}
		if j.depth > 0 && !inString {
			j.text = append(j.text, '\n')
			return
		}
		line = line[end:]
		if !strings.HasPrefix(strings.TrimSpace(line), "{") && !rpcLike(j.text) {
			j.text, line = append(j.text, line...), "" // a line of a log stays whole
		}
		j.flush()
		line = strings.TrimSpace(line)
	}
}

func rpcLike(text []byte) bool {
	return raw.Get(string(text[:min(len(text), rpc.SalvageWindow)]), "jsonrpc") != ""
}

// scan follows the brackets of a line up to the one that ends the value, and
// returns how many bytes that is. A JSON string cannot go on past a line's end.
func (j *joiner) scan(line string) (end int, inString bool) {
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			j.depth++
		case c == '}' || c == ']':
			j.depth--
			if j.depth <= 0 {
				return i + 1, false
			}
		}
	}
	return len(line), inString
}

// flush emits the lines so far, whether or not they are a whole value.
func (j *joiner) flush() {
	text, size := strings.TrimSuffix(string(j.text), "\n"), j.size
	j.text, j.size, j.depth = nil, 0, 0
	switch {
	case size > j.limit:
		j.emit(rpc.TooLarge(text, text, j.limit))
	case size > 0:
		j.emit(rpc.Parse(text))
	}
}

// close gives up on an unfinished value.
func (j *joiner) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.timer != nil {
		j.timer.Stop()
	}
	j.flush()
}

// fromServer takes a message, or other text, that the server has printed.
func (p *process) fromServer(m *rpc.Message) {
	if (m.Kind == rpc.Invalid || m.Kind == rpc.Batch) && !meantAsMessage(m) {
		p.stray(m.Text)
		return
	}
	if err := lenient.Deliver(m, p.client, p); err != nil {
		fmt.Fprintf(p.log, "%s sent a message that was dropped: %v\n", p.name, err)
	}
}

// meantAsMessage tells a broken message from a line of a log, which may be JSON too.
func meantAsMessage(m *rpc.Message) bool {
	if m.Kind == rpc.Batch {
		return slices.ContainsFunc(m.Parts, meantAsMessage)
	}
	head := m.Text[:min(len(m.Text), rpc.SalvageWindow)]
	isAnswer := m.ID != "" && m.Method == "" && (raw.Get(head, "result") != "" || raw.Get(head, "error") != "")
	return m.Kind != rpc.Invalid || isAnswer || raw.Get(head, "jsonrpc") != ""
}

// stray passes on text that is not protocol. If the server printed it with no
// line end, an answer is stuck to it.
func (p *process) stray(text string) {
	for _, opening := range []string{`{"jsonrpc"`, `{"result"`, `{"id"`} {
		at := strings.Index(text, opening)
		if at <= 0 {
			continue
		}
		if m := rpc.Parse(text[at:]); m.Kind == rpc.Response {
			fmt.Fprintln(p.log, text[:at])
			p.client.Send(m)
			return
		}
	}
	fmt.Fprintln(p.log, text)
}
