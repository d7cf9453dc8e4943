package child

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A process that has left the group can hold the pipe open for ever, so once
// the group is gone we read only what a pipe can hold, and only while it comes.
const (
	drainWait  = 100 * time.Millisecond
	drainBytes = 1 << 20
)

// output reads the stdout of a process.
type output struct {
	*process
	drained int
}

func (o *output) Read(b []byte) (int, error) {
	if !o.gone.Load() {
		return o.stdout.Read(b)
	}
	if o.drained > drainBytes {
		return 0, io.EOF
	}
	_ = o.stdout.SetReadDeadline(time.Now().Add(drainWait))
	n, err := o.stdout.Read(b)
	o.drained += n
	return n, err
}

// SyscallConn lets the reader tune the pipe.
func (o *output) SyscallConn() (syscall.RawConn, error) { return o.stdout.SyscallConn() }

func (p *process) fromServer(m *rpc.Message) {
	if m.Kind == rpc.Invalid && !meantAsMessage(m) {
		p.stray(m.Text)
		return
	}
	fault := rpc.Deliver(m, p.client, p)
	switch {
	case fault == nil:
	case m.Kind == rpc.Invalid && m.Method == "":
		// It may have been any call's answer, and that call would wait for ever.
		p.end(fmt.Errorf("%s sent an answer that names no request: %w", p.name, fault))
	default:
		fmt.Fprintf(p.cmd.Stderr, "%s sent a message that was dropped: %v\n", p.name, fault)
	}
}

// meantAsMessage tells a broken message from a line of a log, which may be JSON too.
func meantAsMessage(m *rpc.Message) bool {
	head := m.Text[:min(len(m.Text), rpc.SalvageWindow)]
	return raw.Get(head, "jsonrpc") != "" || m.ID != "" && m.Method == "" && (raw.Get(head, "result") != "" || raw.Get(head, "error") != "")
}

// stray passes on a line that is not protocol. If the server printed it with
// no line end, an answer is stuck to it.
func (p *process) stray(line string) {
	for _, opening := range []string{`{"jsonrpc"`, `{"result"`, `{"id"`} {
		if at := strings.Index(line, opening); at > 0 {
			if m := rpc.Parse(line[at:]); m.Kind == rpc.Response {
				fmt.Fprintln(p.cmd.Stderr, line[:at])
				p.client.Send(m)
				return
			}
		}
	}
	fmt.Fprintln(p.cmd.Stderr, line)
}
