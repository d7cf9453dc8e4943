package era_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/era"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/reconnect"
)

// TestRandomConversations has callers share the era and reconnect stages, with servers that
// ask, pause and crash. Every joint delays each message by its own time, so
// whatever two goroutines can send in the wrong order, they do.
func TestRandomConversations(t *testing.T) {
	for _, eras := range [][2]bool{{true, false}, {false, true}, {false, false}, {true, true}} {
		t.Run(fmt.Sprintf("new client %t, new server %t", eras[0], eras[1]), func(t *testing.T) {
			for seed := uint64(0); seed < 150 && !t.Failed(); seed++ {
				synctest.Test(t, func(t *testing.T) {
					w := &world{t: t, seed: seed, newClient: eras[0], newServer: eras[1], random: rand.New(rand.NewPCG(seed, 0))}
					w.play()
				})
			}
		})
	}
}

// A world is one run. Each call has a name, which all its messages carry.
type world struct {
	t                    *testing.T
	seed                 uint64
	newClient, newServer bool
	chain                rpc.Conn

	mu        sync.Mutex
	random    *rand.Rand
	inboxes   map[rpc.ID]chan *rpc.Message // for the answers to the client's requests
	questions map[rpc.ID]bool              // that the client has open
	began     map[string]bool
	servers   []*randomServer
}

func (w *world) errorf(format string, args ...any) {
	w.t.Errorf("seed %d: %s", w.seed, fmt.Sprintf(format, args...))
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) below(limit int) (n int) {
	w.locked(func() { n = w.random.IntN(limit) })
	return n
}

func (w *world) pause(ms int) { time.Sleep(time.Duration(w.below(ms*1000)) * time.Microsecond) }

func (w *world) delayed(to rpc.Conn) rpc.Conn {
	return rpc.Funcs{OnClose: to.Close, OnSend: func(m *rpc.Message) {
		w.pause(1 << (w.seed % 5))
		to.Send(m)
	}}
}

func (w *world) joint(next rpc.End) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		server, err := next(w.delayed(client))
		return w.delayed(server), err
	}
}

func (w *world) play() {
	w.inboxes, w.questions, w.began = map[rpc.ID]chan *rpc.Message{}, map[rpc.ID]bool{}, map[string]bool{}
	hungUp := make(chan struct{})
	end := w.joint(era.Stage(w.joint(reconnect.New(reconnect.Options{}).To(w.joint(w.start))), era.Options{}))
	w.chain, _ = end(rpc.Funcs{OnSend: w.receive, OnClose: func(error) { close(hungUp) }})
	if !w.newClient {
		<-w.send(`"hello"`, mcp.Initialize, oldInitParams)
		w.chain.Send(rpc.NewNotification(mcp.Initialized, ""))
	}
	var callers sync.WaitGroup
	for n := range 12 {
		callers.Go(func() { w.call("call" + strconv.Itoa(n)) })
	}
	callers.Wait()
	time.Sleep(time.Hour)
	w.locked(func() {
		if len(w.questions) > 0 {
			w.errorf("the client is left with the questions %v", w.questions)
		}
		for _, s := range w.servers {
			if !s.dead && len(s.calls) > 0 {
				w.errorf("a server is left with the calls %v", s.calls)
			}
		}
	})
	w.chain.Close(nil)
	<-hungUp
	time.Sleep(time.Hour)
}

func (w *world) send(id rpc.ID, method, params string) chan *rpc.Message {
	inbox := make(chan *rpc.Message, 1)
	w.locked(func() { w.inboxes[id] = inbox })
	w.chain.Send(rpc.NewRequest(id, method, params))
	return inbox
}

// call makes one call through all its rounds, unless it gives up.
func (w *world) call(name string) {
	w.pause(60)
	first := raw.Object("name", raw.Quote(name))
	if w.newClient {
		first = mcp.Stamp(first, elicits, "")
	}
	timeout := 30 * time.Minute
	impatient := w.below(2) == 0
	if impatient {
		timeout = time.Duration(w.below(30<<(w.seed%5))) * time.Millisecond
	}
	for round, params := 0, first; ; round++ {
		id := rpc.ID(raw.Quote(name + "/" + strconv.Itoa(round)))
		var reply *rpc.Message
		select {
		case reply = <-w.send(id, mcp.CallTool, params):
		case <-time.After(timeout):
			if w.chain.Send(rpc.NewCancel(id, "")); !impatient {
				w.errorf("%s got no answer", id)
			}
			return
		}
		if raw.String(reply.Result, "resultType") != "input_required" {
			if raw.String(reply.Result, "for") != name && !strings.Contains(reply.Error, "crashed") {
				w.errorf("%s got %s", name, reply.Text)
			}
			return
		}
		if w.below(10) == 0 {
			return // a retry need never come
		}
		if w.below(3) == 0 {
			w.pause(8000) // so that it loses its turn
		}
		params = raw.Set(first, raw.Get(reply.Result, "requestState"), "requestState")
		for key, question := range raw.Members(raw.Get(reply.Result, "inputRequests")) {
			if raw.String(question, "params", "message") != name {
				w.errorf("%s was asked %s", name, question)
			}
			params = raw.Set(params, raw.Object("for", raw.Quote(name)), "inputResponses", key)
		}
	}
}

func (w *world) receive(m *rpc.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.questions, m.Cancels())
	switch name := raw.String(m.Params, "message"); m.Kind {
	case rpc.Response:
		if inbox := w.inboxes[m.ID]; inbox != nil {
			delete(w.inboxes, m.ID)
			inbox <- m
		} else {
			w.errorf("an answer too many: %s", m.Text)
		}
	case rpc.Request:
		if w.newClient || w.newServer && m.Related != rpc.ID(raw.Quote(name+"/0")) {
			w.errorf("the client was asked %s for %s", m.Text, m.Related)
		}
		w.questions[m.ID] = true
		time.AfterFunc(time.Duration(w.random.IntN(40))*time.Millisecond, func() {
			open := false
			w.locked(func() { open = w.questions[m.ID]; delete(w.questions, m.ID) })
			if open {
				w.chain.Send(m.Reply(raw.Object("for", raw.Quote(name))))
			}
		})
	}
}

// A randomServer server does one thing at a time, in the order in which they come.
type randomServer struct {
	*world
	client rpc.Conn
	work   chan func()
	dead   bool
	calls  map[rpc.ID]string // to their names
	asked  map[rpc.ID]func(answer *rpc.Message)
}

func (w *world) start(client rpc.Conn) (rpc.Conn, error) {
	s := &randomServer{world: w, client: client, work: make(chan func(), 1000), calls: map[rpc.ID]string{}, asked: map[rpc.ID]func(*rpc.Message){}}
	w.locked(func() { w.servers = append(w.servers, s) })
	go func() {
		for !s.dead {
			(<-s.work)()
			w.locked(func() {}) // which publishes what it did
		}
	}()
	return s, nil
}

func (s *randomServer) Send(m *rpc.Message) { s.work <- func() { s.handle(m) } }

func (s *randomServer) Close(cause error) {
	s.work <- func() {
		s.dead = true
		s.client.Close(cause)
	}
}

func (s *randomServer) handle(m *rpc.Message) {
	if s.below(2) == 0 { // many servers go on with a cancelled call
		delete(s.calls, m.Cancels())
	}
	switch name := raw.String(m.Params, "name"); {
	case m.Kind == rpc.Response:
		s.asked[m.ID](m)
	case m.Kind != rpc.Request:
	case s.newServer && mcp.CheckModern(m) != nil:
		s.client.Send(m.Fail(mcp.CheckModern(m)))
	case m.Method == mcp.Discover && s.newServer:
		s.client.Send(m.Reply(discoverResult))
	case m.Method == mcp.Listen:
		s.client.Send(mcp.Grant(m, capabilities).Acknowledge())
	case m.Method == mcp.Initialize, m.Method == mcp.Ping && !s.newServer:
		s.client.Send(m.Reply(oldInitResult))
	case m.Method != mcp.CallTool:
		s.client.Send(m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "unknown")))
	case raw.Get(m.Params, "requestState") != "":
		s.calls[m.ID] = name
		s.check(name, raw.Get(m.Params, "inputResponses", "q"))
		s.step(m, name)
	default:
		s.locked(func() {
			if s.began[name] {
				s.errorf("%s ran twice", name)
			}
			s.began[name] = true
		})
		s.calls[m.ID] = name
		s.step(m, name)
	}
}

func (s *randomServer) check(name, answer string) {
	if raw.String(answer, "for") != name {
		s.errorf("the question of %s got the answer %s", name, answer)
	}
}

// step has call do its next thing after a while, unless it is cancelled by then.
func (s *randomServer) step(call *rpc.Message, name string) {
	question := raw.Object("message", raw.Quote(name))
	act := func() {
		switch dice := s.below(20); {
		case s.calls[call.ID] == "":
		case dice == 0:
			s.Close(errors.New("crashed"))
		case dice > 10:
			delete(s.calls, call.ID)
			s.client.Send(mcp.Answer(call, raw.Object("for", raw.Quote(name))))
		case s.newServer:
			delete(s.calls, call.ID)
			s.client.Send(call.Reply(`{"resultType":"input_required","requestState":"s","inputRequests":{"q":{"method":"elicitation/create","params":` + question + `}}}`))
		default:
			id := rpc.ID(strconv.Itoa(len(s.asked)))
			s.asked[id] = func(answer *rpc.Message) {
				if answer.Error == "" {
					s.check(name, answer.Result)
				}
				s.step(call, name)
			}
			s.client.Send(rpc.NewRequest(id, mcp.Elicit, question))
		}
	}
	delay := time.Duration(s.below(20)) * time.Millisecond
	if s.below(10) == 0 {
		delay *= 500 // so that a call that comes back has to share the turn
	}
	time.AfterFunc(delay, func() { s.work <- act })
}
