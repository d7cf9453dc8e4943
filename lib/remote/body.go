package remote

import (
	"io"
	"net/http"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/rpc"
)

// readBody returns the message that a body is, and stops early at one over limit.
func readBody(response *http.Response, limit int) (*rpc.Message, error) {
	var (
		body string
		err  error
	)
	if size := response.ContentLength; size < 0 {
		var pile rpc.Pile
		err = pile.AddAll(io.LimitReader(response.Body, int64(limit)+1))
		body = pile.Take(nil)
	} else if size <= int64(limit) {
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
