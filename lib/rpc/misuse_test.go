package rpc_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mcpipe/lib/rpc"
)

// A stageOf is a Handler made of two functions. One that is nil passes messages on.
type stageOf struct {
	link                   *rpc.Link
	fromClient, fromServer func(*rpc.Link, *rpc.Message)
}

func (s stageOf) FromClient(m *rpc.Message) {
	if s.fromClient == nil {
		s.link.Server.Send(m)
		return
	}
	s.fromClient(s.link, m)
}

func (s stageOf) FromServer(m *rpc.Message) {
	if s.fromServer == nil {
		s.link.Client.Send(m)
		return
	}
	s.fromServer(s.link, m)
}

// A wire has a client and a server on either side of a stage, and keeps what each gets.
type wire struct {
	asClient, asServer rpc.Conn
	toClient, toServer []string
}

func connect(t *testing.T, s stageOf) *wire {
	t.Helper()
	w := new(wire)
	keep := func(texts *[]string) rpc.Conn {
		return rpc.Funcs{OnSend: func(m *rpc.Message) { *texts = append(*texts, m.Text) }, OnClose: func(error) {}}
	}
	server := func(client rpc.Conn) (rpc.Conn, error) {
		w.asServer = client
		return keep(&w.toServer), nil
	}
	var err error
	w.asClient, err = rpc.Intercept(server, func(link *rpc.Link) rpc.Handler {
		s.link = link
		return s
	})(keep(&w.toClient))
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func oneError(t *testing.T, texts []string, want string) {
	t.Helper()
	if len(texts) != 1 {
		t.Fatalf("got %q, want one message", texts)
	}
	if m := rpc.Parse(texts[0]); m.ID != "1" || m.Result != "" || !strings.Contains(m.Error, want) {
		t.Errorf("got %s, want an error for request 1 that says %q", texts[0], want)
	}
}

func TestAResultReplacesAnError(t *testing.T) {
	got := rpc.NewRequest("1", "m", "").Fail(errors.New("no")).WithResult("{}").Text
	if want := `{"jsonrpc":"2.0","id":1,"result":{}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABrokenRequestIsAnsweredAndNotSent(t *testing.T) {
	for want, edit := range map[string]func(*rpc.Message) *rpc.Message{
		"raw.Quote":     func(m *rpc.Message) *rpc.Message { return m.WithParams(`{"name":two words}`) },
		"Reply answers": func(m *rpc.Message) *rpc.Message { return m.WithResult(`{}`) },
	} {
		w := connect(t, stageOf{fromClient: func(l *rpc.Link, m *rpc.Message) { l.Server.Send(edit(m)) }})
		w.asClient.Send(rpc.Parse(`{"params":{},"method":"m","jsonrpc":"2.0","id":1}`))
		oneError(t, w.toClient, want)
		if w.toServer != nil {
			t.Errorf("the server got %q", w.toServer)
		}
	}
}

func TestABrokenResultBecomesAnError(t *testing.T) {
	w := connect(t, stageOf{fromServer: func(l *rpc.Link, m *rpc.Message) { l.Client.Send(m.WithResult("two words")) }})
	w.asServer.Send(rpc.NewRequest("1", "m", "").Reply("{}"))
	oneError(t, w.toClient, "raw.Quote")
}

func TestAssigningAFieldPanics(t *testing.T) {
	for name, assign := range map[string]func(*rpc.Message){
		"other params":   func(m *rpc.Message) { m.Params = `{"a":{"b":2}}` },
		"part of params": func(m *rpc.Message) { m.Params = m.Member("a") },
		"no params":      func(m *rpc.Message) { m.Params = "" },
		"method":         func(m *rpc.Message) { m.Method = "n" },
		"id":             func(m *rpc.Message) { m.ID = "2" },
	} {
		t.Run(name, func(t *testing.T) {
			w := connect(t, stageOf{fromClient: func(l *rpc.Link, m *rpc.Message) {
				assign(m)
				l.Server.Send(m)
			}})
			defer func() {
				if text, _ := recover().(string); !strings.Contains(text, "WithParams") {
					t.Errorf("got the panic %q, and the server got %q", text, w.toServer)
				}
			}()
			w.asClient.Send(rpc.NewRequest("1", "m", `{"a":{"b":1}}`))
		})
	}
}

func TestACallThatWouldDeadlockFails(t *testing.T) {
	var errs []error
	call := func(l *rpc.Link, p *rpc.Peer) {
		_, err := p.Call(l.Ctx, "ping", "")
		errs = append(errs, err)
	}
	w := connect(t, stageOf{
		fromClient: func(l *rpc.Link, _ *rpc.Message) { call(l, l.Client) },
		fromServer: func(l *rpc.Link, _ *rpc.Message) { call(l, l.Server) },
	})
	w.asClient.Send(rpc.NewNotification("n", ""))
	w.asServer.Send(rpc.NewNotification("n", ""))
	if len(errs) != 2 || !errors.Is(errs[0], rpc.ErrWouldDeadlock) || !errors.Is(errs[1], rpc.ErrWouldDeadlock) {
		t.Errorf("got %v", errs)
	}
}

func TestForwardTakesAReplyUnlessTheRequestIsCancelled(t *testing.T) {
	w := connect(t, stageOf{fromClient: func(l *rpc.Link, m *rpc.Message) {
		if m.Method != "taken" {
			l.Server.Send(m)
			return
		}
		l.Server.Forward(m, func(reply *rpc.Message) { l.Client.Send(reply.WithResult(`"edited"`)) })
	}})
	first, second, reused := rpc.NewRequest("1", "taken", ""), rpc.NewRequest("2", "taken", ""), rpc.NewRequest("2", "other", "")
	for _, m := range []*rpc.Message{first, second, rpc.NewCancel("2", ""), reused} {
		w.asClient.Send(m)
	}
	w.asServer.Send(first.Reply("1"))
	w.asServer.Send(reused.Reply("2"))
	if diff := cmp.Diff([]string{first.Reply(`"edited"`).Text, reused.Reply("2").Text}, w.toClient); diff != "" {
		t.Error(diff)
	}
}
