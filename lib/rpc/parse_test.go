package rpc_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func nested(depth int) string {
	return `{"jsonrpc":"2.0","id":1,"result":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var parseCases = []struct {
	text   string
	kind   rpc.Kind
	id     rpc.ID
	method string
}{
	{`{"jsonrpc":"2.0","id":1,"method":"a"}`, rpc.Request, "1", "a"},
	{` { "m\u0065thod" : "a\/b" , "id" : "1" , "jsonrpc" : "2.0" } `, rpc.Request, `"1"`, "a/b"},
	{`{"jsonrpc":"2.0","id":-9007199254740993,"result":{}}`, rpc.Response, "-9007199254740993", ""},
	{`{"jsonrpc":"2.0","id":null,"error":{"code":1}}`, rpc.Response, "", ""},
	{`{"jsonrpc":"2.0","method":"a","params":{"id":1}}`, rpc.Notification, "", "a"},
	{`[{"jsonrpc":"2.0","method":"a"},1,[]]`, rpc.Batch, "", ""},
	{nested(rpc.MaxDepth), rpc.Response, "1", ""},

	{nested(rpc.MaxDepth + 1), rpc.Invalid, "1", ""},
	{`{"jsonrpc":"2.0","id":null,"method":"a"}`, rpc.Invalid, "", "a"},
	{`{"id":1,"method":"a"}`, rpc.Invalid, "1", "a"},
	{`{"jsonrpc":"2.0","id":1}`, rpc.Invalid, "1", ""},
	{`{"jsonrpc":"2.0","id":1,"method":7}`, rpc.Invalid, "1", ""},
	{`{"jsonrpc":"2.0","id":7,"result":{"x":NaN}}`, rpc.Invalid, "7", ""},
	{`{"result":"` + strings.Repeat("x", 9000) + "\t" + `","jsonrpc":"2.0","id":"z"}`, rpc.Invalid, `"z"`, ""},
	{`{"jsonrpc":"2.0","id":12`, rpc.Invalid, "", ""},
	{`{"jsonrpc":"2.0","id":1,"method":"a"}{}`, rpc.Invalid, "1", "a"},
	{`[]`, rpc.Invalid, "", ""},
	{`hello`, rpc.Invalid, "", ""},
}

func TestParse(t *testing.T) {
	for _, c := range parseCases {
		m := rpc.Parse(c.text)
		if m.Kind != c.kind || m.ID != c.id || m.Method != c.method || m.Text != c.text || (m.Fault != nil) != (c.kind == rpc.Invalid) {
			t.Errorf("%.80s: got kind %d, id %q, method %q, fault %v", c.text, m.Kind, m.ID, m.Method, m.Fault)
		}
	}
}

func TestDepthIsBoundedBeforeTheStackIs(t *testing.T) {
	if m := rpc.Parse(strings.Repeat("[", 10<<20)); !strings.Contains(m.Fault.Message, "limit of 1000") {
		t.Fatal(m.Fault)
	}
}

func TestManyMembersCostNoMemoryAndHideNone(t *testing.T) {
	text := `{"jsonrpc":"2.0","method":"a","params":{"name":1,` + strings.Repeat(`"a":1,`, 100_000) + `"last":2,"Name":3}}`
	var m *rpc.Message
	if allocations := testing.AllocsPerRun(1, func() { m = rpc.Parse(text) }); allocations > 10 {
		t.Errorf("%v allocations", allocations)
	}
	if _, sole := m.Sole("name"); sole || m.Member("last") != "2" {
		t.Errorf("name is sole: %v; last is %q", sole, m.Member("last"))
	}
}

func TestLineBreaksCannotHideAMessage(t *testing.T) {
	m := rpc.Parse("{\"jsonrpc\":\"2.0\",\"method\":\"a\",\"x\":\r{}\n}\n")
	if want := `{"jsonrpc":"2.0","method":"a","x": {} }`; m.Text != want {
		t.Fatalf("got %q", m.Text)
	}
}

func TestEditsChangeOnlyTheirMember(t *testing.T) {
	m := rpc.Parse(`{"params": {"id":1}, "x":1e400,"id": 1,"jsonrpc":"2.0","method":"a"}`).WithID(`"b"`).WithParams(`{}`)
	if want := `{"params": {}, "x":1e400,"id": "b","jsonrpc":"2.0","method":"a"}`; m.Text != want || m.ID != `"b"` || m.Params != "{}" {
		t.Fatalf("got %+v", m)
	}
}

func TestAnAnswerThatIsTooDeepFailsItsCall(t *testing.T) {
	reply := rpc.NewRequest("1", "a", "").Reply(nested(rpc.MaxDepth))
	if reply.Kind != rpc.Response || reply.ID != "1" || !strings.Contains(reply.Error, "limit of 1000") {
		t.Fatalf("got %.200s", reply.Text)
	}
}

func TestARequestThatIsTooDeepFailsAtOnce(t *testing.T) {
	_, err := rpc.NewPeer(nil).Call(t.Context(), "a", nested(rpc.MaxDepth))
	if err == nil || !strings.Contains(err.Error(), "limit of 1000") {
		t.Fatal(err)
	}
}

// checkMembers holds what m remembers of its members to what its text says.
func checkMembers(t *testing.T, m *rpc.Message) {
	body := m.Params
	if m.Kind == rpc.Response {
		body = m.Result
	}
	for _, object := range raw.Members(m.Text) {
		for key := range raw.Members(object) {
			want, sole := raw.Sole(body, key)
			if got, ok := m.Sole(key); ok != sole || ok && got != want || m.Member(key) != raw.Get(body, key) {
				t.Fatalf("the member %q is %q, %v", key, got, ok)
			}
		}
	}
}

// FuzzParse holds the scanner to the standard library's idea of JSON.
func FuzzParse(f *testing.F) {
	for _, c := range parseCases {
		f.Add(c.text[:min(len(c.text), 200)])
	}
	f.Add(`{"a":[-0.5e+3,true,false,null,"0123456789\u12aF\\\"é"]}`)
	f.Add(`{"x":{"a":0},"jsonrpc":"2.0","method":"a","params":{"a":{"b":1},"b":2,"\u0042":3,"_c":4},"y":{"a":5}}`)
	f.Add(`{"params":{"a":1},"jsonrpc":"2.0","id":1,"method":"a","params":{"a":2}}`)
	f.Add(`{"params":{"a":1},"jsonrpc":"2.0","id":1,"result":{"a":2}}`)
	f.Fuzz(func(t *testing.T, text string) {
		m := rpc.Parse(text)
		if m.Fault != nil && strings.Contains(m.Fault.Message, "nested deeper") {
			return
		}
		if valid := m.Fault == nil || m.Fault.Code != rpc.CodeParse; valid != json.Valid([]byte(text)) {
			t.Fatalf("valid is %v", valid)
		}
		if m.Kind != rpc.Invalid && strings.ContainsAny(m.Text, "\r\n") {
			t.Fatal("it is not one line")
		}
		if m.Kind != rpc.Invalid {
			checkMembers(t, m)
		}
		if m.Kind != rpc.Invalid && m.ID != "" {
			moved := m.WithID(`"another"`)
			checkMembers(t, moved)
			if diff := cmp.Diff(rpc.Parse(moved.Text), moved, cmpopts.IgnoreUnexported(rpc.Message{})); diff != "" || moved.ID != `"another"` {
				t.Fatalf("renumbered, it has the id %s and is not what its text says: %s", moved.ID, diff)
			}
		}
		if reply := m.Fail(rpc.ErrHungUp); reply.Kind != rpc.Response || reply.ID != m.ID {
			t.Fatalf("it cannot be answered: %s", reply.Text)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"small": `{"jsonrpc":"2.0","id":12345,"method":"tools/call","params":{"name":"echo","arguments":{"text":"some words"}}}`,
		"code":  `{"jsonrpc":"2.0","id":1,"result":"` + strings.Repeat(`\tif err := run(\"name\"); err != nil {\n`, 20000) + `"}`,
		"blob":  `{"jsonrpc":"2.0","id":1,"result":"` + strings.Repeat("QUJD", 200000) + `"}`,
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				rpc.Parse(text)
			}
		})
	}
}
