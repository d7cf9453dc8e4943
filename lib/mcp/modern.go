package mcp

import (
	"strings"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Version returns the revision that a request of the new era states, and ""
// for any other message.
func Version(m *rpc.Message) string {
	if m.Kind == rpc.Response {
		return ""
	}
	return raw.String(m.Member("_meta"), KeyVersion)
}

// Stamp returns params as those of a request of the new era. Capabilities and
// clientInfo are JSON text, and clientInfo may be "".
func Stamp(params, capabilities, clientInfo string) string {
	meta := raw.Set(raw.Get(params, "_meta"), `"`+Modern+`"`, KeyVersion)
	meta = raw.Set(meta, capabilities, KeyCapabilities)
	if clientInfo != "" {
		meta = raw.Set(meta, clientInfo, KeyClientInfo)
	}
	return raw.Set(params, meta, "_meta")
}

// ParamsLike returns the params for a request of our own in the era of a client's
// request. In the new era that is the _meta that every request needs. In the old it is "".
func ParamsLike(request *rpc.Message) string {
	if Version(request) == "" {
		return ""
	}
	meta := request.Member("_meta")
	return raw.Object("_meta", raw.Object(
		KeyVersion, raw.Get(meta, KeyVersion),
		KeyCapabilities, raw.Get(meta, KeyCapabilities),
		KeyClientInfo, raw.Get(meta, KeyClientInfo)))
}

// CheckModern returns the error that a server of the new era owes a request
// whose _meta is missing or states another revision, and otherwise nil.
func CheckModern(request *rpc.Message) *rpc.Error {
	meta := request.Member("_meta")
	version, capabilities := raw.String(meta, KeyVersion), raw.Get(meta, KeyCapabilities)
	switch {
	case request.Method == Initialize && version == "":
		return UnsupportedVersion(raw.String(request.Params, "protocolVersion"))
	case version == "":
		return rpc.Errorf(rpc.CodeInvalidParams, "params._meta lacks %s", KeyVersion)
	case version != Modern:
		return UnsupportedVersion(version)
	case !strings.HasPrefix(capabilities, "{"):
		return rpc.Errorf(rpc.CodeInvalidParams, "params._meta lacks %s", KeyCapabilities)
	case len(capabilities) > 1<<20: // they are decoded, compared and kept
		return rpc.Errorf(rpc.CodeInvalidParams, "%s is over the limit of 1 MiB", KeyCapabilities)
	}
	return nil
}

// UnsupportedVersion returns the refusal of a revision by a server of the new era.
func UnsupportedVersion(requested string) *rpc.Error {
	err := rpc.Errorf(CodeUnsupportedVersion, "protocol version %q is not supported; use %s", requested, Modern)
	err.Data = raw.Object("supported", raw.Array(raw.Quote(Modern)), "requested", raw.Quote(requested))
	return err
}

// IsModernError reports whether only a server of the new era gives this error.
func IsModernError(err *rpc.Error) bool {
	return err != nil && CodeUnsupportedVersion <= err.Code && err.Code <= CodeHeaderMismatch
}

// Finish returns result with what the new era asks of a complete result of
// method. ServerInfo is JSON text, or "".
func Finish(method, result, serverInfo string) string {
	result = raw.Set(result, `"complete"`, "resultType")
	if _, list := ListOf(method); list || method == Discover || method == ReadResource {
		result = raw.Set(raw.Set(result, "0", "ttlMs"), `"private"`, "cacheScope")
	}
	if serverInfo != "" {
		result = raw.Set(result, serverInfo, "_meta", KeyServerInfo)
	}
	return result
}

// Answer returns our own response to request, in the request's era.
func Answer(request *rpc.Message, result string) *rpc.Message {
	if Version(request) != "" {
		result = Finish(request.Method, result, "")
	}
	return request.Reply(result)
}

// AnswerList is [Answer] with all of a list on one page. Meta is JSON text, or
// "". The entries may come to megabytes, and are copied once.
func AnswerList(request *rpc.Message, list List, entries []string, meta string) *rpc.Message {
	empty := Answer(request, raw.Object("_meta", meta, list.Member, "[]")).Text
	at := strings.LastIndexByte(empty, ']')
	parts := append(make([]string, 0, 2*len(entries)+2), empty[:at])
	for i, entry := range entries {
		if i > 0 {
			parts = append(parts, ",")
		}
		parts = append(parts, entry)
	}
	return rpc.Parse(strings.Join(append(parts, empty[at:]), ""))
}

// CheckOnePage returns the error for a request that has a cursor into a list
// that has only one page, and otherwise nil.
func CheckOnePage(request *rpc.Message) error {
	if raw.String(request.Params, "cursor") != "" {
		return rpc.Errorf(rpc.CodeInvalidParams, "unknown cursor: this list has one page")
	}
	return nil
}
