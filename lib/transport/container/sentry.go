package container

import (
	"sync"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/sandbox/ward"
)

// A sentry tells a ward when the container is at work: until it first speaks,
// and during each call of a tool. The user goes on working in a mount beside a
// server that stays up all day, and what changes between calls is theirs. A
// workspace runs a model's processes between calls too, so it is always at work.
type sentry struct {
	*rpc.Link
	ward   *ward.Ward
	keeper *keeper
	always bool

	mu       sync.Mutex // orders what the keeper is told
	spoke    sync.Once
	starting func() string // ends the first spell of work
	calls    rpc.Calls[func() string]
}

func newSentry(w *ward.Ward, k *keeper, always bool) *sentry {
	s := &sentry{ward: w, keeper: k, always: always, starting: w.Begin()}
	k.tell(news{Ward: w.Handover()})
	return s
}

func (s *sentry) stage(next rpc.End) rpc.End {
	if s.ward == nil {
		return next
	}
	return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
		s.Link = link
		return s
	})
}

func (s *sentry) FromClient(m *rpc.Message) {
	if m.Kind == rpc.Request && m.Method == mcp.CallTool {
		s.step(func() {
			if end := s.ward.Begin(); s.calls.Add(m, end) != nil {
				end()
			}
		})
	} else if call, open := s.calls.Take(m.Cancels()); open { // the server may go on with it
		time.AfterFunc(patience, func() { s.step(func() { call.Value() }) })
	}
	s.Server.Send(m)
}

func (s *sentry) FromServer(m *rpc.Message) {
	if m.Kind == rpc.Response {
		if call, open := s.calls.Take(m.ID); open {
			s.step(func() { call.Value() })
		}
	}
	if !s.always {
		s.spoke.Do(func() { s.step(func() { s.starting() }) })
	}
	s.Client.Send(m)
}

// step begins or ends a spell of work, and keeps the keeper ready to finish it.
func (s *sentry) step(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	s.keeper.tell(news{Ward: s.ward.Handover()})
}

// finish ends all spells, so that the user hears what they left. The keeper is
// not told, and so sweeps again once the container is surely gone.
func (s *sentry) finish() {
	s.starting()
	for _, call := range s.calls.Close(nil) {
		call.Value()
	}
}
