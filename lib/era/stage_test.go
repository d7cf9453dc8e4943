package era_test

import (
	"errors"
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

const (
	elicits      = `{"elicitation":{}}`
	capabilities = `{"tools":{"listChanged":true},"resources":{"subscribe":true},"logging":{}}`
	oldHello     = `{"protocolVersion":"2025-11-25","capabilities":` + elicits + `}`
	oldGreeting  = `{"protocolVersion":"2025-11-25","capabilities":` + capabilities + `}`
	newGreeting  = `{"supportedVersions":["2026-07-28"],"capabilities":` + capabilities + `}`
)

// A side is the client or the server, played by the test in fake time.
type side struct {
	t     *testing.T
	other rpc.Conn
	inbox chan *rpc.Message
	once  sync.Once
}

func (s *side) Send(m *rpc.Message) { s.inbox <- m }
func (s *side) Close(cause error)   { s.once.Do(func() { s.other.Close(cause) }) }

func (s *side) say(m *rpc.Message) {
	s.other.Send(m)
	synctest.Wait()
}

// gets returns the next message, which must have come by now and hold each part.
func (s *side) gets(parts ...string) *rpc.Message {
	s.t.Helper()
	if synctest.Wait(); len(s.inbox) == 0 {
		s.t.Fatalf("want %q, and nothing came", parts)
	}
	m := <-s.inbox
	for _, part := range parts {
		if !strings.Contains(m.Text, part) {
			s.t.Fatalf("want %q in %s", part, m.Text)
		}
	}
	return m
}

func (s *side) getsNothing() {
	s.t.Helper()
	if synctest.Wait(); len(s.inbox) > 0 {
		s.t.Fatal("unexpected:", (<-s.inbox).Text)
	}
}

// play runs script on era over keep.
func play(t *testing.T, script func(client, server *side)) {
	synctest.Test(t, func(t *testing.T) {
		client, server := &side{t: t, inbox: make(chan *rpc.Message, 100)}, &side{t: t, inbox: make(chan *rpc.Message, 100)}
		client.other, _ = era.Stage(reconnect.New(reconnect.Options{}).To(func(conn rpc.Conn) (rpc.Conn, error) {
			server.other = conn
			return server, nil
		}), era.Options{})(rpc.Funcs{OnSend: client.Send, OnClose: func(error) {}})
		defer time.Sleep(time.Hour)
		defer client.other.Close(errors.New("the test is over"))
		script(client, server)
	})
}

func newCall(id rpc.ID, params string) *rpc.Message {
	return rpc.NewRequest(id, mcp.CallTool, mcp.Stamp(params, elicits, ""))
}

var unknown = rpc.Errorf(rpc.CodeMethodNotFound, "unknown")

// downgraded plays a new client and an old server, past their opening.
func downgraded(t *testing.T, script func(client, server *side)) {
	play(t, func(client, server *side) {
		client.say(newCall("0", ""))
		server.say(server.gets(mcp.Discover).Fail(unknown))
		server.say(server.gets(mcp.Initialize).Reply(oldGreeting))
		server.gets(mcp.Initialized)
		server.say(server.gets(mcp.CallTool).Reply("{}"))
		client.gets("complete")
		script(client, server)
	})
}

// upgraded plays an old client and a new server, up to the listen that the server gets.
func upgraded(t *testing.T, script func(client, server *side, listen *rpc.Message)) {
	play(t, func(client, server *side) {
		client.say(rpc.NewRequest("0", mcp.Initialize, oldHello))
		server.say(server.gets(mcp.Initialize).Fail(mcp.UnsupportedVersion("")))
		server.say(server.gets(mcp.Discover).Reply(newGreeting))
		client.gets("protocolVersion")
		client.say(rpc.NewNotification(mcp.Initialized, ""))
		script(client, server, server.gets(mcp.Listen))
	})
}

// park has a call wait for the client, and returns the params of its retry.
func park(client, server *side) (call *rpc.Message, retry string) {
	client.say(newCall("1", ""))
	call = server.gets(mcp.CallTool)
	server.say(rpc.NewRequest("7", mcp.Elicit, "{}"))
	return call, raw.Object("requestState", raw.Get(client.gets("input_required").Result, "requestState"), "inputResponses", `{"q7":{}}`)
}

func TestAParkedCallExpires(t *testing.T) {
	downgraded(t, func(client, server *side) {
		call, retry := park(client, server)
		time.Sleep(10*time.Minute - time.Second)
		server.getsNothing()
		time.Sleep(time.Second)
		server.gets(`"id":7`, "no answer in time")
		server.gets(rpc.MethodCancelled, string(call.ID))
		client.say(newCall("3", retry))
		client.gets("expired")
	})
}

// displace has a second call take the turn from a parked one.
func displace(client, server *side) (parked, second *rpc.Message, retry string) {
	parked, retry = park(client, server)
	client.say(newCall("2", `{"name":"second"}`))
	time.Sleep(time.Second)
	server.getsNothing()
	time.Sleep(time.Second)
	return parked, server.gets("second"), retry
}

func TestAParkedCallMakesWayAndGoesOnLater(t *testing.T) {
	downgraded(t, func(client, server *side) {
		parked, second, retry := displace(client, server)
		client.say(newCall("3", `{"name":"third"}`))
		client.say(newCall("4", retry))
		server.getsNothing()
		server.say(second.Reply("{}"))
		client.gets(`"id":2`, "complete")
		server.gets(`"id":7`, "result")
		server.getsNothing()
		server.say(parked.Reply("{}"))
		client.gets(`"id":4`, "complete")
		server.gets("third")
	})
}

func TestAServerThatDoesOneCallAtATimeGetsItsAnswer(t *testing.T) {
	downgraded(t, func(client, server *side) {
		parked, _, retry := displace(client, server)
		client.say(newCall("3", retry))
		time.Sleep(5 * time.Second)
		server.gets(`"id":7`, "result")
		server.say(rpc.NewRequest("8", mcp.Elicit, "{}"))
		server.gets(`"id":8`, "whose it is")
		server.say(parked.Reply("{}"))
		client.gets(`"id":3`, "complete")
		server.say(rpc.NewRequest("9", mcp.Elicit, "{}"))
		client.gets(`"id":2`, "q9")
	})
}

func TestACallWhoseQuestionIsWithdrawnMayAskAgain(t *testing.T) {
	downgraded(t, func(client, server *side) {
		displace(client, server)
		server.say(rpc.NewCancel("7", ""))
		server.say(rpc.NewRequest("8", mcp.Elicit, "{}"))
		server.gets(`"id":8`, "whose it is")
		client.getsNothing()
	})
}

func TestACancelledCallMakesWayEvenIfPingIsIgnored(t *testing.T) {
	downgraded(t, func(client, server *side) {
		client.say(newCall("1", ""))
		client.say(newCall("2", `{"name":"next"}`))
		client.say(rpc.NewCancel("1", ""))
		server.gets(mcp.CallTool)
		server.gets(rpc.MethodCancelled)
		server.gets(mcp.Ping)
		server.say(rpc.NewRequest("8", mcp.Elicit, "{}"))
		server.gets(`"id":8`, "error")
		time.Sleep(time.Minute)
		server.gets(rpc.MethodCancelled)
		server.gets(`"next"`)
	})
}

func TestOnlySoManyCallsAreParked(t *testing.T) {
	downgraded(t, func(client, server *side) {
		var retries []string
		for range 1001 {
			call, retry := park(client, server)
			server.say(call.Reply("{}"))
			server.gets(`"id":7`)
			retries = append(retries, retry)
			time.Sleep(time.Millisecond)
		}
		client.say(newCall("1", retries[0]))
		client.gets("expired")
		client.say(newCall("1", retries[1]))
		client.gets("complete")
	})
}

func TestAQuestionThatOutlivesItsCallIsAnswered(t *testing.T) {
	downgraded(t, func(client, server *side) {
		call, retry := park(client, server)
		server.say(call.Reply(`{"early":1}`))
		server.gets(`"id":7`, "error")
		client.say(newCall("2", retry))
		client.gets("early")
	})
}

func TestTheLowestLogLevelStays(t *testing.T) {
	downgraded(t, func(client, server *side) {
		client.say(newCall("1", `{"_meta":{"`+mcp.KeyLogLevel+`":"debug"}}`))
		client.say(newCall("2", `{"_meta":{"`+mcp.KeyLogLevel+`":"error"}}`))
		server.gets(mcp.SetLevel, "debug")
		server.gets(mcp.SetLevel, "debug")
	})
}

func TestAVisitIsAskedOnlyOfAClientThatCanMakeIt(t *testing.T) {
	downgraded(t, func(client, server *side) {
		client.say(newCall("1", ""))
		call := server.gets(mcp.CallTool)
		server.say(rpc.NewRequest("7", mcp.Elicit, `{"mode":"url"}`))
		server.gets(`"id":7`, "by URL")
		server.say(call.Fail(&rpc.Error{Code: mcp.CodeURLElicitation, Data: `{"elicitations":[{"mode":"url","url":"https://example.com/go"}]}`}))
		client.gets(`-32021`, "https://example.com/go", `"requiredCapabilities":{"elicitation":{"url":{}}}`)
	})
}

func TestTheIDOfAnUnansweredProbeIsFreeAgain(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		play(t, func(client, server *side) {
			client.say(rpc.NewRequest("0", mcp.Discover, mcp.Stamp("", "{}", "")))
			server.gets(mcp.Discover)
			if cancelled {
				client.say(rpc.NewCancel("0", ""))
			} else {
				time.Sleep(time.Second)
				server.say(server.gets(mcp.Ping).Reply("{}"))
				time.Sleep(time.Second)
				client.gets("-32601")
			}
			client.say(rpc.NewRequest("0", mcp.Initialize, oldHello))
			server.gets(rpc.MethodCancelled)
			server.say(server.gets(mcp.Initialize).Reply(oldGreeting))
			client.gets("protocolVersion")
		})
	}
}

func TestALostListenIsOpenedAgain(t *testing.T) {
	upgraded(t, func(client, server *side, listen *rpc.Message) {
		server.say(listen.Fail(errors.New("not now")))
		time.Sleep(time.Minute)
		listen = server.gets(mcp.Listen, "toolsListChanged")
		server.say(mcp.Grant(listen, capabilities).Acknowledge())
		server.say(mcp.EndListen(listen))
		time.Sleep(time.Minute)
		listen = server.gets(mcp.Listen)
		server.say(mcp.Grant(listen, capabilities).Acknowledge())
		server.say(rpc.NewCancel(listen.ID, ""))
		server.gets(rpc.MethodCancelled) // or keep would restore it for ever
		time.Sleep(time.Minute)
		listen = server.gets(mcp.Listen)
		granted := mcp.Grant(listen, capabilities)
		server.say(granted.Acknowledge())
		server.say(granted.Tag(rpc.NewNotification(mcp.ToolsChanged, "")))
		client.gets(mcp.ToolsChanged)

		server.say(listen.Fail(unknown))
		time.Sleep(time.Hour)
		server.getsNothing()
	})
}

func TestEachRequestForARefusedResourceFails(t *testing.T) {
	upgraded(t, func(client, server *side, _ *rpc.Message) {
		var listen *rpc.Message
		for _, id := range []rpc.ID{"1", "2"} {
			client.say(rpc.NewRequest(id, mcp.Subscribe, `{"uri":"a:b"}`))
			server.gets(rpc.MethodCancelled)
			listen = server.gets(mcp.Listen)
		}
		server.say(mcp.Grant(listen, "{}").Acknowledge())
		client.gets("no updates")
		client.gets("no updates")
	})
}

func TestACallIsSentAgainOnlyWithSomethingNew(t *testing.T) {
	upgraded(t, func(client, server *side, _ *rpc.Message) {
		client.say(rpc.NewRequest("1", mcp.CallTool, "{}"))
		server.say(server.gets(mcp.CallTool).Reply(`{"resultType":"input_required"}`))
		client.gets(`"id":1`, "error")

		start := time.Now()
		client.say(rpc.NewRequest("2", mcp.CallTool, "{}"))
		for range 65 {
			server.say((<-server.inbox).Reply(`{"resultType":"input_required","requestState":"busy"}`))
		}
		if client.gets("64 rounds"); time.Since(start) < time.Minute {
			t.Fatal("a server that is busy was given only", time.Since(start))
		}
	})
}
