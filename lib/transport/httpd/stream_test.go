package httpd

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mcpipe/lib/rpc"
)

// However readers come and go, each message keeps its number, the answer is
// never forgotten, and a stream with no reader holds a bounded amount.
func TestStreamResumes(t *testing.T) {
	text := strings.Repeat("x", 2*backlog)
	rapid.Check(t, func(t *rapid.T) {
		s, r := newStream()
		s.rename("1")
		pushed, seen, away := 0, 0, false
		message := func() *rpc.Message {
			pushed++
			return &rpc.Message{ID: rpc.ID(strconv.Itoa(pushed)), Text: text[:rapid.IntRange(0, len(text)).Draw(t, "size")]}
		}
		read := func() {
			messages, n, _ := s.take(r, nil)
			for _, m := range messages {
				if n++; m.ID != rpc.ID(strconv.Itoa(n)) || n <= seen {
					t.Fatalf("message %s came as number %d, after %d", m.ID, n, seen)
				}
				seen = n
			}
		}
		resume := func() {
			seen = rapid.IntRange(0, seen).Draw(t, "last received")
			r, away = s.attach(seen), false
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				s.offer(message())
				if _, _, weight := s.status(); away && weight > len(text)+overhead {
					t.Fatalf("it holds %d bytes for nobody", weight)
				}
			},
			"read":   func(*rapid.T) { read() },
			"leave":  func(*rapid.T) { away = s.detach(r) || away },
			"resume": func(*rapid.T) { resume() },
		})
		s.end(message())
		resume()
		if read(); seen != pushed {
			t.Fatalf("the last message read was %d of %d", seen, pushed)
		}
	})
}
