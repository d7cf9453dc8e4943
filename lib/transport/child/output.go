package child

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A process that has left the group can hold our pipes open for ever. So once
// the group is gone, we wait for what they hold for a limited time.
const (
	drainTick  = 50 * time.Millisecond
	drainTicks = 4
	// drainBytes is the most that a pipe holds. More comes from a writer that is still alive.
	drainBytes = 1 << 20
)

// An output is our end of a pipe that a process writes to.
type output struct {
	pipe    *os.File
	reading atomic.Bool // the reader is waiting for the pipe, and not for the client
	bytes   atomic.Int64
	done    chan struct{} // closed when the reader has returned
}

// newOutput returns nil for no pipe.
func newOutput(pipe *os.File) *output {
	if pipe == nil {
		return nil
	}
	return &output{pipe: pipe, done: make(chan struct{})}
}

func (o *output) Read(b []byte) (int, error) {
	o.reading.Store(true)
	defer o.reading.Store(false)
	n, err := o.pipe.Read(b)
	o.bytes.Add(int64(n))
	return n, err
}

// SyscallConn lets the reader enlarge the pipe.
func (o *output) SyscallConn() (syscall.RawConn, error) { return o.pipe.SyscallConn() }

// consume runs read on a goroutine of its own.
func (o *output) consume(read func(io.Reader)) {
	go func() {
		defer close(o.done)
		read(o)
	}()
}

// drain closes the pipes of a process that has ended, once they are read.
func drain(outputs ...*output) {
	var all sync.WaitGroup
	for _, o := range outputs {
		if o != nil {
			all.Go(o.drain)
		}
	}
	all.Wait()
}

// drain stops the reader by closing the pipe, because pipes on Windows have no read deadline.
func (o *output) drain() {
	limit := o.bytes.Load() + drainBytes
	for idle := 0; idle < drainTicks && o.bytes.Load() <= limit; {
		select {
		case <-o.done:
			idle = drainTicks
		case <-time.After(drainTick):
			if o.reading.Load() {
				idle++
			}
		}
	}
	o.pipe.Close()
	<-o.done
}

// stderrMayStall reports whether our stderr is a pipe or a socket. A process
// does not inherit such a one, since it would stall if nobody read it.
func stderrMayStall() bool {
	info, err := os.Stderr.Stat()
	return err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}
