package rpc_test

import (
	"errors"
	"strings"
	"testing"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func TestCallsMatchIDsAsPeersWriteThemBack(t *testing.T) {
	for _, c := range []struct {
		sent, back rpc.ID
		same       bool
	}{
		{`1`, `1`, true},
		{`1`, `"1"`, false},
		{`"\u0061"`, `"a"`, true},
		{`1.0`, `1`, true},
		{`9007199254740993`, `9007199254740992`, true},
		{`123456789012345678901234567890`, `1.2345678901234568e+29`, true},
		{`9007199254740990`, `9007199254740991`, false},
	} {
		var calls rpc.Calls[int]
		_ = calls.Add(rpc.NewRequest(c.sent, "a", ""), 0)
		if _, found := calls.Take(c.back); found != c.same || calls.Len() == 0 != c.same {
			t.Errorf("%s answered as %s: found is %v", c.sent, c.back, found)
		}
	}
}

func TestEachCallLeavesTheTableOnce(t *testing.T) {
	var calls rpc.Calls[string]
	add := func(id rpc.ID, params string) error { return calls.Add(rpc.NewRequest(id, "a", params), string(id)) }
	if err := errors.Join(add("9007199254740993", ""), add("9007199254740992", ""), add("2", `{"_meta":{"progressToken":"p"}}`), add("1", "")); err != nil {
		t.Fatal(err)
	}
	if add("2", "") == nil {
		t.Error("an open id was taken again")
	}
	if call, _ := calls.ByToken(`"p"`); call.Value != "2" {
		t.Errorf("the token belongs to %q", call.Value)
	}
	if call, _ := calls.Take("9007199254740992"); call.Value != "9007199254740992" {
		t.Errorf("took %q", call.Value)
	}
	calls.Take("2")
	if _, ok := calls.ByToken(`"p"`); ok {
		t.Error("a token outlived its call")
	}
	cause := errors.New("gone")
	if left := calls.Close(cause); len(left) != 2 || left[1].Value != "1" {
		t.Errorf("left: %v", left)
	}
	if err := add("3", ""); !errors.Is(err, cause) {
		t.Errorf("after Close: %v", err)
	}
}

func TestTheAnswersToABatchAreBounded(t *testing.T) {
	call := rpc.NewRequest("1", "a", "")
	var all string
	answers := rpc.NewGather(rpc.Parse(raw.Array(call.Text, call.Text)), func(m *rpc.Message) { all = m.Text })
	answers.Add(&rpc.Message{Text: strings.Repeat(" ", rpc.DefaultLimit)})
	answers.Add(call.Reply("{}"))
	if last := all[rpc.DefaultLimit:]; !strings.Contains(last, "limit of 64 MiB") {
		t.Fatal(last)
	}
}
