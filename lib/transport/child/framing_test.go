package child

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpipe/lib/rpc"
)

// frame returns the id of each response in what a server prints, and "?" for other text.
func frame(printed string, limit int) string {
	var got []string
	j := &joiner{limit: limit, emit: func(m *rpc.Message) {
		switch {
		case m.Kind == rpc.Response:
			got = append(got, string(m.ID))
		case m.Kind == rpc.Batch && m.Parts[0].Kind == rpc.Response:
			got = append(got, "batch")
		default:
			got = append(got, "?"+string(m.ID))
		}
	}}
	_ = rpc.ReadLines(strings.NewReader(printed), limit, j.add)
	j.close()
	return strings.Join(got, " ")
}

func indented(text string) string {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(text), "", "  ")
	return b.String() + "\n"
}

const answer = `{"jsonrpc":"2.0","id":1,"result":{"a":["}\"]",[1],{}]}}`

func TestFraming(t *testing.T) {
	large := `{"jsonrpc":"2.0","result":[` + strings.Repeat(`"xxxxxxxx",`, 5000) + `0],"id":2}`
	for _, c := range []struct{ printed, want string }{
		{indented(answer) + strings.ReplaceAll(indented(answer), "\n", "\r\n"), "1 1"},
		{indented("[" + answer + "]"), "batch"},
		{answer + answer + " " + answer + "\n", "1 1 1"},
		{strings.TrimSpace(indented(answer)) + indented(answer), "1 1"},
		{"{\n  port: 80\n}\n" + answer, "? 1"},
		{"{ starting\nstill\n" + answer, "? 1"},
		{"{main} it's \"up\n[info] a\n" + answer, "? ? 1"},
		{`{"jsonrpc":"2.0","id":2,"result":` + "\n" + answer, "?2 1"},
		{indented(large) + answer, "?2 1"},
	} {
		if got := frame(c.printed, 20_000); got != c.want {
			t.Errorf("got %q, want %q of:\n%.300s", got, c.want, c.printed)
		}
	}
}

func TestAnUnfinishedMessageIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, start := make(chan *rpc.Message), time.Now()
		j := &joiner{limit: 100, emit: func(m *rpc.Message) { got <- m }}
		j.add(rpc.Parse(`{"jsonrpc":"2.0","id":2,"result":{`))
		if m := <-got; m.ID != "2" || time.Since(start) != joinWait {
			t.Errorf("got %q after %v", m.Text, time.Since(start))
		}
	})
}

// Whatever a server has printed, its next line is a message again.
func FuzzFraming(f *testing.F) {
	for _, seed := range []string{"{", "[\n", `{"a":"`, "{}}\n{", `{"a":[` + "\n" + `"\`, indented(answer)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, noise string) {
		if got := frame(noise+"\n"+answer+"\n", 100); !strings.HasSuffix(" "+got, " 1") {
			t.Errorf("got %q", got)
		}
	})
}
