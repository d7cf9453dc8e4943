package httpd

import (
	"errors"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Decoders differ on which of two like keys they read. Whatever the front goes
// by must be there once, or the server could read another message than it has.

var errAmbiguous, _ = errors.AsType[*rpc.Error](mcp.ErrAmbiguous)

// certain reports whether every decoder finds the same kind, method and era in m.
func certain(m *rpc.Message) bool {
	if m.Kind == rpc.Invalid || m.Params == "" {
		return !m.Ambiguous && !slices.ContainsFunc(m.Parts, func(part *rpc.Message) bool { return !certain(part) })
	}
	meta, once := m.Sole("_meta")
	return !m.Ambiguous && once && sole(meta, mcp.KeyVersion)
}

// certainToShare is [certain] for what keeps apart the callers of a shared server.
func certainToShare(m *rpc.Message) bool {
	meta := m.Member("_meta")
	_, once := m.Sole("requestState")
	return once && sole(meta, "progressToken") && sole(meta, mcp.KeyCapabilities) && sole(meta, mcp.KeyLogLevel)
}

// sole reports whether every decoder finds the same value, or none, at a path of keys.
func sole(object string, path ...string) (ok bool) {
	for _, key := range path {
		if object, ok = raw.Sole(object, key); !ok {
			return false
		}
	}
	return true
}
