package remote

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// pinVersion holds a request to [Config.Version]. It refuses a request of the other
// era as a server of that revision would. That makes the era stage translate.
func (c *conn) pinVersion(x *exchange) *rpc.Error {
	switch m, forced := x.message, c.server.config.Version; {
	case forced == "":
	case forced >= mcp.Modern && m.Method == mcp.Initialize:
		refusal := mcp.UnsupportedVersion(raw.String(m.Params, "protocolVersion"))
		refusal.Message = "the server is held to protocol version " + forced +
			"; if it does not speak that, leave out -protocol-version"
		return refusal
	case forced < mcp.Modern && x.version != "":
		return rpc.Errorf(rpc.CodeMethodNotFound, "the server is held to protocol version %s", forced)
	case m.Method == mcp.Initialize:
		x.message = offer(m, forced)
	case x.version != "" && x.version != forced:
		x.message, x.version = m.WithParams(raw.Set(m.Params, raw.Quote(forced), "_meta", mcp.KeyVersion)), forced
	}
	return nil
}

func offer(hello *rpc.Message, version string) *rpc.Message {
	return hello.WithParams(raw.Set(hello.Params, raw.Quote(version), "protocolVersion"))
}

// retry returns an exchange to try in place of x, if the server rejected x for its
// protocol version or its headers, without running it. Otherwise it returns nil.
func (c *conn) retry(x *exchange, reply *rpc.Message) *exchange {
	refusal := reply.Err()
	if refusal == nil || reply.Unsent {
		return nil
	}
	again := &exchange{message: x.message, version: x.version, retries: x.retries + 1}
	switch {
	case x.message.Method == mcp.Initialize && x.version == "":
		version := nextOffer(raw.String(x.message.Params, "protocolVersion"), refusal)
		if version == "" || c.server.config.Version != "" || x.retries == len(mcp.OldRevisions) {
			return nil
		}
		diag.Debugf("the server refused the client's protocol version; offering %s", version)
		again.message = offer(x.message, version)
	case x.version == "" || x.retries > 0:
		return nil
	case refusal.Code == mcp.CodeHeaderMismatch && x.message.Method == mcp.CallTool:
		again.relist = true
	case refusal.Code != mcp.CodeUnsupportedVersion:
		return nil
	case !strings.Contains(raw.Get(refusal.Data, "supported"), raw.Quote(x.version)):
		return nil
	}
	return again
}

func aboutVersion(complaint string) bool {
	complaint = strings.ToLower(complaint)
	return strings.Contains(complaint, "protocol") && strings.Contains(complaint, "version")
}

// nextOffer returns the revision to offer a server that has refused a handshake:
// one that it names, or else the next older. An older one goes first, since the
// client is likelier to know it. It returns "" if the version was not at fault.
func nextOffer(refused string, refusal *rpc.Error) string {
	complaint := refusal.Message + refusal.Data
	modern := refusal.Code == mcp.CodeHeaderMismatch || strings.Contains(complaint, "_meta")
	if refusal.Code != mcp.CodeUnsupportedVersion && (modern || !aboutVersion(complaint)) {
		return ""
	}
	others := slices.DeleteFunc(slices.Clone(mcp.OldRevisions), func(v string) bool { return v == refused })
	named := slices.DeleteFunc(slices.Clone(others), func(v string) bool { return !strings.Contains(complaint, v) })
	if len(named) > 0 {
		others = named
	} else if strings.Contains(complaint, mcp.Modern) {
		return ""
	}
	return others[max(0, slices.IndexFunc(others, func(v string) bool { return v < refused }))]
}

// modernFields appends the headers that mirror a request of the new era.
func (c *conn) modernFields(x *exchange, header []field) []field {
	m := x.message
	header = append(header, field{mcp.HeaderVersion, x.version}, field{mcp.HeaderMethod, m.Method})
	name, named := mcp.HeaderName(m)
	if named {
		header = append(header, field{mcp.HeaderSubject, mcp.EncodeHeader(name)})
	}
	if m.Method != mcp.CallTool {
		return header
	}
	if x.relist { // toolHeaders.learn sees the pages as they pass
		x.uploaded()
		if _, err := mcp.FetchList(x.ctx, c.self, mcp.Tools, mcp.ParamsLike(m)); err != nil {
			diag.Debugf("listing the tools for their headers: %v", err)
		}
	}
	for _, param := range c.server.tools.of(name) {
		if value, ok := param.Value(m.Member("arguments")); ok {
			key := http.CanonicalHeaderKey(mcp.HeaderParamPrefix + param.Name)
			header = append(header, field{key, mcp.EncodeHeader(value)})
		}
	}
	return header
}

// toolHeaders knows which arguments of each tool go into headers.
type toolHeaders struct {
	mu     sync.Mutex
	params map[string][]mcp.HeaderParam
}

func (t *toolHeaders) of(tool string) []mcp.HeaderParam {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.params[tool]
}

// learn reads a page of tools, and returns it without those whose headers break
// the rules, as the protocol demands of an HTTP client.
func (t *toolHeaders) learn(reply *rpc.Message) *rpc.Message {
	learnt := map[string][]mcp.HeaderParam{}
	listed := raw.Get(reply.Result, "tools")
	kept := raw.Edit(listed, func(tool string) string {
		name := raw.String(tool, "name")
		params, err := mcp.HeaderParams(tool)
		if err != nil {
			diag.Printf("leaving out the tool %q: %s", name, strings.ReplaceAll(err.Error(), "\n", "; "))
			return ""
		}
		learnt[name] = params
		return tool
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.params == nil {
		t.params = map[string][]mcp.HeaderParam{}
	}
	for name, params := range learnt {
		if params == nil { // its name would keep the whole page in memory
			delete(t.params, name)
		} else {
			t.params[name] = params
		}
	}
	if kept == listed {
		return reply
	}
	return reply.WithResult(raw.Set(reply.Result, kept, "tools"))
}
