package remote

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
	"unsafe"

	"mcpipe/lib/rpc"
)

// readBody returns the message that a body is, and stops early at one over limit.
func readBody(response *http.Response, limit int) (*rpc.Message, error) {
	var (
		body []byte
		err  error
	)
	if size := response.ContentLength; size < 0 {
		body, err = readAll(io.LimitReader(response.Body, int64(limit)+1))
	} else if size <= int64(limit) {
		body = make([]byte, size)
		_, err = io.ReadFull(response.Body, body)
	}
	switch {
	case err != nil:
		return nil, err
	case len(body) > limit || response.ContentLength > int64(limit):
		return rpc.TooLarge("", "", limit), nil
	}
	return rpc.Parse(strings.TrimSpace(strings.TrimPrefix(adopt(body), bom))), nil
}

const pieceSize = 64 << 10

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// readAll is [io.ReadAll] through buffers that are used again. Fresh ones would
// cost a large message more in page faults than all else that is done to it.
func readAll(r io.Reader) ([]byte, error) {
	var parts [][]byte
	for {
		piece := pieces.Get().(*[pieceSize]byte)
		defer pieces.Put(piece)
		n := 0
		for n < pieceSize {
			read, err := r.Read(piece[n:])
			if n += read; err == io.EOF {
				return bytes.Join(append(parts, piece[:n]), nil), nil
			} else if err != nil {
				return nil, err
			}
		}
		parts = append(parts, piece[:])
	}
}

// adopt returns b as a string without copying it. Nothing may change b afterwards.
func adopt(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// discard closes a body that says nothing more, after a short wait for its end.
func discard(body io.ReadCloser) {
	if body != http.NoBody {
		timer := time.AfterFunc(lingerWait, func() { body.Close() })
		_, _ = io.CopyN(io.Discard, body, refusalLimit)
		timer.Stop()
	}
	body.Close()
}
