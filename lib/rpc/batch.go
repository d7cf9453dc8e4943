package rpc

import (
	"errors"
	"sync"

	"mcpipe/lib/raw"
)

// A Gather collects the answers to one batch. Fronts take batches apart, so
// that no stage and no server has to know of them.
type Gather struct {
	done func(*Message)

	mu      sync.Mutex
	missing int
	answers []string
	bytes   int
}

// NewGather returns a Gather for batch. It expects one [Gather.Add] for each part
// that is a Request or Invalid. After the last, it calls done with a Batch of the
// answers, of which only Text is set. If there are no answers, it does not call done.
func NewGather(batch *Message, done func(*Message)) *Gather {
	g := &Gather{done: done}
	for _, part := range batch.Parts {
		if part.Kind == Request || part.Kind == Invalid {
			g.missing++
		}
	}
	return g
}

var errBatchFull = errors.New(
	"the call ran, but the answers to its batch are over the limit of 64 MiB; send such calls one by one")

// Add takes an answer, or nil for a request that was cancelled.
func (g *Gather) Add(answer *Message) {
	g.mu.Lock()
	if answer != nil {
		if g.bytes >= DefaultLimit && answer.Result != "" {
			answer = answer.Fail(errBatchFull)
		}
		g.answers, g.bytes = append(g.answers, answer.Text), g.bytes+len(answer.Text)
	}
	g.missing--
	complete := g.missing == 0 && len(g.answers) > 0
	g.mu.Unlock()
	if complete {
		g.done(&Message{Kind: Batch, Text: raw.Array(g.answers...)})
	}
}
