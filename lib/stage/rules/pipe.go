package rules

import (
	"cmp"
	"fmt"
	"io"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/internal/access"
)

// Pipe copies the messages of in that pass to out, with lists pruned. A line
// that is no message does not pass, and makes Pipe fail once in has ended.
func (r *Rules) Pipe(in io.Reader, out io.Writer, limit int) error {
	j := r.NewJudge()
	failed := make(chan error, 1)
	w := rpc.NewWriter(out, func(err error) { failed <- err })
	done := make(chan error, 1)
	go func() {
		var fault error
		count := 0
		err := rpc.ReadLines(in, limit, func(m *rpc.Message) {
			count++
			if m.Kind == rpc.Invalid {
				err := fmt.Errorf("message %d was left out: %w; give one JSON-RPC message a line", count, m.Fault)
				fault = cmp.Or(fault, err)
			} else if passed := j.filter(m); passed != nil {
				w.Send(passed)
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

// filter returns m as it passes, or nil.
func (j *Judge) filter(m *rpc.Message) *rpc.Message {
	switch {
	case !j.Any():
		return m
	case m.Kind == rpc.Batch:
		return j.filterBatch(m)
	}
	if err := j.admitOffline(m); err != nil {
		diag.Printf("left out a message: %v", err)
		return nil
	}
	j.noteLinks(m)
	return j.narrowListen(j.prune(m))
}

// admitOffline returns why m may not pass, where there is no server or user to ask.
func (j *Judge) admitOffline(m *rpc.Message) error {
	t, err := access.TargetOf(m)
	if err != nil || t.Name == "" {
		return err
	}
	v, _ := j.Verdict(m, t)
	switch {
	case !v.Allowed:
		return access.Denial(t, v.Rule)
	case v.Ask != "" && access.Runs(m):
		return access.Denial(t, v.Ask+" needs an approval, and a plain filter cannot ask")
	}
	return nil
}

func (j *Judge) filterBatch(batch *rpc.Message) *rpc.Message {
	next := 0
	text := raw.Edit(batch.Text, func(string) string {
		part := batch.Parts[next]
		next++
		if part.Kind == rpc.Invalid {
			return ""
		}
		if passed := j.filter(part); passed != nil {
			return passed.Text
		}
		return ""
	})
	if text == "[]" {
		return nil
	}
	return rpc.Parse(text)
}
