package child

import (
	"io"
	"os"
	"testing"
)

// A helper that has left the group keeps the pipe open.
func TestDrainEndsThoughTheWriterStays(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	o, first := newOutput(r), make(chan string, 1)
	o.consume(func(pipe io.Reader) {
		text := make([]byte, 4)
		_, _ = io.ReadFull(pipe, text)
		first <- string(text)
		_, _ = io.Copy(io.Discard, pipe)
	})
	_, _ = w.WriteString("last")
	if got := <-first; got != "last" {
		t.Fatalf("read %q", got)
	}
	drain(o, nil) // it returns only once the reader has
}
