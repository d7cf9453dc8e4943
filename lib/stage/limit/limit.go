// Package limit is the stage that bounds how long a call takes and how much text it returns.
package limit

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// Options are the limits. Zero is none.
type Options struct {
	Timeout   time.Duration // for a request, other than an opening or a listen
	MaxOutput int           // bytes of text in the result of a tool
}

// New returns the stage. With no limits it does nothing.
func New(options Options) fold.Inner {
	if options == (Options{}) {
		return fold.Inner{}
	}
	return fold.NewInner(func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return &conversation{Link: link, Options: options} })
	})
}

type conversation struct {
	*rpc.Link
	Options
	calls rpc.Calls[*atomic.Pointer[time.Timer]] // the timer is set once the call is in the table, if it has one
}

func (c *conversation) FromClient(m *rpc.Message) {
	if m.Kind != rpc.Request {
		c.end(m.Cancels())
		c.Server.Send(m)
		return
	}
	timer := new(atomic.Pointer[time.Timer])
	if err := c.calls.Add(m, timer); err != nil {
		c.Client.Send(m.Fail(err))
		return
	}
	if c.Timeout > 0 && m.Method != mcp.Initialize && m.Method != mcp.Discover && m.Method != mcp.Listen {
		timer.Store(time.AfterFunc(c.Timeout, func() { c.expire(m) }))
	}
	c.Server.Send(m)
}

func (c *conversation) end(id rpc.ID) (*rpc.Message, bool) {
	call, open := c.calls.Take(id)
	if open && call.Value.Load() != nil {
		call.Value.Load().Stop()
	}
	return call.Request, open
}

// cancelWait is how long a server that does not read puts off the news of a timeout.
const cancelWait = 100 * time.Millisecond

// expire tells the server first, since the client may then use the id again, or leave.
func (c *conversation) expire(request *rpc.Message) {
	if call, _ := c.calls.Get(request.ID); call.Request != request {
		return
	}
	if _, open := c.end(request.ID); !open {
		return
	}
	err := rpc.Errorf(rpc.CodeInternal, "no answer within the limit of %v, so the call was cancelled; raise the limit with -timeout", c.Timeout)
	err.Data = `{"timed_out":true}`
	fail := sync.OnceFunc(func() { c.Client.Send(request.Fail(err)) })
	defer time.AfterFunc(cancelWait, fail).Stop()
	c.Server.Send(rpc.NewCancel(request.ID, err.Message))
	fail()
}

func (c *conversation) FromServer(m *rpc.Message) {
	if m.Kind == rpc.Response && m.ID != "" {
		request, open := c.end(m.ID)
		switch {
		case !open:
			return
		case c.MaxOutput == 0 || m.Result == "":
		case request.Method == mcp.CallTool && len(m.Result) > c.MaxOutput:
			m = m.WithResult(cut(m.Result, c.MaxOutput))
		case request.Method == mcp.ListTools:
			m = m.WithResult(withoutOutputSchemas(m.Result))
		}
	}
	c.Client.Send(m)
}

// withoutOutputSchemas withdraws the promise of structured content, which a cut may break.
func withoutOutputSchemas(page string) string {
	tools := raw.Get(page, "tools")
	if tools == "" {
		return page
	}
	return raw.Set(page, raw.Edit(tools, func(tool string) string { return raw.Delete(tool, "outputSchema") }), "tools")
}

// cut returns a tool's result with at most limit bytes of text. Structured
// content that is too large goes, since clients would show it in place of the text.
func cut(result string, limit int) string {
	content, structured := raw.Get(result, "content"), raw.Get(result, "structuredContent")
	if len(structured) > limit {
		result = raw.Delete(result, "structuredContent")
		if strings.Trim(content, "[ ]") == "" {
			content = raw.Array(raw.Marshal(mcp.Text(structured)))
		}
	}
	total := 0
	for block := range raw.Items(content) {
		total += len(raw.String(block, textPath(block)...))
	}
	switch {
	case total > limit:
		return raw.Set(result, cutText(content, total, limit), "content")
	case len(structured) > limit:
		mark := fmt.Sprintf("[left out: the structured content has %d bytes, and -max-output is %d]", len(structured), limit)
		return raw.Set(result, raw.Append(content, raw.Marshal(mcp.Text(mark))), "content")
	}
	return result
}

// cutText returns content, which has total bytes of text, with limit of them and a mark.
func cutText(content string, total, limit int) string {
	room := limit // negative once the cut is made
	return raw.Edit(content, func(block string) string {
		whole := raw.String(block, textPath(block)...)
		switch {
		case whole == "":
			return block
		case len(whole) <= room:
			room -= len(whole)
			return block
		case room < 0:
			return ""
		}
		mark := fmt.Sprintf("\n[cut: the text has %d bytes, and -max-output is %d]", total, limit)
		kept := text.Clip(whole, room)
		room = -1
		return raw.Set(block, raw.Quote(kept+mark), textPath(block)...)
	})
}

func textPath(block string) []string {
	if raw.String(block, "type") == "resource" {
		return []string{"resource", "text"}
	}
	return []string{"text"}
}
