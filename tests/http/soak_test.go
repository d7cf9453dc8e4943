package http_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// A soak is many clients, half of them in sessions, that kill children and cut connections at random.
type soak struct {
	*server
	pidFile                   string
	sessions                  []client
	answered, failed, resumed atomic.Int64
}

func newSoak(t *testing.T, clients int) *soak {
	k := &soak{pidFile: file(t, "")}
	k.server = serve(t, "--", "mock", "-pid", k.pidFile)
	for range clients / 2 {
		k.sessions = append(k.sessions, k.session())
	}
	return k
}

// run has each client make calls. It kills its child once in killOdds of them, and cuts a stream once in cutOdds.
func (k *soak) run(seed uint64, calls, killOdds, cutOdds int) {
	var clients sync.WaitGroup
	for n := range 2 * len(k.sessions) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(n)))
			for i := range calls {
				if err := k.call(n, fmt.Sprintf("%d/%d/%d", seed, n, i), random.IntN(killOdds) == 0, random.IntN(cutOdds) == 0); err != nil {
					k.t.Errorf("client %d, call %d: %v", n, i, err)
					return
				}
			}
		})
	}
	clients.Wait()
}

// wasKilled matches the error of a call whose child was killed. Windows gives such a child status 1.
var wasKilled = regexp.MustCompile("killed|exit status 1$")

// call checks that a call gets one answer, and its own. All clients use the same id.
func (k *soak) call(n int, mark string, kill, cut bool) error {
	c, more, stateless := k.sessions[n/2], []string(nil), n%2 == 1
	tool, arguments := "echo", `{"text":"`+mark+`"}`
	switch {
	case kill:
		tool = "status"
	case cut: // a log first makes the response a stream
		tool, arguments = "print", fmt.Sprintf(`{"text":%q}`, `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":0}}`+"\n"+
			`{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"`+mark+`"}]}}`+"\n")
	}
	if stateless {
		more = []string{meta(`"io.modelcontextprotocol/logLevel":"error"`)}
	}
	request := h.Call("1", tool, arguments, more...)
	if stateless {
		c = k.describing(request)
	}
	r, err := c.try(context.Background(), "POST", "/mcp", request)
	if err != nil {
		return err
	}
	if cut && !kill && r.Header.Get("Content-Type") == "text/event-stream" {
		_, err = r.event()
		if r.Body.Close(); stateless || err != nil {
			return err // that was a cancellation
		}
		if r, err = c.with("Last-Event-ID", r.lastID).try(context.Background(), "GET", "/mcp", ""); err != nil {
			return err
		}
		k.resumed.Add(1)
	}
	messages, err := r.rest()
	var answers []gjson.Result
	for _, m := range messages {
		if !m.Get("method").Exists() {
			answers = append(answers, m)
		}
	}
	switch {
	case err != nil || r.StatusCode != http.StatusOK || len(answers) != 1 || answers[0].Get("id").Raw != "1":
		return fmt.Errorf("status %d, answers %v, error %w", r.StatusCode, answers, err)
	case wasKilled.MatchString(answers[0].Get("error.message").Str):
		k.failed.Add(1)
	case kill && answers[0].Get("result.structuredContent.pid").Int() > 1:
		if child, err := os.FindProcess(int(answers[0].Get("result.structuredContent.pid").Int())); err == nil {
			_ = child.Kill() // another client may have been first
			_ = child.Release()
		}
	case answers[0].Get("result.content.0.text").Str != mark:
		return fmt.Errorf("%s got %s", mark, answers[0].Raw)
	}
	k.answered.Add(1)
	return nil
}

// finish ends the sessions and the server, and checks that no descriptor, goroutine or child is left.
func (k *soak) finish(t *testing.T) {
	for _, c := range k.sessions {
		c.do("DELETE", "/mcp", "").status(200).ends()
	}
	h.Want(t, k.health(), "sessions", "0")
	t.Logf("%d answers, of which %d were failures and %d were resumed", k.answered.Load(), k.failed.Load(), k.resumed.Load())
	if k.resumed.Load() == 0 {
		t.Error("no stream was cut")
	}
	k.web.CloseIdleConnections()
	if descriptors := "/proc/" + strconv.Itoa(k.Cmd.Process.Pid) + "/fd"; count(descriptors) > 0 {
		// Its own few, and the pipes to the shared child and the watcher.
		h.Eventually(t, "descriptors were closed", func() bool { return count(descriptors) <= 16 })
	}
	h.Eventually(t, "only the shared child was left", func() bool { return len(running(t, k.pidFile)) <= 1 })
	k.WantGoroutines(10) // those of the listener, the signals and that child
	h.Eventually(t, "that ended too", func() bool { return len(running(t, k.pidFile)) == 0 })
}

func count(dir string) int {
	entries, _ := os.ReadDir(dir)
	return len(entries)
}

func TestSmallSoak(t *testing.T) {
	t.Parallel()
	k := newSoak(t, 8)
	k.run(1, 150, 100, 20)
	k.finish(t)
}
