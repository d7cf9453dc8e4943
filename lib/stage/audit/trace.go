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

// Trace returns next with every message in both directions appended to a
// private file, which stays open as long as the process. For "" it returns next itself.
func Trace(next rpc.End, path string) (rpc.End, error) {
	if path == "" {
		return next, nil
	}
	file, err := openPrivate(path)
	if err != nil {
		return nil, fmt.Errorf("the trace cannot be written: %w", err)
	}
	t := &tracer{file: file}
	return func(client rpc.Conn) (rpc.Conn, error) {
		server, err := next(t.tap(`"server"`, client))
		if err != nil {
			return nil, err
		}
		return t.tap(`"client"`, server), nil
	}, nil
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
