package era_test

import (
	"errors"
	"strings"
	"sync/atomic"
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
	elicits        = `{"elicitation":{}}`
	capabilities   = `{"tools":{"listChanged":true},"resources":{"subscribe":true},"logging":{}}`
	oldInitParams  = `{"protocolVersion":"2025-11-25","capabilities":` + elicits + `}`
	oldInitResult  = `{"protocolVersion":"2025-11-25","capabilities":` + capabilities + `}`
	discoverResult = `{"supportedVersions":["2026-07-28"],"capabilities":` + capabilities + `}`
)

// A side is the client or the server, played by the test in fake time.
type side struct {
	t      *testing.T
	other  rpc.Conn
	inbox  chan *rpc.Message
	closed atomic.Bool
}

func (s *side) Send(m *rpc.Message) { s.inbox <- m }
func (s *side) Close(cause error) {
	if s.closed.CompareAndSwap(false, true) {
		s.other.Close(cause)
	}
}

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

// play runs script on the era stage, with reconnect behind it.
func play(t *testing.T, script func(client, server *side)) {
	synctest.Test(t, func(t *testing.T) {
		client, server := &side{t: t, inbox: make(chan *rpc.Message, 100)}, &side{t: t, inbox: make(chan *rpc.Message, 100)}
		client.other, _ = era.Stage(reconnect.New(reconnect.Options{}).To(func(conn rpc.Conn) (rpc.Conn, error) {
			server.other = conn
			server.closed.Store(false)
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
		server.say(server.gets(mcp.Initialize).Reply(oldInitResult))
		server.gets(mcp.Initialized)
		server.say(server.gets(mcp.CallTool).Reply("{}"))
		client.gets("complete")
		script(client, server)
	})
}

// upgraded plays an old client and a new server, up to the listen that the server gets.
func upgraded(t *testing.T, script func(client, server *side, listen *rpc.Message)) {
	play(t, func(client, server *side) {
		client.say(rpc.NewRequest("0", mcp.Initialize, oldInitParams))
		server.say(server.gets(mcp.Initialize).Fail(mcp.UnsupportedVersion("")))
		server.say(server.gets(mcp.Discover).Reply(discoverResult))
		client.gets("protocolVersion")
		client.say(rpc.NewNotification(mcp.Initialized, ""))
		script(client, server, server.gets(mcp.Listen))
	})
}

// suspend has a call wait for the client, and returns the params of its retry.
func suspend(client, server *side) (call *rpc.Message, retry string) {
	client.say(newCall("1", ""))
	call = server.gets(mcp.CallTool)
	server.say(rpc.NewRequest("7", mcp.Elicit, "{}"))
	return call, raw.Object("requestState", raw.Get(client.gets("input_required").Result, "requestState"), "inputResponses", `{"q7":{}}`)
}

func TestASuspendedCallExpires(t *testing.T) {
	downgraded(t, func(client, server *side) {
		call, retry := suspend(client, server)
		time.Sleep(10*time.Minute - time.Second)
		server.getsNothing()
		time.Sleep(time.Second)
		server.gets(`"id":7`, "no answer in time")
		time.Sleep(time.Second)
		server.gets(rpc.MethodCancelled, string(call.ID))
		client.say(newCall("3", retry))
		client.gets("expired")
	})
}

// displace has a second call take the turn from a suspended one.
func displace(client, server *side) (suspended, second *rpc.Message, retry string) {
	suspended, retry = suspend(client, server)
	client.say(newCall("2", `{"name":"second"}`))
	time.Sleep(time.Second)
	server.getsNothing()
	time.Sleep(time.Second)
	return suspended, server.gets("second"), retry
}

func TestASuspendedCallMakesWayAndGoesOnLater(t *testing.T) {
	downgraded(t, func(client, server *side) {
		suspended, second, retry := displace(client, server)
		client.say(newCall("3", `{"name":"third"}`))
		client.say(newCall("4", retry))
		server.getsNothing()
		server.say(second.Reply("{}"))
		client.gets(`"id":2`, "complete")
		server.gets(`"id":7`, "result")
		server.getsNothing()
		server.say(suspended.Reply("{}"))
		client.gets(`"id":4`, "complete")
		server.gets("third")
	})
}

func TestAServerThatDoesOneCallAtATimeGetsItsAnswer(t *testing.T) {
	downgraded(t, func(client, server *side) {
		suspended, _, retry := displace(client, server)
		client.say(newCall("3", retry))
		time.Sleep(5 * time.Second)
		server.gets(`"id":7`, "result")
		server.say(rpc.NewRequest("8", mcp.Elicit, "{}"))
		time.Sleep(5 * time.Second)
		server.gets(`"id":8`, "whose it is")
		server.say(suspended.Reply("{}"))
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
		time.Sleep(5 * time.Second)
		server.gets(`"id":8`, "whose it is")
		client.getsNothing()
	})
}

// start makes a call of a tool, which must reach the server at once.
func start(client, server *side, id rpc.ID, tool string) *rpc.Message {
	client.say(newCall(id, raw.Object("name", raw.Quote(tool))))
	return server.gets(mcp.CallTool, tool)
}

// tried has a tool run once without asking.
func tried(client, server *side, tool string) {
	server.say(start(client, server, "0", tool).Reply("{}"))
	client.gets("complete")
}

func TestCallsRunTogetherUntilTheServerAsks(t *testing.T) {
	downgraded(t, func(client, server *side) {
		tried(client, server, "work")
		asking, other := start(client, server, "1", "work"), start(client, server, "2", "work")
		server.say(rpc.NewRequest("7", mcp.Elicit, "{}"))
		client.getsNothing()
		client.say(newCall("3", `{"name":"work"}`))
		server.getsNothing()

		server.say(other.Reply("{}"))
		client.gets(`"id":2`, "complete")
		client.gets(`"id":1`, "q7")
		server.getsNothing()
		server.say(asking.Reply("{}"))
		server.gets(`"id":7`)
		server.gets(mcp.CallTool)
	})
}

func TestTheFirstCallOfAToolHasAHeadStart(t *testing.T) {
	downgraded(t, func(client, server *side) {
		start(client, server, "1", "slow")
		client.say(newCall("2", `{"name":"slow"}`))
		server.getsNothing()
		time.Sleep(250 * time.Millisecond)
		server.gets("slow")
		start(client, server, "3", "slow")
	})
}

func TestTheRootsRequestAfterAHandshakeMakesNoCallWait(t *testing.T) {
	play(t, func(client, server *side) {
		call := func(id rpc.ID) { client.say(rpc.NewRequest(id, mcp.CallTool, mcp.Stamp("", `{"roots":{}}`, ""))) }
		call("1")
		server.say(server.gets(mcp.Discover).Fail(unknown))
		server.say(server.gets(mcp.Initialize).Reply(oldInitResult))
		server.gets(mcp.Initialized)
		server.gets(mcp.CallTool)
		server.say(rpc.NewRequest("7", mcp.ListRoots, ""))
		client.gets("q7")
		time.Sleep(time.Second)
		for _, id := range []rpc.ID{"2", "3"} {
			call(id)
			server.gets(mcp.CallTool)
		}
	})
}

func TestAHeldRequestIsRefusedIfItsCallMayHaveEnded(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		downgraded(t, func(client, server *side) {
			tried(client, server, "work")
			first := start(client, server, "1", "work")
			start(client, server, "2", "work")
			server.say(rpc.NewRequest("7", mcp.Elicit, "{}"))
			if cancelled {
				client.say(rpc.NewCancel("1", ""))
			} else {
				server.say(first.Fail(errors.New("it broke")))
				client.gets("it broke")
			}
			server.gets(`"id":7`, "whose it is")
			client.getsNothing()
		})
	}
}

// cancelUnanswered cancels a new call, which the server then never answers.
func cancelUnanswered(client, server *side) {
	call := start(client, server, "1", "wipe")
	client.say(rpc.NewCancel("1", ""))
	server.gets(rpc.MethodCancelled, string(call.ID))
	server.say(server.gets(mcp.Ping).Reply("{}"))
}

func TestACancelledCallsRequestReachesNoOtherCall(t *testing.T) {
	downgraded(t, func(client, server *side) {
		client.say(rpc.NewRequest("9", mcp.Listen,
			mcp.Stamp(`{"notifications":{"resourceSubscriptions":["a:b"]}}`, elicits, "")))
		server.say(server.gets(mcp.Subscribe).Reply("{}"))
		client.gets(mcp.Acknowledged)
		cancelUnanswered(client, server)

		next := start(client, server, "2", "status")
		time.Sleep(time.Hour)
		server.say(rpc.NewRequest("7", mcp.Elicit, "{}"))
		server.gets(`"id":7`, "cancelled call")
		server.say(next.Reply("{}"))
		client.gets(`"id":2`, "complete")

		// The next call gets a new server, which can ask again.
		client.say(newCall("3", ""))
		server.say(server.gets(mcp.Initialize, elicits).Reply(oldInitResult))
		server.gets(mcp.Initialized)
		server.gets(mcp.Subscribe, "a:b")
		server.gets(mcp.CallTool)
		server.say(rpc.NewRequest("7", mcp.Elicit, "{}"))
		client.gets(`"id":3`, "q7")
	})
}

func TestAServerIsKeptIfItsCancelledCallEndsOrItNeverAsks(t *testing.T) {
	downgraded(t, func(client, server *side) {
		call, _ := suspend(client, server)
		time.Sleep(10 * time.Minute)
		server.gets(`"id":7`, "no answer in time")
		server.say(call.Fail(errors.New("no answer")))
		time.Sleep(time.Minute)
		suspend(client, server)
	})
	downgraded(t, func(client, server *side) {
		cancelUnanswered(client, server)
		tried(client, server, "status")
	})
}

func TestACancelledCallMakesWayEvenIfPingIsIgnored(t *testing.T) {
	downgraded(t, func(client, server *side) {
		call, _ := suspend(client, server)
		server.say(call.Reply("{}"))
		server.gets(`"id":7`)
		start(client, server, "1", "first")
		client.say(newCall("2", `{"name":"next"}`))
		client.say(rpc.NewCancel("1", ""))
		server.gets(rpc.MethodCancelled)
		server.gets(mcp.Ping)
		server.say(rpc.NewRequest("8", mcp.Elicit, "{}"))
		server.gets(`"id":8`, "error")
		time.Sleep(time.Minute)
		server.gets(rpc.MethodCancelled)
		server.gets(mcp.Initialize)
	})
}

func TestOnlySoManyCallsAreSuspended(t *testing.T) {
	downgraded(t, func(client, server *side) {
		var retries []string
		for range 1001 {
			call, retry := suspend(client, server)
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
		call, retry := suspend(client, server)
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
			client.say(rpc.NewRequest("0", mcp.Initialize, oldInitParams))
			server.gets(rpc.MethodCancelled)
			server.say(server.gets(mcp.Initialize).Reply(oldInitResult))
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
		server.gets(rpc.MethodCancelled) // or reconnect would restore it for ever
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
