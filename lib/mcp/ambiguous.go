package mcp

import (
	"strings"

	"mcpipe/lib/rpc"
)

// ErrAmbiguous refuses a message that two readers could take for different
// ones, where what is decided or recorded here must bind the next.
var ErrAmbiguous error = &rpc.Error{Code: rpc.CodeInvalidRequest,
	Message: "the message has a repeated or oddly spelt key, so it is not certain what it asks; " +
		"give each key once, in lower case"}

// PlainMethod returns, in lower case, the method that the most lenient server would run.
func PlainMethod(method string) string {
	if method == CallTool {
		return method
	}
	method, _, _ = strings.Cut(method, "\x00")
	return strings.ToLower(strings.ToUpper(strings.TrimSpace(method)))
}
