package rpc

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"mcpipe/lib/internal/memory"
	"mcpipe/lib/raw"
)

// The limits on one message.
const (
	DefaultLimit = 64 << 20 // bytes, unless -max-message says otherwise
	MaxDepth     = 1000     // objects and arrays within each other
	maxBatch     = 10000    // messages in a batch
)

// Parse reads one message or batch. Anything else is returned as Invalid.
//
// Line breaks between tokens become spaces. Many readers end a line at a lone
// CR too, and would find a message there that no rule has seen.
func Parse(text string) *Message {
	if len(text) >= largeMessage {
		memory.Spent()
	}
	s := scanner{text: text, envelope: envelope{Message: &Message{Text: text}}}
	s.members = s.few[:0]
	end := s.value(s.space(0), 0)
	switch {
	case s.tooDeep:
		return salvage(text, text, Errorf(CodeInvalidRequest, "the message is nested deeper than the limit of %d", MaxDepth))
	case end < 0 || s.space(end) < len(text):
		return salvage(text, text, Errorf(CodeParse, "the message is not valid JSON"))
	case s.lineBreak:
		return Parse(strings.NewReplacer("\r", " ", "\n", " ").Replace(strings.TrimSpace(text)))
	case s.items != nil:
		return parseBatch(text, s.items)
	}
	return s.classify()
}

func parseBatch(text string, items []string) *Message {
	if len(items) > maxBatch {
		fault := Errorf(CodeInvalidRequest, "the batch is over the limit of %d messages", maxBatch)
		return &Message{Text: text, Fault: fault}
	}
	m := &Message{Text: text, Kind: Batch}
	for _, item := range items {
		if item[0] == '[' {
			m.Parts = append(m.Parts, &Message{Text: item, Fault: Errorf(CodeInvalidRequest, "a batch cannot hold a batch")})
		} else {
			m.Parts = append(m.Parts, Parse(item))
		}
	}
	return m
}

// An envelope collects the members of a message as the scanner passes them.
type envelope struct {
	*Message
	version, id, method string   // JSON text
	firstBody           string   // the params or result that came first, whose members are kept
	items               []string // if it turns out to be a batch
}

// visit takes a key and its value. In an array the key is "". The members inside
// a value (depth 1) are visited before the value itself (depth 0).
func (e *envelope) visit(depth int, key, value string) {
	switch {
	case key == "":
		if depth == 0 && len(e.items) <= maxBatch {
			e.items = append(e.items, value)
		}
	case depth == 0:
		e.member(key, value)
	case e.firstBody == "" && len(e.members) < maxMembers:
		e.members = append(e.members, member{raw.String(key), value})
	}
}

var envelopeKeys = [...]string{"jsonrpc", "id", "method", "params", "result", "error"}

func (e *envelope) member(key, value string) {
	key = raw.String(key)
	switch {
	case e.firstBody != "":
	case key == "params", key == "result":
		e.firstBody = value
	default:
		e.members = e.members[:0]
	}
	var slot *string
	switch key {
	case "jsonrpc":
		slot = &e.version
	case "id":
		slot = &e.id
	case "method":
		slot = &e.method
	case "params":
		slot = &e.Params
	case "result":
		slot = &e.Result
	case "error":
		slot = &e.Error
	default:
		for _, known := range envelopeKeys {
			e.Ambiguous = e.Ambiguous || raw.Alike(key, known)
		}
		return
	}
	e.Ambiguous = e.Ambiguous || *slot != ""
	*slot = value
}

func (e *envelope) classify() *Message {
	if e.Error == "null" {
		e.Error = "" // some servers write both members
	}
	e.Ambiguous = e.Ambiguous || e.Params != "" && e.Result != ""
	e.ID, e.Method = asID(e.id), raw.String(e.method)
	problem := ""
	switch {
	case raw.String(e.version) != "2.0":
		problem = `it lacks "jsonrpc":"2.0"`
	case e.method == "" && (e.Error != "" || e.Result != "" && e.ID != ""):
		e.Kind = Response
	case e.Method == "":
		problem = "it has neither a method nor a result"
	case e.id == "":
		e.Kind = Notification
	case e.ID == "":
		problem = "its id is neither a string nor a number"
	default:
		e.Kind = Request
	}
	e.listed = len(e.members) < maxMembers && e.firstBody == e.body()
	if problem != "" {
		e.Fault = Errorf(CodeInvalidRequest, "not a JSON-RPC message: %s", problem)
	}
	e.parsedAs = e.fingerprint()
	return e.Message
}

func asID(text string) ID {
	if text != "" && (text[0] == '"' || text[0] == '-' || isDigit(text[0])) {
		return ID(text)
	}
	return ""
}

// SalvageWindow is how much of each end of a refused message is searched for its id.
const SalvageWindow = 4096

// TooLarge returns the Invalid message that stands for one of over limit
// bytes, of which head and tail are the ends.
func TooLarge(head, tail string, limit int) *Message {
	fault := Errorf(CodeInvalidRequest, "the message is over the limit of %d bytes; raise it with -max-message", limit)
	return salvage(head, tail, fault)
}

// lastID finds an id that follows the large member, as some libraries write it.
var lastID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"(jsonrpc|method)"\s*:\s*"[^"\\]*"\s*)*}\s*$`)
})

// salvage returns an Invalid message, with the id and method that can be found in
// its first and last bytes. With the id, only that one call has to fail.
func salvage(head, tail string, fault *Error) *Message {
	m := &Message{Text: head, Fault: fault}
	head, tail = head[:min(len(head), SalvageWindow)], tail[max(0, len(tail)-SalvageWindow):]
	if !strings.HasPrefix(strings.TrimSpace(head), "{") {
		return m
	}
	m.Method = raw.String(head, "method")
	id := raw.Get(head, "id")
	if id == "" || strings.HasSuffix(head, id) { // which may be half of it
		id = ""
		if found := lastID().FindStringSubmatch(tail); found != nil {
			id = found[1]
		}
	}
	if asID(id) != "" && gjson.Valid(id) {
		m.ID = ID(id)
	}
	return m
}
