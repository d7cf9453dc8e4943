package app

import (
	"io"

	"mcpipe/lib/internal/diag"
)

// Stderr returns the standard error as a writer that a stalled reader cannot block.
func Stderr() io.Writer { return diag.Stderr }

// Logf writes one line on stderr, after the program's name. The message is
// lower case, has no full stop and holds no secret.
func Logf(format string, args ...any) { diag.Printf(format, args...) }

// Debugging reports whether -debug or MCP_DEBUG is on.
func Debugging() bool { return diag.Debugging() }

// Silence stops all diagnostics but those that the user must act on.
func Silence() { diag.Silence() }
