package httpd

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A timedBody is a request as over HTTP/2, where a deadline that has passed cannot be moved.
type timedBody struct {
	http.ResponseWriter
	body     io.Reader
	deadline time.Time
}

func (b *timedBody) late() bool { return !b.deadline.IsZero() && time.Now().After(b.deadline) }

func (b *timedBody) SetReadDeadline(deadline time.Time) error {
	if !b.late() {
		b.deadline = deadline
	}
	return nil
}

func (b *timedBody) Read(p []byte) (int, error) {
	time.Sleep(time.Millisecond) // so that uploads overlap
	if b.late() {
		return 0, io.ErrUnexpectedEOF
	}
	return b.body.Read(p)
}

// upload has s read a ping of this size, and holds its room for as long as its call lasts.
func upload(t *testing.T, s *Server, major, size int, sized bool, lasts time.Duration) {
	b := &timedBody{body: strings.NewReader(ping + strings.Repeat(" ", size-len(ping))), deadline: time.Now().Add(requestTimeout)}
	x := &exchange{w: b, r: httptest.NewRequest(http.MethodPost, "/mcp", b)}
	if x.r.ProtoMajor, x.r.Header["Content-Type"] = major, jsonType; sized {
		x.r.ContentLength = int64(size)
	}
	defer s.bodies.shrink(x, 0)
	if m, no := s.readMessage(x); no != nil {
		t.Error(no.err)
	} else if m.Fault != nil {
		t.Error(m.Fault)
	}
	time.Sleep(lasts)
}

func TestBodiesThatFitInTurnAreAllTaken(t *testing.T) {
	for name, c := range map[string]struct {
		major, bodies, size int
		sized               bool
		lasts               time.Duration
	}{
		"with no length, each needs only its size": {2, 8, limit/2 - 1, false, time.Hour},
		"nor do they wait for each other":          {1, 12, limit, false, 0},
		"a wait does not use up the deadline":      {2, 5, limit, true, 2 * requestTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Server{opts: Options{Limit: limit}, bodies: newBodyBudget(4 * limit)}
				var uploads sync.WaitGroup
				for range c.bodies {
					uploads.Go(func() { upload(t, s, c.major, c.size, c.sized, c.lasts) })
				}
				uploads.Wait()
				if s.bodies.Used() != 0 {
					t.Error("some room was not given back")
				}
			})
		})
	}
}
