package mux_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/mux"
)

// A party records what the stage sends to a client or to the server.
type party struct {
	t      *testing.T
	stage  rpc.Conn
	got    []*rpc.Message
	closed int
}

func (p *party) Send(m *rpc.Message) { p.got = append(p.got, m) }
func (p *party) Close(error)         { p.closed++ }

func (p *party) say(id rpc.ID, method, params string) {
	p.stage.Send(rpc.NewRequest(id, method, params))
}

// next returns the next message, which must contain want.
func (p *party) next(want string) *rpc.Message {
	p.t.Helper()
	if len(p.got) == 0 {
		p.t.Fatalf("got nothing, want %s", want)
	}
	m := p.got[0]
	p.got = p.got[1:]
	if !strings.Contains(m.Text, want) {
		p.t.Fatalf("got %s, want %s", m.Text, want)
	}
	return m
}

func (p *party) none() {
	p.t.Helper()
	if len(p.got) > 0 {
		p.t.Fatalf("got %s, want nothing", p.got[0].Text)
	}
}

// twoSessions returns a server and two clients that have made their handshakes.
// Only the first can be sent an elicitation.
func twoSessions(t *testing.T) (server, a, b *party) {
	server, a, b = &party{t: t}, &party{t: t}, &party{t: t}
	end := mux.Share(func(client rpc.Conn) (rpc.Conn, error) {
		if server.stage != nil {
			t.Fatal("a second server was started")
		}
		server.stage = client
		return server, nil
	})
	a.stage, _ = end(a)
	b.stage, _ = end(b)
	b.say("0", mcp.Initialize, `{"protocolVersion":"2025-03-26","capabilities":{"roots":{},"sampling":{}}}`)
	a.say("0", mcp.Initialize, `{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{},"sampling":{}}}`)
	hello := server.next(`{"protocolVersion":"2025-11-25","capabilities":{"sampling":{},"elicitation":{}}}`)
	server.stage.Send(hello.Reply(`{"protocolVersion":"2025-06-18","capabilities":{}}`))
	server.next(mcp.Initialized)
	a.next("2025-06-18")
	b.next("2025-03-26")
	a.say("", mcp.Initialized, "")
	server.none()
	return server, a, b
}

func TestEqualIDsAndTokensStayApart(t *testing.T) {
	server, a, b := twoSessions(t)
	a.say("7", mcp.CallTool, `{"name":"a","_meta":{"progressToken":"p"}}`)
	b.say("7", mcp.CallTool, `{"name":"b","_meta":{"progressToken":"p"}}`)
	first, second := server.next(`"a"`), server.next(`"b"`)
	server.say("", mcp.Progress, raw.Object("progressToken", string(second.ProgressToken())))
	b.next(`"progressToken":"p"`)
	a.stage.Send(rpc.NewCancel("7", "no"))
	server.next(`"requestId":` + string(first.ID))
	server.stage.Send(first.Reply(`"late"`))
	server.stage.Send(second.Reply(`"b"`))
	b.next(`"id":7,"result":"b"`)
	a.none()
}

func TestServerRequestReachesOnlyItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, a, b := twoSessions(t)
		server.say("1", mcp.Sample, "{}")
		server.next("does not say which client")

		b.say("1", mcp.CallTool, "{}")
		server.next(mcp.CallTool)
		server.say("2", mcp.Elicit, "{}")
		server.next("cannot be sent")
		server.say("3", mcp.Sample, "{}")
		request := b.next(mcp.Sample)
		a.stage.Send(request.Reply(`"from a"`))
		b.stage.Send(request.Reply(`"from b"`))
		server.next("from b")

		a.say("1", mcp.CallTool, "{}")
		server.next(mcp.CallTool)
		server.say("4", mcp.Sample, "{}")
		server.next("does not say which client")
		b.stage.Send(rpc.NewCancel("1", "no"))
		server.next(rpc.MethodCancelled)
		server.say("5", mcp.Sample, "{}")
		server.next("does not say which client")
		a.none()

		time.Sleep(2 * time.Minute)
		server.say("6", mcp.Elicit, "{}")
		a.next(mcp.Elicit)
		a.stage.Close(nil)
		server.next(rpc.MethodCancelled)
		server.next(`"id":6,"error"`)
		b.none()
	})
}

func TestSubscriptionsAndLogLevels(t *testing.T) {
	server, a, b := twoSessions(t)
	for _, c := range []*party{a, b} {
		c.say("1", mcp.Subscribe, `{"uri":"x:/1"}`)
		server.stage.Send(server.next(mcp.Subscribe).Reply("{}"))
		c.next("result")
	}
	a.say("2", mcp.Unsubscribe, `{"uri":"x:/1"}`)
	a.next("result")
	server.none()
	server.say("", mcp.ResourceUpdated, `{"uri":"x:/1"}`)
	server.say("", mcp.ToolsChanged, "")
	b.next(mcp.ResourceUpdated)
	b.next(mcp.ToolsChanged)
	a.next(mcp.ToolsChanged)

	b.say("3", mcp.SetLevel, `{"level":"info"}`)
	server.stage.Send(server.next("info").Reply("{}"))
	a.say("3", mcp.SetLevel, `{"level":"error"}`)
	server.next("info")
	server.say("", mcp.Log, `{"level":"info"}`)
	server.say("", mcp.Log, `{"level":"alert"}`)
	a.next("alert")

	b.stage.Close(nil)
	server.next(mcp.Unsubscribe)
}

func TestServerEndsWithLastClient(t *testing.T) {
	server, a, b := twoSessions(t)
	a.stage.Close(nil)
	a.stage.Close(nil)
	b.stage.Close(nil)
	if a.closed != 1 || b.closed != 0 || server.closed != 1 {
		t.Fatalf("closed: a %d, b %d, server %d", a.closed, b.closed, server.closed)
	}
	server.stage.Close(errors.New("gone"))
	if a.closed != 1 || b.closed != 1 {
		t.Fatalf("closed: a %d, b %d", a.closed, b.closed)
	}
}
