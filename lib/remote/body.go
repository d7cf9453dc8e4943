package remote

import (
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
		body string
		err  error
	)
	if size := response.ContentLength; size < 0 {
		body, err = readAll(io.LimitReader(response.Body, int64(limit)+1))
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

const pieceSize = 64 << 10

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// A pile gathers text of unknown length in buffers that are used again. One that
// grew would cost a large message more in page faults than all else that is done to it.
type pile struct {
	pieces []*[pieceSize]byte
	size   int
}

// room returns the free part of the last piece, which is never empty.
func (p *pile) room() []byte {
	if p.size == len(p.pieces)*pieceSize {
		p.pieces = append(p.pieces, pieces.Get().(*[pieceSize]byte))
	}
	return p.pieces[len(p.pieces)-1][p.size%pieceSize:]
}

// take returns head and then all of p, which it empties.
func (p *pile) take(head []byte) string {
	var text strings.Builder
	text.Grow(len(head) + p.size)
	text.Write(head)
	for i, piece := range p.pieces {
		text.Write(piece[:min(pieceSize, p.size-i*pieceSize)])
		pieces.Put(piece)
	}
	*p = pile{}
	return text.String()
}

func readAll(r io.Reader) (string, error) {
	var p pile
	for {
		n, err := r.Read(p.room())
		if p.size += n; err == io.EOF {
			return p.take(nil), nil
		} else if err != nil {
			return "", err
		}
	}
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
