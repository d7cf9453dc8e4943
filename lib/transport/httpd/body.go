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
		m, x.invalid = s.skip(x, text, body), http.StatusRequestEntityTooLarge
	case errors.Is(err, errNoRoom):
		m, x.invalid = s.skip(x, text, body), http.StatusTooManyRequests
		m.Fault = rpc.Errorf(rpc.CodeInvalidRequest, "%v, %d MiB; try again, or raise -max-message", err, s.bodies.size>>20)
	case err != nil:
		return nil, refusef(http.StatusRequestTimeout, "the message did not arrive whole: %v", err)
	default:
		if m, x.invalid = rpc.Parse(strings.TrimPrefix(text, "\uFEFF")), http.StatusBadRequest; !certain(m) {
			m = &rpc.Message{ID: m.ID, Method: m.Method, Fault: errAmbiguous}
		}
	}
	if m.Method != "" {
		x.id = m.ID
	}
	return m, nil
}

// readBody returns what it has read, also with an error.
func (s *Server) readBody(x *exchange, body io.Reader) (string, error) {
	size, limit := x.r.ContentLength, int64(s.opts.Limit)
	switch {
	case size > limit:
		return "", errTooLarge
	case size < 0:
		return s.readUnsized(x, body)
	case !s.bodies.reserve(x, size):
		return "", errNoRoom
	}
	buf := make([]byte, size)
	_, err := io.ReadFull(body, buf)
	return unsafe.String(unsafe.SliceData(buf), size), err // buf is not written again
}

// readUnsized takes room for a body piece by piece.
func (s *Server) readUnsized(x *exchange, body io.Reader) (string, error) {
	var rest rpc.ChunkBuffer
	limit := int64(s.opts.Limit)
	head, err := io.ReadAll(io.LimitReader(body, piece))
	for size, whole := int64(piece), len(head) == piece; whole && err == nil && size <= limit; size += piece {
		if !s.bodies.grow(x, min(size+piece, limit), limit) {
			return rest.Take(head), errNoRoom
		}
		next := &io.LimitedReader{R: body, N: piece}
		err = rest.AddAll(next)
		whole = next.N == 0
	}
	text := rest.Take(head)
	if s.bodies.keep(x, int64(len(text))); len(text) > s.opts.Limit {
		err = errTooLarge
	}
	return text, err
}

// skip returns the message that stands for a refused body, of which read has
// been read. Within reason it reads to the end, where the id may be, and before
// which many clients do not look at the response.
func (s *Server) skip(x *exchange, read string, rest io.Reader) *rpc.Message {
	body := io.MultiReader(strings.NewReader(read), rest)
	head, err := io.ReadAll(io.LimitReader(body, rpc.SalvageWindow))
	var end []byte
	if x.r.ContentLength <= s.bodies.size {
		end, body = slices.Clone(head), io.LimitReader(body, s.bodies.size)
		for n, buf := 0, make([]byte, smallBody); err == nil; { // the refusal stands, whatever ends this
			n, err = body.Read(buf)
			end = append(slices.Delete(end, 0, max(0, len(end)-rpc.SalvageWindow)), buf[:n]...)
		}
	}
	return rpc.TooLarge(string(head), string(end), s.opts.Limit)
}

// A pacedBody gives a large body more time for each piece that arrives.
type pacedBody struct {
	io.Reader
	control *http.ResponseController
	left    int // bytes until the deadline moves
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.left <= 0 {
		b.left = piece
		_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout))
	}
	n, err := b.Reader.Read(p)
	if b.left -= n; err != nil {
		b.left = math.MaxInt // past the body's end, a deadline would end the call
	}
	return n, err
}
