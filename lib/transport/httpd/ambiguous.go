package httpd

import (
	"errors"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// If a key is repeated, some JSON decoders read the first and some the last. So each
// key that the front acts on must be there once, or the server could see another message.

var errAmbiguous, _ = errors.AsType[*rpc.Error](mcp.ErrAmbiguous)

// isUnambiguous reports whether every decoder finds the same kind, method and era in m.
func isUnambiguous(m *rpc.Message) bool {
	if m.Kind == rpc.Invalid || m.Params == "" {
		isAmbiguous := func(part *rpc.Message) bool { return !isUnambiguous(part) }
		return !m.Ambiguous && !slices.ContainsFunc(m.Parts, isAmbiguous)
	}
	meta, once := m.Sole("_meta")
	return !m.Ambiguous && once && sole(meta, mcp.KeyVersion)
}

// isUnambiguousToShare is [isUnambiguous] for what keeps apart the callers of a shared server.
func isUnambiguousToShare(m *rpc.Message) bool {
	meta := m.Member("_meta")
	_, once := m.Sole("requestState")
	return once && sole(meta, "progressToken") && sole(meta, mcp.KeyCapabilities) && sole(meta, mcp.KeyLogLevel)
}

// sole reports whether every decoder finds the same value, or none, at a path of keys.
func sole(object string, path ...string) (ok bool) {
	for _, key := range path {
		object, ok = raw.Sole(object, key)
		if !ok {
			return false
		}
	}
	return true
}
