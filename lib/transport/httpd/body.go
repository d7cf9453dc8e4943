package httpd

import (
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/rpc"
)

var errTooLarge = errors.New("the body is over the limit")

// readMessage returns the body of a POST. One that cannot be taken is Invalid,
// with its id if that can be made out.
func (s *Server) readMessage(x *exchange) (*rpc.Message, *refusal) {
	mediaType, _, _ := strings.Cut(x.header("Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return nil, refusef(http.StatusUnsupportedMediaType, "send the message with Content-Type: application/json")
	}
	var body io.Reader = x.r.Body
	if size := x.r.ContentLength; size < 0 || size > smallBody {
		body = &pacedBody{Reader: body, control: http.NewResponseController(x.w)}
	}
	var m *rpc.Message
	switch text, err := s.readBody(x, body); {
	case errors.Is(err, errTooLarge):
		m, x.invalidStatus = s.skip(x, text, body), http.StatusRequestEntityTooLarge
	case errors.Is(err, errOverBudget):
		m, x.invalidStatus = s.skip(x, text, body), http.StatusTooManyRequests
		m.Fault = rpc.Errorf(rpc.CodeInvalidRequest,
			"%v, %d MiB; try again, or raise -max-message", err, s.bodies.size>>20)
	case err != nil:
		return nil, refusef(http.StatusRequestTimeout, "the message did not arrive whole: %v", err)
	default:
		m, x.invalidStatus = rpc.Parse(strings.TrimPrefix(text, "\uFEFF")), http.StatusBadRequest
		if !isUnambiguous(m) {
			m = &rpc.Message{ID: m.ID, Method: m.Method, Fault: errAmbiguous}
		}
	}
	if m.Method != "" {
		x.request = m
	}
	return m, nil
}

// readBody returns what it has read, also with an error.
func (s *Server) readBody(x *exchange, body io.Reader) (string, error) {
	if x.r.ContentLength > int64(s.opts.Limit) {
		return "", errTooLarge
	}
	size := int(x.r.ContentLength)
	switch {
	case size < 0:
		return s.readUnsized(x, body)
	case !s.bodies.grow(x, size, size):
		return "", errOverBudget
	}
	buf := make([]byte, size)
	_, err := io.ReadFull(body, buf)
	return unsafe.String(unsafe.SliceData(buf), size), err // buf is not written again
}

// readUnsized reads a body that has no Content-Length. It reserves one chunk at a time.
func (s *Server) readUnsized(x *exchange, body io.Reader) (string, error) {
	var rest rpc.ChunkBuffer
	limit := s.opts.Limit
	head, err := io.ReadAll(io.LimitReader(body, chunkSize))
	mayHaveMore := len(head) == chunkSize
	for size := chunkSize; mayHaveMore && err == nil && size <= limit; size += chunkSize {
		if !s.bodies.grow(x, min(size+chunkSize, limit), limit) {
			return rest.Take(head), errOverBudget
		}
		next := &io.LimitedReader{R: body, N: chunkSize}
		err = rest.AddAll(next)
		mayHaveMore = next.N == 0
	}
	text := rest.Take(head)
	s.bodies.shrink(x, len(text))
	if len(text) > limit {
		err = errTooLarge
	}
	return text, err
}

// skip returns the message that stands for a refused body, whose start has been read.
//
// Within reason it reads to the end. The TypeScript SDK puts the id there, and
// many clients do not look at the response before they have sent it all.
func (s *Server) skip(x *exchange, read string, rest io.Reader) *rpc.Message {
	body := io.MultiReader(strings.NewReader(read), rest)
	head, err := io.ReadAll(io.LimitReader(body, rpc.SalvageWindow))
	var end []byte
	if most := int64(s.bodies.size); x.r.ContentLength <= most {
		end, body = slices.Clone(head), io.LimitReader(body, most)
		for n, buf := 0, make([]byte, smallBody); err == nil; { // the refusal stands, whatever ends this
			n, err = body.Read(buf)
			end = append(slices.Delete(end, 0, max(0, len(end)-rpc.SalvageWindow)), buf[:n]...)
		}
	}
	return rpc.TooLarge(string(head), string(end), s.opts.Limit)
}

// A pacedBody gives a large body more time for each chunk that arrives.
type pacedBody struct {
	io.Reader
	control *http.ResponseController
	left    int // bytes until the deadline moves
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.left <= 0 {
		b.left = chunkSize
		_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout))
	}
	n, err := b.Reader.Read(p)
	b.left -= n
	if err != nil {
		b.left = math.MaxInt // past the body's end, a deadline would end the call
	}
	return n, err
}
