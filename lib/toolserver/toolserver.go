// Package toolserver is the end that serves tools of our own. It knows only the
// newest revision of the protocol; the era stage gives it the older ones.
//
// Fill in a [Server] and use its Open method as an [rpc.End].
package toolserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A Server is a set of tools and resources. It must not change once it is open.
type Server struct {
	Info         mcp.Implementation
	Instructions string
	Tools        []Tool
	Resources    []Resource
	// Source, if set, has more tools and resources.
	Source Source
}

// A Source has tools and resources that take time to find. The handshake, for
// which clients wait only briefly, does not use it.
type Source interface {
	// Tools returns those to list. Meta is the _meta of the request, or "".
	Tools(ctx context.Context, meta string) ([]mcp.Tool, error)
	// Call is as [Tool.Run], for any tool, listed or not. It may return [ErrNotFound].
	Call(ctx context.Context, call *Call) (mcp.ToolResult, error)
	// Resources returns those to list.
	Resources(ctx context.Context) ([]mcp.Resource, error)
	// Read returns any resource, listed or not. It may return [ErrNotFound].
	Read(ctx context.Context, uri string) (mcp.Contents, error)
}

// ErrNotFound is how a [Source] says that it has no such tool or resource.
var ErrNotFound = errors.New("not found")

// A Tool is a definition with its code.
type Tool struct {
	mcp.Tool
	// Run serves one call, on a goroutine of its own, and returns soon after
	// ctx ends. Its error becomes a failed result, for the model to read.
	Run func(ctx context.Context, call *Call) (mcp.ToolResult, error) `json:"-"`
}

// A Resource is a definition with the code that gives its text.
type Resource struct {
	mcp.Resource
	Read func(ctx context.Context) (string, error) `json:"-"`
}

// A Call is one use of a tool.
type Call struct {
	Name      string
	Arguments string // a JSON object

	request *rpc.Message
	conn    *conn
}

// Decode reads the arguments into v, a pointer to a struct, and refuses unknown
// ones. Its error is in the words of the schema.
func (c *Call) Decode(v any) error {
	dec := json.NewDecoder(strings.NewReader(raw.EditMembers(c.Arguments, func(_, value string) string {
		return strings.TrimSuffix(value, ".0") // JSON Schema takes 1.0 for an integer
	})))
	dec.DisallowUnknownFields()
	err := dec.Decode(v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return fmt.Errorf("%s takes %s for %s, not this %s", c.Name, schemaType(wrong.Type), name, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("the arguments do not fit the schema of %s: %s", c.Name,
			strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func schemaType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "an integer"
}

// Progress tells the client how far the call is, if it asked. Progress must
// rise, and must not be reported once Run has returned.
func (c *Call) Progress(progress float64, message string) {
	token := c.request.ProgressToken()
	if _, open := c.conn.calls.Get(c.request.ID); token == "" || !open {
		return
	}
	c.conn.client.Send(rpc.NewNotification(mcp.Progress, raw.Object(
		"progressToken", string(token),
		"progress", strconv.FormatFloat(progress, 'f', -1, 64),
		"message", raw.Quote(message))).WithRelated(c.request.ID))
}
