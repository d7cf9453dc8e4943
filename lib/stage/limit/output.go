package limit

import (
	"fmt"
	"strings"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func outputStage(limit int, store *Store) rpc.Stage {
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return &cutter{link, limit, store} })
	}
}

type cutter struct {
	*rpc.Link
	limit int
	store *Store
}

func (c *cutter) FromClient(m *rpc.Message) { c.Server.Send(m) }

// FromServer knows a result by its shape, so that of a task is cut as that of a call is.
func (c *cutter) FromServer(m *rpc.Message) {
	switch {
	case m.Result != "" && strings.HasPrefix(m.Member("tools"), "["):
		m = m.WithResult(raw.Set(m.Result, raw.Edit(m.Member("tools"), withoutOutputSchema), "tools"))
	case len(m.Text) <= c.limit:
	case m.Member("taskId") != "" && m.Member("result") != "" && m.Kind == rpc.Response:
		m = m.WithResult(raw.Set(m.Result, c.cut(m.Member("result")), "result"))
	case m.Member("taskId") != "" && m.Member("result") != "" && m.Kind == rpc.Notification:
		m = m.WithParams(raw.Set(m.Params, c.cut(m.Member("result")), "result"))
	case m.Result != "":
		m = m.WithResult(c.cut(m.Result))
	}
	c.Client.Send(m)
}

// withoutOutputSchema withdraws the promise of structured content, which a cut may break.
func withoutOutputSchema(tool string) string { return raw.Delete(tool, "outputSchema") }

// cut returns a tool's result with at most the limit of text, and a mark that says
// how to get the rest. Structured content that is too large is left out, since
// clients would show it in place of the text.
func (c *cutter) cut(result string) string {
	content, structured := raw.Get(result, "content"), raw.Get(result, "structuredContent")
	if len(structured) <= c.limit {
		structured = ""
	} else {
		result = raw.Delete(result, "structuredContent")
	}
	if structured != "" && strings.Trim(content, "[ ]") == "" {
		content = raw.Array(raw.Marshal(mcp.Text(structured)))
	}
	var texts []string
	total := 0
	for block := range raw.Items(content) {
		if text := raw.String(block, textPath(block)...); text != "" {
			texts = append(texts, text)
			total += len(text)
		}
	}
	whole := strings.Join(texts, "\n")
	switch {
	case total > c.limit:
		content = c.cutText(content, whole)
		if structured == "" || repeats(structured, whole) {
			return raw.Set(result, content, "content")
		}
	case structured == "":
		return result
	}
	mark := fmt.Sprintf("[left out: the structured content has %d bytes, and -max-output is %d%s]",
		len(structured), c.limit, c.store.keep(structured, c.limit, 0))
	return raw.Set(result, raw.Append(content, raw.Marshal(mcp.Text(mark))), "content")
}

// cutText ends the text of content at the limit. Whole is all its text, with a line break between blocks.
func (c *cutter) cutText(content, whole string) string {
	left := c.limit // negative once the cut is made
	offset := 0     // in whole
	return raw.Edit(content, func(block string) string {
		blockText := raw.String(block, textPath(block)...)
		switch {
		case blockText == "":
			return block
		case len(blockText) <= left:
			left -= len(blockText)
			offset += len(blockText) + len("\n")
			return block
		case left < 0:
			return ""
		}
		kept := text.Clip(blockText, left)
		left = -1
		mark := cutMark(len(whole), c.limit, c.store.keep(whole, c.limit, offset+len(kept)))
		return raw.Set(block, raw.Quote(kept+mark), textPath(block)...)
	})
}

func cutMark(size, limit int, advice string) string {
	return fmt.Sprintf("\n[cut: the text has %d bytes, and -max-output is %d%s]", size, limit, advice)
}

func textPath(block string) []string {
	if raw.String(block, "type") == "resource" {
		return []string{"resource", "text"}
	}
	return []string{"text"}
}

// repeats reports whether structured content says no more than a result's text.
// It is then the same JSON, or an object that only wraps that text.
func repeats(structured, text string) bool {
	wraps := true
	for _, value := range raw.Members(structured) {
		wraps = wraps && raw.String(value) == text
	}
	return wraps && structured[0] == '{' || withoutSpace(structured) == withoutSpace(text)
}

func withoutSpace(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' {
			return -1
		}
		return r
	}, text)
}
