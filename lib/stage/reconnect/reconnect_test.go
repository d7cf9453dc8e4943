package reconnect_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/reconnect"
)

// A world is a supervisor between a client and servers that note all that they get.
type world struct {
	t          *testing.T
	supervisor rpc.Conn

	mu      sync.Mutex
	events  []string
	servers []*server
	down    bool // servers bounce all requests
	broken  bool // servers cannot be opened
}

type server struct {
	w      *world
	number int
	client rpc.Conn
	forgot bool // it bounces all requests
	once   sync.Once
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, fmt.Sprintf(format, args...))
}

func (s *server) Send(m *rpc.Message) {
	s.w.mu.Lock()
	bounce := s.w.down || s.forgot
	s.w.mu.Unlock()
	if bounce && m.Kind == rpc.Request {
		s.client.Send(m.Bounce(errors.New("unreachable")))
		return
	}
	if m.Method == "slow to take" {
		time.Sleep(time.Second)
	}
	s.w.note("%d<%s%s", s.number, m.Method, m.Result)
	switch {
	case m.Method == mcp.Listen:
		s.client.Send(mcp.Grant(m, "").Acknowledge())
	case m.Method == "ask":
		s.client.Send(rpc.NewRequest("1", "question", ""))
	case m.Kind == rpc.Request && m.Method != "hold":
		s.client.Send(m.Reply("{}"))
	}
}

func (s *server) Close(cause error) {
	s.once.Do(func() {
		s.w.note("%d ends", s.number)
		s.client.Close(cause)
	})
}

func play(t *testing.T, options reconnect.Options, script func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w, closed := &world{t: t}, make(chan struct{})
		w.supervisor, _ = reconnect.New(options).To(func(client rpc.Conn) (rpc.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.broken {
				return nil, errors.New("no such program")
			}
			w.servers = append(w.servers, &server{w: w, number: len(w.servers) + 1, client: client})
			return w.servers[len(w.servers)-1], nil
		})(rpc.Funcs{
			OnSend:  func(m *rpc.Message) { w.note(">%s%s%s", m.ID, m.Method, raw.String(m.Error, "message")) },
			OnClose: func(error) { close(closed) },
		})
		script(w)
		w.supervisor.Close(nil)
		<-closed
	})
}

func (w *world) send(id rpc.ID, method, params string) {
	w.supervisor.Send(rpc.NewRequest(id, method, params))
	synctest.Wait()
}

func (w *world) set(flag *bool, value bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*flag = value
}

// want checks what has happened since it was last called.
func (w *world) want(events string) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.Join(w.events, ", "); got != events {
		w.t.Fatalf("\ngot  %s\nwant %s", got, events)
	}
	w.events = nil
}

func (w *world) forgetEvents() {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = nil
}

func (w *world) greet() {
	w.send("0", mcp.Initialize, "{}")
	w.send("", mcp.Initialized, "")
	w.want("1<initialize, >0, 1<notifications/initialized")
}

func TestACrashFailsOpenCallsAndTheNextCallIsServed(t *testing.T) {
	play(t, reconnect.Options{}, func(w *world) {
		w.want("")
		w.greet()
		w.send("1", mcp.SetLevel, "{}")
		w.send("2", "hold", "")
		w.servers[0].Close(errors.New("crashed"))
		w.want("1<logging/setLevel, >1, 1<hold, 1 ends, >2crashed")
		time.Sleep(time.Hour)
		w.send("3", "work", "")
		w.want("2<initialize, 2<notifications/initialized, 2<logging/setLevel, 2<work, >3")
	})
}

func TestAForgottenSessionIsReplacedOnceForAllCalls(t *testing.T) {
	play(t, reconnect.Options{}, func(w *world) {
		w.greet()
		w.send("1", "hold", "")
		w.set(&w.servers[0].forgot, true)
		w.supervisor.Send(rpc.NewRequest("2", "a", ""))
		w.send("3", "b", "")
		w.want("1<hold, 2<initialize, 2<notifications/initialized, 2<a, >2, 2<b, >3")
		w.servers[0].client.Send(rpc.NewRequest("1", "hold", "").Reply("{}"))
		w.want("1 ends, >1")
	})
}

func TestAServerThatIsDownIsWaitedForWithBackoff(t *testing.T) {
	play(t, reconnect.Options{RetryFor: 30 * time.Second}, func(w *world) {
		w.set(&w.down, true)
		w.send("0", mcp.Initialize, "{}")
		time.Sleep(10 * time.Second)
		w.forgetEvents()
		tries := len(w.servers)
		w.set(&w.down, false)
		if tries < 5 || tries > 15 {
			t.Fatalf("%d tries in 10 s", tries)
		}
		time.Sleep(3 * time.Second)
		w.want(fmt.Sprintf("%d<initialize, >0", tries+1))

		w.set(&w.down, true)
		w.send("1", "work", "")
		time.Sleep(29 * time.Second)
		w.forgetEvents()
		time.Sleep(4 * time.Second)
		synctest.Wait()
		if events := strings.Join(w.events, ","); strings.Count(events, ">1unreachable") != 1 {
			t.Fatalf("after its patience: %s", events)
		}
	})
}

func TestAProgramThatCannotStartFailsEachCall(t *testing.T) {
	var reports []error
	play(t, reconnect.Options{RetryFor: time.Hour, Report: func(err error) { reports = append(reports, err) }}, func(w *world) {
		w.set(&w.broken, true)
		w.send("1", "work", "")
		w.want(">1no such program")
		w.set(&w.broken, false)
		w.send("2", "work", "")
		w.want("1<work, >2")
	})
	if fmt.Sprint(reports) != "[no such program <nil>]" {
		t.Fatal(reports)
	}
}

func TestSubscriptionsAreRestoredWithNoCall(t *testing.T) {
	play(t, reconnect.Options{Idle: time.Second}, func(w *world) {
		w.greet()
		w.send("1", mcp.Subscribe, `{"uri":"a"}`)
		w.send("2", mcp.Subscribe, `{"uri":"b"}`)
		w.send("3", mcp.Unsubscribe, `{"uri":"a"}`)
		w.forgetEvents()
		w.servers[0].Close(nil)
		time.Sleep(time.Minute)
		w.want("1 ends, 2<initialize, 2<notifications/initialized, 2<resources/subscribe")
	})
	play(t, reconnect.Options{}, func(w *world) {
		w.send("1", mcp.Listen, "{}")
		w.want("1<subscriptions/listen, >notifications/subscriptions/acknowledged")
		w.servers[0].Close(nil)
		time.Sleep(time.Minute)
		w.want("1 ends, 2<subscriptions/listen")
	})
}

func TestACallCancelledWhileItWaitsNeverRuns(t *testing.T) {
	play(t, reconnect.Options{RetryFor: time.Hour}, func(w *world) {
		w.set(&w.down, true)
		w.send("1", "work", "")
		w.supervisor.Send(rpc.NewCancel("1", ""))
		w.forgetEvents()
		w.set(&w.down, false)
		time.Sleep(time.Minute)
		w.want("")
	})
}

func TestAnAnswerNeverReachesALaterServer(t *testing.T) {
	play(t, reconnect.Options{}, func(w *world) {
		w.send("7", "ask", "")
		w.servers[0].Close(errors.New("crashed"))
		w.send("8", "ask", "")
		w.want(`1<ask, >1question, 1 ends, >notifications/cancelled, >7crashed, 2<ask, >"instance-2-1"question`)
		w.supervisor.Send(rpc.NewRequest("1", "question", "").Reply(`"stale"`))
		w.supervisor.Send(rpc.NewRequest(`"instance-2-1"`, "question", "").Reply(`"fresh"`))
		w.want(`2<"fresh"`)
	})
}

func TestACutListenIsRestoredWhateverEndsMeanwhile(t *testing.T) {
	play(t, reconnect.Options{Idle: time.Hour}, func(w *world) {
		w.send("1", mcp.Listen, "{}")
		w.forgetEvents()
		w.servers[0].client.Send(rpc.NewRequest("1", mcp.Listen, "").Fail(errors.New("cut")))
		w.send("2", "work", "")
		time.Sleep(time.Second)
		w.want("1<work, >2, 1<subscriptions/listen")
	})
}

func TestNoServerIsStartedForAListenThatHasEnded(t *testing.T) {
	play(t, reconnect.Options{}, func(w *world) {
		w.send("1", mcp.Listen, "{}")
		w.forgetEvents()
		w.servers[0].Close(nil)
		w.supervisor.Send(rpc.NewCancel("1", ""))
		time.Sleep(time.Minute)
		w.want("1 ends")
	})
}

func TestACancellationNeverOvertakesItsCall(t *testing.T) {
	play(t, reconnect.Options{}, func(w *world) {
		w.send("1", "slow to take", "")
		w.supervisor.Send(rpc.NewCancel("1", ""))
		time.Sleep(time.Minute)
		w.want("1<slow to take, 1<notifications/cancelled")
	})
}

func TestAnIdleServerIsClosed(t *testing.T) {
	play(t, reconnect.Options{Idle: time.Minute}, func(w *world) {
		w.greet()
		w.send("1", "hold", "")
		time.Sleep(time.Hour)
		w.supervisor.Send(rpc.NewCancel("1", ""))
		time.Sleep(59 * time.Second)
		w.want("1<hold, 1<notifications/cancelled")
		time.Sleep(2 * time.Second)
		w.want("1 ends")
	})
}
