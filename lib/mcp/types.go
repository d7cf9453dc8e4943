package mcp

import (
	"encoding/json"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// These types are for what we write ourselves. What others wrote stays raw.

// An Implementation names a client or a server.
type Implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// A Tool is an entry of tools/list.
type Tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  *Annotations    `json:"annotations,omitempty"`
	Meta         json.RawMessage `json:"_meta,omitempty"`
}

// Annotations tell a client what a tool may do. All are written, since two default to true.
type Annotations struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Destructive bool `json:"destructiveHint"`
	OpenWorld   bool `json:"openWorldHint"`
}

// A Resource is an entry of resources/list.
type Resource struct {
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mimeType,omitempty"`
}

// A ToolResult is the result of tools/call. Clients show the model only one of
// Content and Structured, so each must hold the whole answer.
type ToolResult struct {
	Content    []Content `json:"content"`
	Structured any       `json:"structuredContent,omitempty"` // a struct
	IsError    bool      `json:"isError,omitempty"`
}

// Content is one block of a result: "text", "image", "audio", "resource" or "resource_link".
type Content struct {
	Type     string    `json:"type"`
	Text     *string   `json:"text,omitempty"`
	Data     []byte    `json:"data,omitempty"`
	MIMEType string    `json:"mimeType,omitempty"`
	Resource *Contents `json:"resource,omitempty"`
	URI      string    `json:"uri,omitempty"`  // of a link
	Name     string    `json:"name,omitempty"` // of a link
}

// Contents is what a resource holds: Text or Blob.
type Contents struct {
	URI      string  `json:"uri"`
	MIMEType string  `json:"mimeType,omitempty"`
	Text     *string `json:"text,omitempty"`
	Blob     []byte  `json:"blob,omitempty"`
}

// Text returns a block of text.
func Text(text string) Content { return Content{Type: "text", Text: &text} }

// Structured returns a result that holds v, a struct, in both forms.
func Structured(v any) ToolResult {
	text := raw.Marshal(v)
	return ToolResult{Content: []Content{Text(text)}, Structured: json.RawMessage(text)}
}

// Failure returns the result of a failed call. The model reads it, so it
// should say how to correct the call.
func Failure(err error) ToolResult {
	return ToolResult{Content: []Content{Text(err.Error())}, IsError: true}
}

// UnknownTool returns the error for a call to a tool that is not listed.
func UnknownTool(name string) *rpc.Error {
	return rpc.Errorf(rpc.CodeInvalidParams, "unknown tool %q; tools/list names those that can be called", name)
}
