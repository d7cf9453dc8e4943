package remote

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/rpc"
)

// A download reads the body of an answer. If the message in it is large and
// downloadRoom is used up, it waits for a place.
type download struct {
	body   io.Reader
	pace   *pacer
	ctx    context.Context
	size   int64 // of the message so far
	waited bool  // for a place
	placed bool
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.expect(int64(n))
	return n, err
}

// expect takes note of more bytes of the message.
func (d *download) expect(more int64) {
	d.size += more
	if d.pace.downloaded.Add(more) <= downloadRoom || d.size < largeMessage || d.waited {
		return
	}
	d.waited = true
	d.pace.held.Add(1)
	defer d.pace.held.Add(-1)
	for waiting := true; waiting; {
		select {
		case d.pace.downloads <- struct{}{}:
			d.placed, waiting = true, false
		case <-d.ctx.Done():
			waiting = false
		case <-time.After(downloadWait):
			waiting = d.pace.delivering.Load() > 0
		}
	}
}

// deliver calls pass, which hands on the message, and makes d ready for the next.
func (d *download) deliver(pass func()) {
	d.pace.held.Add(1)
	defer d.pace.held.Add(-1)
	if d.size >= largeMessage {
		d.pace.delivering.Add(1)
		defer d.pace.delivering.Add(-1)
	}
	pass()
	d.reset()
}

// reset gives back what d has taken.
func (d *download) reset() {
	if d.placed {
		<-d.pace.downloads
	}
	d.pace.downloaded.Add(-d.size)
	d.size, d.waited, d.placed = 0, false, false
}

// message returns the message that a body is, and stops early at one over limit.
func (d *download) message(response *http.Response, limit int) (*rpc.Message, error) {
	var (
		body string
		err  error
	)
	if size := response.ContentLength; size < 0 {
		var pile rpc.ChunkBuffer
		d.body = io.LimitReader(response.Body, int64(limit)+1)
		err = pile.AddAll(d)
		body = pile.Take(nil)
	} else if size <= int64(limit) {
		d.expect(size)
		buf := make([]byte, size)
		_, err = io.ReadFull(response.Body, buf)
		body = unsafe.String(unsafe.SliceData(buf), size) // buf is not written again
	}
	switch {
	case err != nil:
		return nil, err
	case len(body) > limit || response.ContentLength > int64(limit):
		return rpc.TooLarge("", "", limit), nil
	}
	return rpc.Parse(strings.TrimSpace(strings.TrimPrefix(body, bom))), nil
}

// discard closes a body that says nothing more, after a short wait for its end.
func discard(body io.ReadCloser) {
	if body != http.NoBody {
		timer := time.AfterFunc(lingerWait, func() { body.Close() })
		_, _ = io.CopyN(io.Discard, body, refusalLimit)
		timer.Stop()
	}
	body.Close()
}
