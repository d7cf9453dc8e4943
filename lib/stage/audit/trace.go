package audit

import (
	"fmt"
	"os"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Trace returns a stage that appends every message, in both directions, to a
// private file. The file stays open as long as the process. For "" it returns nil.
func Trace(path string) (rpc.Stage, error) {
	if path == "" {
		return nil, nil
	}
	file, err := OpenPrivate(path)
	if err != nil {
		return nil, fmt.Errorf("the trace cannot be written: %w", err)
	}
	t := &tracer{file: file}
	return t.wrap, nil
}

func (t *tracer) wrap(next rpc.End) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		server, err := next(t.tap(`"server"`, client))
		if err != nil {
			return nil, err
		}
		return t.tap(`"client"`, server), nil
	}
}

type tracer struct {
	file   *os.File
	failed sync.Once
}

func (t *tracer) tap(from string, to rpc.Conn) rpc.Conn {
	return rpc.Funcs{OnClose: to.Close, OnSend: func(m *rpc.Message) {
		line := raw.Object("time", raw.Marshal(time.Now().UTC()), "from", from, "message", m.Text)
		if _, err := t.file.WriteString(line + "\n"); err != nil {
			t.failed.Do(func() { diag.Printf("the trace is incomplete: %v", err) })
		}
		to.Send(m)
	}}
}
