package remote

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

type fakeTransport func(*http.Request) (status int, events io.Reader)

func (f fakeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	status, events := f(request)
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {typeEvents}}, Body: io.NopCloser(events), Request: request}, nil
}

// A silence is a stream that ends after that long.
type silence time.Duration

func (s silence) Read([]byte) (int, error) {
	time.Sleep(time.Duration(s))
	return 0, io.EOF
}

func TestHowLongACallsStreamIsResumed(t *testing.T) {
	for name, c := range map[string]struct {
		status      int // of each resumption until the server answers
		lasts       time.Duration
		answerAfter time.Duration
		answered    bool
	}{
		"a proxy cuts quiet streams": {200, time.Minute, time.Hour, true},
		"a short outage":             {502, 0, 10 * time.Second, true},
		"a long outage":              {502, 0, time.Minute, false},
		"streams that end at once":   {200, 0, time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, replies := time.Now(), make(chan *rpc.Message, 1)
				conn := dial(t, func(r *http.Request) (int, io.Reader) {
					switch {
					case r.Method == http.MethodPost:
						return 200, strings.NewReader("id: 1\ndata:\n\n")
					case time.Since(start) < c.answerAfter:
						return c.status, silence(c.lasts)
					}
					return 200, strings.NewReader(`data: {"jsonrpc":"2.0","id":1,"result":{}}` + "\n\n")
				}, func(m *rpc.Message) { replies <- m })
				conn.Send(rpc.NewRequest("1", mcp.CallTool, "{}"))
				if reply := <-replies; (reply.Result != "") != c.answered || reply.Unsent {
					t.Errorf("after %v: %s", time.Since(start), reply.Text)
				}
			})
		})
	}
}
