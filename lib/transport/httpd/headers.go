package httpd

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// In the new era headers repeat parts of the body, so that a proxy can route
// and judge a request without reading it. That is safe only if the two agree.

func mismatch(name, problem string) *rpc.Error {
	return rpc.Errorf(mcp.CodeHeaderMismatch, "the header %s does not fit the body: %s", name, problem)
}

// checkHeaders compares the headers that every request has.
func checkHeaders(h http.Header, m *rpc.Message) *rpc.Error {
	if version := mcp.Version(m); version != "" {
		if err := compare(h[mcp.HeaderVersion], mcp.HeaderVersion, version, equal); err != nil {
			return err
		}
	}
	if err := compare(h[mcp.HeaderMethod], mcp.HeaderMethod, m.Method, equal); err != nil {
		return err
	}
	name, named := mcp.HeaderName(m)
	if !named {
		return nil
	}
	for _, key := range []string{"name", "uri", "taskId"} {
		if _, ok := m.Sole(key); !ok {
			return mismatch(mcp.HeaderSubject, "the body has "+key+" twice")
		}
	}
	if name == "" {
		return mismatch(mcp.HeaderSubject, "the body names nothing")
	}
	return compareEncoded(h[mcp.HeaderSubject], mcp.HeaderSubject, name, equal)
}

func equal(a, b string) bool { return a == b }

func equalNumbers(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return a == b || errA == nil && errB == nil && x == y && max(x, -x) < 1<<53
}

// compare checks that the values of the header name are just one, which is the same as want.
func compare(values []string, name, want string, same func(a, b string) bool) *rpc.Error {
	switch {
	case len(values) == 0:
		return mismatch(name, "it is missing")
	case len(values) > 1:
		return mismatch(name, "it is repeated")
	case !same(values[0], want):
		return mismatch(name, "they differ")
	}
	return nil
}

// compareEncoded is [compare] for a header that may be in Base64.
func compareEncoded(values []string, name, want string, same func(a, b string) bool) *rpc.Error {
	if len(values) == 1 {
		text, err := mcp.DecodeHeader(values[0])
		if err != nil {
			return mismatch(name, err.Error())
		}
		values = []string{text}
	}
	return compare(values, name, want, same)
}

// schemaMaxAge bounds how long a change to the tools goes unnoticed. A server
// tells of one only while some client listens.
const schemaMaxAge = 30 * time.Second

// schemas knows which arguments of a server's tools travel in headers too.
type schemas struct {
	catalog *mcp.Catalog[map[string][]mcp.HeaderParam]
	expires atomic.Int64 // Unix time
}

func newSchemas(server *rpc.Peer) *schemas {
	return &schemas{catalog: mcp.NewCatalog(server, func(tools []string) map[string][]mcp.HeaderParam {
		byTool := map[string][]mcp.HeaderParam{}
		for _, tool := range tools {
			// Clients drop a tool whose marks break the rules, so there is nothing to compare.
			if params, err := mcp.HeaderParams(tool); err == nil && params != nil {
				byTool[raw.String(tool, "name")] = params
			}
		}
		return byTool
	})}
}

func (s *schemas) forget() { s.catalog.Forget() }

// check compares the Mcp-Param headers of a request, for which it may have to
// ask the server for its tools.
func (s *schemas) check(ctx context.Context, h http.Header, m *rpc.Message) error {
	if m.Method == mcp.ListTools {
		s.forget() // so that we never know less than a client that has listed again
	}
	if m.Method != mcp.CallTool {
		return nil
	}
	now := time.Now()
	if now.Unix() >= s.expires.Load() {
		s.expires.Store(now.Add(schemaMaxAge).Unix())
		s.forget()
	}
	byTool, known := s.catalog.Peek()
	if !known {
		var err error
		byTool, err = s.catalog.Get(ctx, mcp.ParamsLike(m))
		if err != nil {
			return err
		}
	}
	for _, param := range byTool[raw.String(m.Member("name"))] {
		if err := checkParam(h, param, m); err != nil {
			return err
		}
	}
	return nil
}

func checkParam(h http.Header, param mcp.HeaderParam, m *rpc.Message) *rpc.Error {
	name := mcp.HeaderParamPrefix + param.Name
	arguments, once := m.Sole("arguments")
	want, wanted := param.Value(arguments)
	switch values := h.Values(name); {
	case !once || !sole(arguments, param.Path...):
		return mismatch(name, "the body has its argument twice")
	case !wanted && len(values) > 0:
		return mismatch(name, "the body has no such argument")
	case !wanted:
		return nil
	case strings.HasPrefix(raw.Get(arguments, param.Path...), `"`):
		return compareEncoded(values, name, want, equal)
	default:
		return compareEncoded(values, name, want, equalNumbers)
	}
}
