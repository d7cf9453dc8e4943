// Package mcp names the parts of the Model Context Protocol.
//
// The protocol has two eras. In the old one, which is four revisions, a
// conversation opens with a handshake and both sides send requests. In the new
// one each request stands alone and only the client sends them.
//
// This file has the names of methods, keys and codes. modern.go reads and writes
// the new era's _meta, and [Dial] is a small client.
package mcp

import "slices"

// The revisions. Being dates, they compare as strings.
const (
	Rev20241105 = "2024-11-05"
	Rev20250326 = "2025-03-26"
	Rev20250618 = "2025-06-18"
	Rev20251125 = "2025-11-25"
	Rev20260728 = "2026-07-28"

	LatestOld = Rev20251125
	Modern    = Rev20260728
)

// OldRevisions lists the revisions that have a handshake, newest first.
var OldRevisions = []string{Rev20251125, Rev20250618, Rev20250326, Rev20241105}

// Negotiate returns the revision with which we answer a handshake that asks for requested.
func Negotiate(requested string) string {
	if slices.Contains(OldRevisions, requested) {
		return requested
	}
	return LatestOld
}

// Requests of a client.
const (
	Initialize    = "initialize"
	Ping          = "ping"
	Discover      = "server/discover"
	Listen        = "subscriptions/listen"
	ListTools     = "tools/list"
	CallTool      = "tools/call"
	ListPrompts   = "prompts/list"
	GetPrompt     = "prompts/get"
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	ReadResource  = "resources/read"
	Subscribe     = "resources/subscribe"
	Unsubscribe   = "resources/unsubscribe"
	Complete      = "completion/complete"
	SetLevel      = "logging/setLevel"
)

// Requests of a server.
const (
	ListRoots = "roots/list"
	Sample    = "sampling/createMessage"
	Elicit    = "elicitation/create"
)

// Notifications. Cancellation is in package rpc, beside the table of open calls.
const (
	Initialized         = "notifications/initialized"
	Progress            = "notifications/progress"
	Log                 = "notifications/message"
	Acknowledged        = "notifications/subscriptions/acknowledged"
	ToolsChanged        = "notifications/tools/list_changed"
	PromptsChanged      = "notifications/prompts/list_changed"
	ResourcesChanged    = "notifications/resources/list_changed"
	ResourceUpdated     = "notifications/resources/updated"
	RootsChanged        = "notifications/roots/list_changed"
	ElicitationComplete = "notifications/elicitation/complete"
)

// Keys of _meta in the new era.
const (
	KeyVersion      = "io.modelcontextprotocol/protocolVersion"
	KeyCapabilities = "io.modelcontextprotocol/clientCapabilities"
	KeyClientInfo   = "io.modelcontextprotocol/clientInfo"
	KeyLogLevel     = "io.modelcontextprotocol/logLevel"
	KeyServerInfo   = "io.modelcontextprotocol/serverInfo"
	KeySubscription = "io.modelcontextprotocol/subscriptionId"
)

// Error codes beyond those of JSON-RPC.
const (
	CodeResourceNotFound   = -32002 // old era
	CodeHeaderMismatch     = -32020
	CodeCapabilityRequired = -32021
	CodeUnsupportedVersion = -32022
	CodeURLElicitation     = -32042 // 2025-11-25 only
)

// A List describes one of the four paged lists.
type List struct {
	Method     string
	Member     string // of the result, holding the entries
	Key        string // of an entry, identifying it
	Capability string // that a server declares for it
	Changed    string // the notification that it has changed
	Filter     string // the key with which a listen asks for that notification
}

// The paged lists.
var (
	Tools     = List{ListTools, "tools", "name", "tools", ToolsChanged, "toolsListChanged"}
	Prompts   = List{ListPrompts, "prompts", "name", "prompts", PromptsChanged, "promptsListChanged"}
	Resources = List{ListResources, "resources", "uri", "resources", ResourcesChanged, "resourcesListChanged"}
	Templates = List{ListTemplates, "resourceTemplates", "uriTemplate", "resources", ResourcesChanged, Resources.Filter}

	Lists = []List{Tools, Prompts, Resources, Templates}
)

// ListOf returns the list that a method asks for.
func ListOf(method string) (List, bool) {
	for _, list := range Lists {
		if list.Method == method {
			return list, true
		}
	}
	return List{}, false
}
