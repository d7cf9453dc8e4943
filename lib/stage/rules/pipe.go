package rules

import (
	"cmp"
	"fmt"
	"io"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Pipe copies the messages of in that pass to out, with lists pruned. A line
// that is no message does not pass, and makes Pipe fail once in has ended.
func (r *Rules) Pipe(in io.Reader, out io.Writer, limit int) error {
	j := r.newJudge()
	failed := make(chan error, 1)
	w := rpc.NewWriter(out, func(err error) { failed <- err })
	done := make(chan error, 1)
	go func() {
		var fault error
		count := 0
		err := rpc.ReadLines(in, limit, func(m *rpc.Message) {
			if count++; m.Kind == rpc.Invalid {
				fault = cmp.Or(fault, fmt.Errorf("message %d was left out: %w; give one JSON-RPC message a line", count, m.Fault))
			} else if m = j.sift(m); m != nil {
				w.Send(m)
			}
		})
		done <- cmp.Or(w.Wait(), err, fault)
	}()
	select {
	case err := <-done:
		return err
	case err := <-failed:
		return err
	}
}

// sift returns m as it passes, or nil.
func (j *judge) sift(m *rpc.Message) *rpc.Message {
	if !j.Any() {
		return m
	}
	if m.Kind == rpc.Batch {
		return j.siftBatch(m)
	}
	t, err := targetOf(m)
	if t != nil {
		if v, _ := j.verdict(t); !v.Allowed {
			err = refusal(t, v)
		}
	}
	if err != nil {
		diag.Printf("left out a message: %v", err)
		return nil
	}
	return j.narrowListen(j.prune(m))
}

func (j *judge) siftBatch(batch *rpc.Message) *rpc.Message {
	parts := batch.Parts
	text := raw.Edit(batch.Text, func(string) string {
		part := parts[0]
		if parts = parts[1:]; part.Kind != rpc.Invalid {
			if part = j.sift(part); part != nil {
				return part.Text
			}
		}
		return ""
	})
	if text == "[]" {
		return nil
	}
	return rpc.Parse(text)
}
