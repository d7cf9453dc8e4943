package limit

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/recent"
)

// A Store keeps so many of the latest outputs, and always the last.
const (
	maxOutputs     = 100
	maxOutputBytes = 32 << 20
)

// A Store keeps the outputs that were cut in one conversation, in memory.
type Store struct {
	outputs recent.Map[output]
	name    atomic.Pointer[string] // of our tool, if the server has taken the usual one
}

type output struct {
	text     string
	partSize int
}

// NewStore returns an empty Store.
func NewStore() *Store {
	return &Store{outputs: recent.Map[output]{MaxCount: maxOutputs, MaxBytes: maxOutputBytes}}
}

func (s *Store) toolName() string {
	if name := s.name.Load(); name != nil {
		return *name
	}
	return fold.ReadMore
}

// keep stores whole, and returns the end of a mark: how to read on from offset.
func (s *Store) keep(whole string, partSize, offset int) string {
	if s == nil {
		return ""
	}
	id := strings.ToLower(rand.Text()[:12]) // callers who share a conversation must not guess it
	s.outputs.Put(id, output{strings.Clone(whole), partSize}, len(whole))
	return s.advice(id, offset)
}

func (s *Store) advice(id string, offset int) string {
	return fmt.Sprintf(`; call %s with {"id":%q,"offset":%d} for the next part`, s.toolName(), id, offset)
}

// read returns the part of an output that the arguments of read_more ask for.
func (s *Store) read(arguments string) (string, error) {
	id := raw.String(arguments, "id")
	if id == "" {
		return "", errors.New("id must be the string that the mark of a cut names")
	}
	out, found := s.outputs.Get(id)
	if !found {
		return "", fmt.Errorf("the id %.100q has expired, or is unknown in this conversation; call the tool again", id)
	}
	offset, err := strconv.Atoi(cmp.Or(strings.Trim(raw.Get(arguments, "offset"), `"`), "0"))
	if err != nil || offset < 0 || offset > len(out.text) {
		return "", fmt.Errorf("offset must be a whole number from 0 to %d", len(out.text))
	}
	offset = len(text.Clip(out.text, offset)) // the start of a character
	part := text.Clip(out.text[offset:], max(out.partSize, utf8.UTFMax))
	if next := offset + len(part); next < len(out.text) {
		part += cutMark(len(out.text), out.partSize, s.advice(id, next))
	}
	return part, nil
}

// Stage returns the stage that lists and serves read_more while offered reports
// true. It belongs in front of the rules and of any fold, which are not about it.
func (s *Store) Stage(offered func() bool) rpc.Stage {
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return &reader{link, s, offered} })
	}
}

type reader struct {
	*rpc.Link
	store   *Store
	offered func() bool
}

func (r *reader) FromServer(m *rpc.Message) { r.Client.Send(m) }

func (r *reader) FromClient(m *rpc.Message) {
	if m.Kind == rpc.Request && m.Method == mcp.ListTools {
		r.Server.Forward(m, func(page *rpc.Message) { r.Client.Send(r.withTool(page)) })
		return
	}
	arguments, ours := r.argumentsOf(m)
	if !ours {
		r.Server.Send(m)
		return
	}
	part, err := r.store.read(arguments)
	result := mcp.ToolResult{Content: []mcp.Content{mcp.Text(part)}}
	if err != nil {
		result = mcp.Failure(err)
	}
	r.Client.Send(mcp.Answer(m, raw.Marshal(result)))
}

// argumentsOf returns the arguments of a call of read_more, made directly or through a fold's call_tool.
func (r *reader) argumentsOf(m *rpc.Message) (arguments string, ours bool) {
	if m.Kind != rpc.Request || m.Method != mcp.CallTool {
		return "", false
	}
	name, arguments := raw.String(m.Member("name")), m.Member("arguments")
	if name == fold.CallTool {
		name, arguments = raw.String(arguments, "name"), raw.Get(arguments, "arguments")
	}
	if name != r.store.toolName() || !r.offered() {
		return "", false
	}
	if inner := raw.String(arguments); json.Valid([]byte(inner)) { // models often send JSON in a string
		arguments = inner
	}
	return arguments, true
}

// withTool adds read_more to the last page of a list. If the server has a tool
// of that name, as another cutting stage has, ours takes another.
func (r *reader) withTool(page *rpc.Message) *rpc.Message {
	tools, path := page.Member("tools"), []string{"tools"}
	if tools == "" || !r.offered() {
		return page
	}
	layout := raw.Get(page.Member("_meta"), fold.Key)
	for hasTool(tools, r.store.toolName()) || hasTool(raw.Get(layout, "fixed"), r.store.toolName()) {
		r.store.name.Store(new(r.store.toolName() + "_output"))
	}
	if cursor := page.Member("nextCursor"); cursor != "" && cursor != "null" && cursor != `""` {
		return page
	}
	if layout != "" && r.store.toolName() == fold.ReadMore { // rules do not judge the fixed tools of a flat list
		tools, path = raw.Get(layout, "fixed"), []string{"_meta", fold.Key, "fixed"}
	}
	return page.WithResult(raw.Set(page.Result, raw.Append(tools, r.store.definition()), path...))
}

func hasTool(tools, name string) bool {
	for tool := range raw.Items(tools) {
		if raw.String(tool, "name") == name {
			return true
		}
	}
	return false
}

func (s *Store) definition() string {
	return raw.Marshal(mcp.Tool{
		Name:        s.toolName(),
		Description: "Get the next part of an output that was cut. The mark at the cut gives the id and the offset.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string"},` +
			`"offset":{"type":"integer","description":"In bytes."}},"required":["id"]}`),
		Annotations: &mcp.Annotations{ReadOnly: true},
	})
}
