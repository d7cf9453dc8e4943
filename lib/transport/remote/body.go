package remote

// This file finds out what the body of a response is, whatever its headers say.

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unsafe"

	"github.com/andybalholm/brotli"

	"mcpipe/lib/rpc"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

func mediaType(response *http.Response) string {
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// A peekedBody is a body whose first bytes have been looked at.
type peekedBody struct {
	io.ReadCloser
	head   []byte // what is left of those
	err    error  // of reading them
	buffer [16]byte
}

func peek(body io.ReadCloser) *peekedBody {
	b := &peekedBody{ReadCloser: body}
	n, err := io.ReadAtLeast(body, b.buffer[:], len(gzipMagic))
	b.head = b.buffer[:n]
	if n == 0 {
		b.err = err
	}
	return b
}

func (b *peekedBody) Read(p []byte) (int, error) {
	if len(b.head) == 0 && b.err == nil {
		return b.ReadCloser.Read(p)
	}
	n := copy(p, b.head)
	b.head = b.head[n:]
	return n, b.err
}

const gzipMagic = "\x1f\x8b"

func (b *peekedBody) isGzip() bool { return bytes.HasPrefix(b.head, []byte(gzipMagic)) }

// startsWith reports whether the text of b starts with one of some prefixes.
func (b *peekedBody) startsWith(prefixes ...string) bool {
	text := bytes.TrimSpace(bytes.TrimPrefix(b.head, []byte(bom)))
	for _, prefix := range prefixes {
		if bytes.HasPrefix(text, []byte(prefix)) {
			return true
		}
	}
	return false
}

var eventStarts = []string{"event:", "data:", "id:", "retry:", ": "}

// isEventStream reports whether a response is a stream of events, and not one
// message. It waits for the first bytes, which count for more than the label.
func isEventStream(response *http.Response) bool {
	body := peek(response.Body)
	if body.isGzip() {
		response.ContentLength = -1
		body = peek(&decodedBody{ReadCloser: body})
	}
	response.Body = body
	switch {
	case body.startsWith("{", "["):
		return false
	case body.startsWith(eventStarts...):
		return true
	}
	return mediaType(response) == typeEvents
}

// decompress makes a response's body plain, if it says that it is compressed. Some
// servers and proxies compress whatever Accept-Encoding says.
func decompress(response *http.Response) {
	encoding := strings.ToLower(response.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" {
		response.Body, response.ContentLength = &decodedBody{ReadCloser: response.Body, encoding: encoding}, -1
	}
}

// A decodedBody decompresses a body. It waits for nothing until the first Read,
// since a stream may be silent for long.
type decodedBody struct {
	io.ReadCloser
	encoding string
	plain    io.Reader
	err      error
}

func (b *decodedBody) Read(p []byte) (int, error) {
	if b.plain == nil && b.err == nil {
		b.plain, b.err = b.open()
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.plain.Read(p)
}

func (b *decodedBody) open() (io.Reader, error) {
	body := peek(b.ReadCloser)
	switch {
	case body.isGzip():
		return gzip.NewReader(body)
	case len(body.head) < 2, body.startsWith(`{"`, `[{`), body.startsWith(eventStarts...):
		return body, nil // a proxy has decompressed it, and left the header
	case b.encoding == "deflate" && body.head[0]&0x0f == 8: // the method in RFC 1950's header
		return zlib.NewReader(body)
	case b.encoding == "deflate": // without that header, as RFC 9110, section 8.4.1.2 warns
		return flate.NewReader(body), nil
	case b.encoding == "br":
		return brotli.NewReader(body), nil
	case b.encoding == "zstd":
		return nil, fmt.Errorf("it is compressed with %s, which was not asked for and is not supported", b.encoding)
	}
	return body, nil
}

// message returns the message that a body is, and stops early at one over limit.
func (d *download) message(response *http.Response, limit int) (*rpc.Message, error) {
	var (
		body string
		err  error
	)
	switch size := response.ContentLength; {
	case size > int64(limit):
		return rpc.TooLarge("", "", limit), nil
	case size < 0:
		var chunks rpc.ChunkBuffer
		d.body = io.LimitReader(response.Body, int64(limit)+1)
		err = chunks.AddAll(d)
		body = chunks.Take(nil)
	default:
		d.acquire(int(size))
		buffer := make([]byte, size)
		_, err = io.ReadFull(response.Body, buffer)
		body = unsafe.String(unsafe.SliceData(buffer), size) // buffer is not written again
	}
	switch {
	case err != nil:
		return nil, err
	case len(body) > limit:
		return rpc.TooLarge("", "", limit), nil
	}
	return rpc.Parse(strings.TrimSpace(strings.TrimPrefix(body, bom))), nil
}

// lingerWait is how long a body may stay open once it has no more to say. One
// that ends by itself leaves a connection to use again.
const lingerWait = time.Second

// discard closes a body that says nothing more, after a short wait for its end.
func discard(body io.ReadCloser) {
	if body != http.NoBody {
		timer := time.AfterFunc(lingerWait, func() { body.Close() })
		_, _ = io.CopyN(io.Discard, body, refusalLimit)
		timer.Stop()
	}
	body.Close()
}
