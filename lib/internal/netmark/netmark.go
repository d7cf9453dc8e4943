// Package netmark marks the sandboxed processes that share the host's network,
// so that a server on loopback can tell them from the user's own programs.
//
// The mark is a finite hard limit on file locks. Linux has ignored that limit
// since 2.4.25 (getrlimit(2)). Children inherit it, and only a process with
// CAP_SYS_RESOURCE on the host can raise it again. Other systems have no mark.
//
// The sandbox calls [Set], and mcp-http calls [Has].
package netmark
