package lenient

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// An alias is an integer that stands for a request's id on the wire. Each
// conversation takes its aliases from a range of its own, chosen at random so
// that the programs of a chain do not meet. All fit a 32-bit int, and lie above
// a client's counter and below the Unix time.
const (
	firstAlias = 1_000_000_000
	aliasSpan  = 1 << 20
	aliasBases = 500_000_000
)

type aliases struct {
	base, last int
	byClient   map[rpc.ID]rpc.ID // of the open calls that have one, by the client's id
	forStrings bool              // the server has been seen to lose a string id
}

func newAliases() aliases {
	return aliases{base: firstAlias + rand.IntN(aliasBases), byClient: map[rpc.ID]rpc.ID{}}
}

// keyOf returns a key that is the same for all that a server may make of an id.
// It may send a number back as a string or the reverse (python-sdk#961, #1720),
// and JavaScript rounds integers past 2^53.
func keyOf(id rpc.ID) rpc.ID {
	key := id.Key()
	if isString(key) {
		inner := key[1 : len(key)-1]
		if !isNumber(string(inner)) {
			return key
		}
		key = inner.Key()
	}
	if len(key) >= len("9007199254740992") {
		if n, err := strconv.ParseFloat(string(key), 64); err == nil {
			return rpc.ID(strconv.FormatFloat(n, 'f', -1, 64))
		}
	}
	return key
}

// OtherType returns a number as a string and the reverse, or "" for an id that
// has no such twin. An id and its twin are never both open on the wire.
func OtherType(id rpc.ID) rpc.ID {
	switch inner := strings.Trim(string(id), `"`); {
	case !isNumber(inner):
		return ""
	case isString(id):
		return rpc.ID(inner)
	}
	return `"` + id + `"`
}

func isString(id rpc.ID) bool { return id != "" && id[0] == '"' }

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789+-.eE") == "" }

// isOwn reports whether id is from [rpc.Peer.NewID].
func isOwn(id rpc.ID) bool { return strings.HasPrefix(string(id), `"mcpipe-`) }

// needsAlias reports whether a request cannot go under its own id. Some servers
// read only integers, which ours are not. A client's id is kept unless its
// answer could be taken for another call's.
func (c *conn) needsAlias(id, key rpc.ID) bool {
	if isOwn(id) || c.aliases.forStrings && isString(id) {
		return true
	}
	if _, taken := c.calls[key]; taken {
		return true
	}
	if len(key) != len("1000000000") || isString(key) {
		return false
	}
	n, _ := strconv.Atoi(string(key))
	return c.aliases.base <= n && n < c.aliases.base+aliasSpan
}

func (c *conn) newAlias(id rpc.ID) rpc.ID {
	for {
		c.aliases.last = (c.aliases.last + 1) % aliasSpan
		alias := rpc.ID(strconv.Itoa(c.aliases.base + c.aliases.last))
		if _, taken := c.calls[alias]; !taken {
			c.aliases.byClient[id.Key()] = alias
			return alias
		}
	}
}

// isOpen reports whether the client has an open call with this id.
func (c *conn) isOpen(id rpc.ID) bool {
	_, aliased := c.aliases.byClient[id.Key()]
	open := c.calls[keyOf(id)]
	return aliased || open.request != nil && open.id.Key() == id.Key()
}

// restoreIDs puts the client's ids into a request or a notification of the server.
func (c *conn) restoreIDs(m *rpc.Message) *rpc.Message {
	if related, known := c.calls[keyOf(m.Related)]; known && related.id != m.Related {
		m = m.WithRelated(related.id)
	}
	if m.Kind != rpc.Notification || len(c.aliases.byClient)+len(c.cancelled) == 0 {
		return m
	}
	tag := mcp.SubscriptionOf(m)
	if listen, known := c.calls[keyOf(tag)]; known && listen.id != tag {
		if listen.request == nil && c.isOpen(listen.id) {
			return nil // it is for an earlier listen with that id
		}
		m = m.WithParams(raw.Set(m.Params, string(listen.id), "_meta", mcp.KeySubscription))
	}
	// A server of the new era ends a listen by cancelling it. In the old era it
	// cancels only requests of its own.
	listen := c.calls[keyOf(m.Cancels())]
	if listen.request != nil && listen.request.Method == mcp.Listen {
		c.abandon(keyOf(listen.wireID), listen)
		m = m.WithParams(raw.Set(m.Params, string(listen.id), "requestId"))
	}
	return m
}
