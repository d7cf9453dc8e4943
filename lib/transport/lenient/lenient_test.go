package lenient

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A wire records what each side of the stage gets.
type wire struct {
	t                  *testing.T
	toServer, toClient chan *rpc.Message
	client, server     rpc.Conn // to send as that side
}

func run(t *testing.T, test func(*wire)) {
	synctest.Test(t, func(t *testing.T) {
		w := &wire{t: t, toServer: make(chan *rpc.Message, 4096), toClient: make(chan *rpc.Message, 4096)}
		w.client, _ = Wrap(func(client rpc.Conn) (rpc.Conn, error) {
			w.server = client
			return rpc.Funcs{OnSend: func(m *rpc.Message) { w.toServer <- m }}, nil
		})(rpc.Funcs{OnSend: func(m *rpc.Message) { w.toClient <- m }})
		test(w)
		time.Sleep(time.Hour)
		if len(w.toClient) > 0 {
			t.Errorf("the client also got %s", (<-w.toClient).Text)
		}
	})
}

// send sends a message of the client, and returns it as the server gets it.
func (w *wire) send(id rpc.ID, method, params string) *rpc.Message {
	w.client.Send(rpc.NewRequest(id, method, params))
	return <-w.toServer
}

func (w *wire) call(id rpc.ID) rpc.ID { return w.send(id, mcp.CallTool, "{}").ID }

func (w *wire) answer(id rpc.ID, members string) {
	w.server.Send(rpc.Parse(`{"jsonrpc":"2.0","id":` + string(id) + `,` + members + `}`))
}

// want waits for the client's next message, which must contain part and take this long.
func (w *wire) want(part string, after time.Duration) {
	w.t.Helper()
	start := time.Now()
	if m := <-w.toClient; !strings.Contains(m.Text, part) || time.Since(start) != after {
		w.t.Fatalf("got %s after %v, want %s after %v", m.Text, time.Since(start), part, after)
	}
}

const broke = `"error":{"code":-32603,"message":"it broke"}`

func TestCorrectMessagesAreNotTouched(t *testing.T) {
	run(t, func(w *wire) {
		for _, id := range []rpc.ID{"0", `"0"`, `"a"`, "9007199254740993", "1.0", "2147483647", `"\u0061"`} {
			request := rpc.NewRequest(id, mcp.ListTools, "")
			reply := request.Reply("{}")
			w.client.Send(request)
			w.server.Send(reply)
			if <-w.toServer != request || <-w.toClient != reply {
				t.Errorf("a message with the id %s was changed", id)
			}
		}
	})
}

func TestOwnRequestsHaveIntegerIDsAndParams(t *testing.T) {
	run(t, func(w *wire) {
		own := rpc.NewPeer(nil).NewID()
		sent := w.send(own, mcp.ListTools, "")
		if _, err := strconv.ParseInt(string(sent.ID), 10, 32); err != nil || sent.Params != "{}" {
			t.Fatal(sent.Text)
		}
		// A client that hits on the same number gets its own answer.
		other := w.call(sent.ID)
		w.answer(other, `"result":"theirs"`)
		w.want(`"id":`+string(sent.ID)+`,"result":"theirs"`, 0)
		if cancel := w.send("", rpc.MethodCancelled, raw.Object("requestId", string(own))); cancel.Cancels() != sent.ID {
			t.Fatal(cancel.Text)
		}
		w.answer(sent.ID, `"result":"late"`)
		w.want(`"id":`+string(own)+`,"result":"late"`, 0)
	})
}

func TestAListenKeepsItsID(t *testing.T) {
	run(t, func(w *wire) {
		own := rpc.NewPeer(nil).NewID()
		listen := w.send(own, mcp.Listen, "{}")
		w.server.Send(mcp.Subscription{ID: listen.ID}.Acknowledge())
		if m := <-w.toClient; mcp.SubscriptionOf(m) != own || m.Related != own {
			t.Fatal(m.Text, m.Related)
		}
		w.server.Send(mcp.EndListen(listen))
		w.want(mcp.EndListen(rpc.NewRequest(own, mcp.Listen, "")).Text, 0)
	})
}

func TestIDsOfAnotherType(t *testing.T) {
	run(t, func(w *wire) {
		for id, returned := range map[rpc.ID]rpc.ID{"7": `"7"`, `"8"`: "8", "9007199254740993": "9007199254740992"} {
			w.call(id)
			w.answer(returned, `"result":1`)
			w.want(`"id":`+string(id)+`,`, 0)
		}
		// This server makes a number of each id, so it must not get both 1 and "1".
		first, second := w.call("1"), w.call(`"1"`)
		w.answer(rpc.ID(strings.Trim(string(second), `"`)), `"result":"second"`)
		w.want(`"id":"1","result":"second"`, 0)
		w.answer(first, `"result":"first"`)
		w.want(`"id":1,"result":"first"`, 0)
	})
}

func TestALateAnswerDoesNotReachTheNextCallWithItsID(t *testing.T) {
	run(t, func(w *wire) {
		first := w.call("1")
		w.send("", rpc.MethodCancelled, `{"requestId":1}`)
		second := w.call("1")
		w.answer(first, `"result":"first"`)
		w.answer(second, `"result":"second"`)
		w.want(`"id":1,"result":"second"`, 0)
	})
}

func TestCancelledCallsAreForgotten(t *testing.T) {
	run(t, func(w *wire) {
		for range 2 * maxCancelled {
			w.call("1")
			w.send("", rpc.MethodCancelled, `{"requestId":1}`)
		}
		if c := w.client.(*conn); len(c.calls) > maxCancelled || len(c.aliases.byClient) > 0 {
			t.Errorf("%d calls and %d aliases are kept", len(c.calls), len(c.aliases.byClient))
		}
	})
}

func TestErrorsThatNameNoRequest(t *testing.T) {
	for name, test := range map[string]func(*wire){
		"one call": func(w *wire) {
			w.call("1")
			w.answer("null", broke)
			w.want(`"id":1,`+broke, certainWait)
		},
		"the other call is answered": func(w *wire) {
			w.call("1")
			w.call("2")
			w.answer("null", broke)
			w.call("3")
			w.answer("1", `"result":1`)
			w.want(`"id":1,"result"`, 0)
			w.want(`"id":2,`+broke, certainWait)
		},
		"either call": func(w *wire) {
			w.call("1")
			w.call("2")
			w.answer("null", broke)
			w.want("may be another call's", doubtfulWait)
			w.want("may be another call's", 0)
		},
		"perhaps a cancelled call": func(w *wire) {
			w.call("1")
			w.send("", rpc.MethodCancelled, `{"requestId":1}`)
			w.call("2")
			w.answer("null", broke)
			w.want("may be another call's", doubtfulWait)
		},
		"perhaps a notification": func(w *wire) {
			w.send("", mcp.Initialized, "")
			w.call("1")
			w.answer("null", broke)
			w.want(`"id":1,`+broke, doubtfulWait)
		},
		"a notification, before a slow call": func(w *wire) {
			for _, members := range []string{
				`"error":{"code":-32601,"message":"Method not found"}`,
				`"error":{"code":-32603,"message":"unknown: notifications/initialized"}`,
			} {
				w.send("", mcp.Initialized, "")
				w.call("1")
				w.answer("null", members)
				time.Sleep(unlikelyWait / 2)
				w.answer("1", `"result":1`)
				w.want(`"result":1`, 0)
			}
		},
		"no call": func(w *wire) {
			w.send("1", mcp.Listen, "{}")
			w.answer("null", broke)
		},
	} {
		t.Run(name, func(t *testing.T) { run(t, test) })
	}
}

func TestResultsThatNameNoRequestAreNeverPassedOn(t *testing.T) {
	run(t, func(w *wire) {
		w.send("", mcp.Initialized, "")
		w.call("1")
		_ = Deliver(rpc.Parse(`{"jsonrpc":"2.0","result":{}}`), w.server, nil)
		time.Sleep(time.Hour)
		_ = Deliver(rpc.Parse(`{"jsonrpc":"2.0","result":{"secret":1}}`), w.server, nil)
		w.want("names no request", certainWait)

		// This server reads only integers, and is given those from then on.
		w.call(`"a"`)
		w.answer("0", `"result":{"secret":1}`)
		w.want("names no request", certainWait)
		if id := w.call(`"b"`); isString(id) {
			t.Fatal("the server got", id)
		}
	})
}

func TestParamsAreAddedAfterARefusal(t *testing.T) {
	run(t, func(w *wire) {
		const refusal = `"error":{"code":-32602,"message":"missing"}`
		w.send("1", mcp.ListTools, "")
		w.answer("1", refusal)
		if again := <-w.toServer; again.Params != "{}" {
			t.Fatal(again.Text)
		}
		w.answer("1", refusal)
		w.want(refusal, 0)
		w.send("2", mcp.CallTool, "")
		w.answer("2", refusal)
		w.want(refusal, 0)
	})
}

func TestErrorsGetACodeAndAMessage(t *testing.T) {
	run(t, func(w *wire) {
		for sent, want := range map[string]string{
			`"no quota"`:                         `{"code":-32603,"message":"no quota"}`,
			`{"code":"E1","message":"no quota"}`: `{"code":-32603,"message":"no quota"}`,
			`{"code":7,"msg":"x"}`:               `{"code":7,"message":"{\"code\":7,\"msg\":\"x\"}"}`,
		} {
			w.call("1")
			w.answer("1", `"error":`+sent)
			w.want(want, 0)
		}
	})
}
