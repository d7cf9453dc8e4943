// Package limit has the stages that bound how long a request takes (timeout.go)
// and how much text a tool returns (output.go). Text that is cut goes into a
// [Store], from which the tool read_more serves it (store.go).
//
// Start with [New].
package limit

import (
	"time"

	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// Options are the limits. Zero is none.
type Options struct {
	Timeout   time.Duration // for a request, other than a handshake, a probe or a listen
	MaxOutput int           // bytes of text in the result of a tool
	Store     *Store        // keeps what MaxOutput cuts; if it is nil, that is lost
}

// New returns the stage. With no limits it does nothing.
func New(options Options) fold.Inner {
	var stages []rpc.Stage
	if options.MaxOutput > 0 {
		stages = append(stages, outputStage(options.MaxOutput, options.Store))
	}
	if options.Timeout > 0 {
		stages = append(stages, timeoutStage(options.Timeout))
	}
	if stages == nil {
		return fold.Inner{}
	}
	return fold.NewInner(rpc.Chain(stages...))
}
