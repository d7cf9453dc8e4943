package era

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// maxFamily bounds the servers that one client can cause to be started.
const maxFamily = 16

// A family is the conversations that serve one client. There is one, unless a
// new client states different capabilities in different requests to an old
// server, which can be told them only once. They all end together.
type family struct {
	client rpc.Conn
	end    rpc.End  // opens a member, whose own family stays empty
	first  rpc.Conn // takes all that the client sends

	mu      rpc.Mutex
	members map[string]rpc.Conn // the others, by capabilities; "" is a session of the old era
	living  int
	closed  bool
	cause   error
}

// open starts the first conversation.
func (f *family) open(first rpc.End) (rpc.Conn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if f.first, err = f.add(first); err != nil {
		return nil, err
	}
	return rpc.Funcs{OnSend: f.first.Send, OnClose: f.close}, nil
}

func (f *family) add(end rpc.End) (rpc.Conn, error) {
	server, err := end(rpc.Funcs{OnSend: f.client.Send, OnClose: f.hungUp})
	if err == nil {
		f.living++
	}
	return server, err
}

// send gives a request to the member for key, which is started if need be.
func (f *family) send(key string, request *rpc.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[key] == nil && !f.closed {
		if len(f.members) >= maxFamily-1 {
			f.mu.Post(f.client, request.Fail(rpc.Errorf(rpc.CodeInvalidParams,
				"over the limit of %d sets of client capabilities for a server of the old era; use one of the earlier sets", maxFamily)))
			return
		}
		server, err := f.add(f.end)
		if err != nil {
			f.mu.Post(f.client, request.Fail(err))
			return
		}
		f.members[key] = server
	}
	if server := f.members[key]; server != nil {
		f.mu.Post(server, request)
	}
}

// tell gives the members a message that is no request. Each ignores what is not its own.
func (f *family) tell(m *rpc.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, server := range f.members {
		f.mu.Post(server, m)
	}
}

func (f *family) close(cause error) {
	f.mu.Lock()
	servers := append(slices.Collect(maps.Values(f.members)), f.first)
	f.closed = true
	f.mu.Unlock()
	for _, server := range servers {
		server.Close(cause)
	}
}

func (f *family) hungUp(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.living--
	f.cause = cmp.Or(f.cause, cause)
	if cause := f.cause; f.living == 0 {
		f.closed = true
		f.mu.After(func() { f.client.Close(cause) })
	} else if !f.closed {
		f.mu.After(func() { f.close(cause) })
	}
}

// canonical spells equal JSON values alike.
func canonical(text string) string {
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return raw.Marshal(value)
}
