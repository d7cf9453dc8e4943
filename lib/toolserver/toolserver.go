// Package toolserver is the end that serves tools of our own. It knows only the
// new era; the era stage gives it the older revisions.
package toolserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A Server is a fixed set of tools and resources. It must not change once it is ready.
type Server struct {
	Info         mcp.Implementation
	Instructions string
	Tools        []Tool
	Resources    []Resource
	// Ready, if set, returns once Tools and Resources are in place. Every request
	// waits for it but the handshake, for which clients have little patience.
	Ready func(ctx context.Context) error
	// Unknown, if set, is told of each call that is refused because it names no tool.
	Unknown func(call *Call)
}

// A Tool is a definition with its code.
type Tool struct {
	mcp.Tool
	// Run serves one call, on a goroutine of its own, and returns soon after
	// ctx ends. Its error becomes a failed result, for the model to read.
	Run func(ctx context.Context, call *Call) (mcp.ToolResult, error) `json:"-"`
	// Hidden leaves the tool out of the list. Run still gets calls to it, and can say why it refuses.
	Hidden bool `json:"-"`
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
		return fmt.Errorf("the arguments do not fit the schema of %s: %s", c.Name, strings.TrimPrefix(err.Error(), "json: "))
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

// answer returns the result of any request but a listen.
func (c *conn) answer(ctx context.Context, request *rpc.Message) (string, error) {
	if _, list := mcp.ListOf(request.Method); list {
		if err := mcp.CheckOnePage(request); err != nil {
			return "", err
		}
	}
	if request.Method == mcp.Discover {
		return c.discover(), nil
	}
	if c.Ready != nil {
		if err := c.Ready(ctx); err != nil {
			return "", err
		}
	}
	switch request.Method {
	case mcp.ListTools:
		return list(mcp.Tools, slices.DeleteFunc(slices.Clone(c.Tools), func(t Tool) bool { return t.Hidden })), nil
	case mcp.CallTool:
		return c.call(ctx, request)
	case mcp.ListResources:
		return list(mcp.Resources, c.Resources), nil
	case mcp.ListTemplates:
		return list[Resource](mcp.Templates, nil), nil
	case mcp.ReadResource:
		return c.read(ctx, raw.String(request.Params, "uri"))
	}
	return "", rpc.Errorf(rpc.CodeMethodNotFound, "unknown method %q", request.Method)
}

func list[T any](kind mcp.List, entries []T) string {
	return raw.Object(kind.Member, raw.Marshal(append([]T{}, entries...)))
}

func (s *Server) discover() string {
	capabilities := `{"tools":{}}`
	if s.Ready != nil || len(s.Resources) > 0 {
		capabilities = raw.Set(capabilities, "{}", "resources")
	}
	result := raw.Object("supportedVersions", raw.Array(raw.Quote(mcp.Modern)), "capabilities", capabilities)
	if s.Instructions != "" {
		result = raw.Set(result, raw.Quote(s.Instructions), "instructions")
	}
	return result
}

func (c *conn) call(ctx context.Context, request *rpc.Message) (string, error) {
	name, soleName := request.Sole("name")
	arguments, soleArguments := request.Sole("arguments")
	call := &Call{Name: raw.String(name), Arguments: arguments, request: request, conn: c}
	switch {
	case !soleName || !soleArguments:
		return "", rpc.Errorf(rpc.CodeInvalidParams, `"name" and "arguments" must each be given once, in lower case`)
	case arguments == "" || arguments == "null":
		call.Arguments = "{}"
	case arguments[0] != '{':
		return "", rpc.Errorf(rpc.CodeInvalidParams, `"arguments" must be an object`)
	}
	for _, tool := range c.Tools {
		if tool.Name == call.Name {
			result, err := tool.Run(ctx, call)
			if err != nil {
				result = mcp.Failure(err)
			}
			return raw.Marshal(result), nil
		}
	}
	if c.Unknown != nil {
		c.Unknown(call)
	}
	return "", mcp.UnknownTool(call.Name)
}

func (s *Server) read(ctx context.Context, uri string) (string, error) {
	for _, resource := range s.Resources {
		if resource.URI == uri {
			text, err := resource.Read(ctx)
			contents := mcp.Contents{URI: uri, MIMEType: resource.MIMEType, Text: &text}
			return raw.Object("contents", raw.Array(raw.Marshal(contents))), err
		}
	}
	err := rpc.Errorf(rpc.CodeInvalidParams, "resource %q not found; resources/list names them", uri)
	err.Data = raw.Object("uri", raw.Quote(uri))
	return "", err
}
