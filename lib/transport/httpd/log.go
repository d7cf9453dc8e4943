package httpd

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/text"
	"mcpipe/lib/raw"
)

const (
	// A line is written at once, unless the last write was within flushInterval.
	// So under load many lines share one write.
	flushInterval = 10 * time.Millisecond
	// maxField bounds the text of a client's choosing in one field.
	maxField = 300
	// loggedSessionID is enough of an id to tell sessions apart, and too little to use one.
	loggedSessionID = 8
)

// A Log writes records as lines of JSON. It is safe for concurrent use, and a nil Log writes nothing.
type Log struct {
	path string // "" for the standard output

	mu        sync.Mutex
	file      *os.File
	pending   []byte
	flushed   time.Time
	isFailing bool
}

// OpenLog appends to a file, or with "-", to the standard output.
func OpenLog(path string) (*Log, error) {
	if path == "-" {
		return &Log{file: os.Stdout}, nil
	}
	l := &Log{path: path}
	return l, l.open()
}

func (l *Log) open() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	l.file.Close() // which a nil file allows
	l.file = file
	return nil
}

func (l *Log) add(r *record, elapsed time.Duration) {
	if l == nil {
		return
	}
	var space [512]byte
	line := r.appendJSON(space[:0], elapsed)
	l.mu.Lock()
	defer l.mu.Unlock()
	isFirst := len(l.pending) == 0
	l.pending = append(l.pending, line...)
	switch {
	case r.start.Add(elapsed).Sub(l.flushed) >= flushInterval:
		l.write()
	case isFirst:
		time.AfterFunc(flushInterval, l.flush)
	}
}

func (l *Log) flush() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) > 0 {
		l.write()
	}
}

// write drops the lines that it cannot write, since a full disk must not stop the calls.
func (l *Log) write() {
	if l.path != "" && l.wasRotated() {
		_ = l.open() // the old file is better than none
	}
	_, err := l.file.Write(l.pending)
	if err != nil && !l.isFailing {
		diag.Printf("lines of the log are being lost: %v", err)
	}
	l.pending, l.flushed, l.isFailing = l.pending[:0], time.Now(), err != nil
}

// wasRotated reports whether the path no longer leads to the open file.
func (l *Log) wasRotated() bool {
	named, namedErr := os.Stat(l.path)
	open, openErr := l.file.Stat()
	return namedErr != nil || openErr != nil || !os.SameFile(named, open)
}

// appendJSON builds the line by hand, since encoding/json would cost a tenth of a whole call.
func (r *record) appendJSON(line []byte, elapsed time.Duration) []byte {
	line = append(line, `{"time":"`...)
	line = r.start.UTC().Truncate(time.Microsecond).AppendFormat(line, time.RFC3339Nano)
	line = append(line, '"')
	line = appendField(line, "caller", r.caller)
	line = appendField(line, "remote", r.remote)
	line = appendField(line, "http", r.verb)
	line = appendField(line, "path", r.path)
	line = appendField(line, "session", text.Clip(r.session, loggedSessionID))
	line = appendField(line, "method", r.method)
	line = appendField(line, "tool", r.tool)
	line = appendField(line, "outcome", r.outcome)
	line = appendField(line, "reason", r.reason)
	line = appendField(line, "traceparent", r.traceparent)
	line = strconv.AppendInt(append(line, `,"status":`...), int64(r.status), 10)
	line = strconv.AppendFloat(append(line, `,"ms":`...), float64(elapsed.Microseconds())/1000, 'f', -1, 64)
	return append(line, "}\n"...)
}

func appendField(line []byte, name, value string) []byte {
	if value == "" {
		return line
	}
	value = text.Clip(value, maxField)
	line = append(append(append(line, `,"`...), name...), `":`...)
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return append(line, raw.Quote(value)...)
	}
	return append(append(append(line, '"'), value...), '"')
}
