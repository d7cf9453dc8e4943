package toolserver

import (
	"context"
	"errors"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// answer returns the result of any request but a listen.
func (c *conn) answer(ctx context.Context, request *rpc.Message) (string, error) {
	if _, list := mcp.ListOf(request.Method); list {
		if err := mcp.CheckOnePage(request); err != nil {
			return "", err
		}
	}
	switch request.Method {
	case mcp.Discover:
		return c.discover(), nil
	case mcp.ListTools:
		return c.listTools(ctx, request.Member("_meta"))
	case mcp.CallTool:
		return c.call(ctx, request)
	case mcp.ListResources:
		return c.listResources(ctx)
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

func (s *Server) listTools(ctx context.Context, meta string) (result string, err error) {
	var tools []mcp.Tool
	if s.Source != nil {
		tools, err = s.Source.Tools(ctx, meta)
	}
	for _, tool := range s.Tools {
		tools = append(tools, tool.Tool)
	}
	return list(mcp.Tools, tools), err
}

func (s *Server) listResources(ctx context.Context) (result string, err error) {
	var resources []mcp.Resource
	if s.Source != nil {
		resources, err = s.Source.Resources(ctx)
	}
	for _, resource := range s.Resources {
		resources = append(resources, resource.Resource)
	}
	return list(mcp.Resources, resources), err
}

func (s *Server) discover() string {
	capabilities := `{"tools":{}}`
	if s.Source != nil || len(s.Resources) > 0 {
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
	result, err := c.run(ctx, call)
	if errors.Is(err, ErrNotFound) {
		return "", mcp.UnknownTool(call.Name)
	}
	if err != nil {
		result = mcp.Failure(err)
	}
	return raw.Marshal(result), nil
}

func (s *Server) run(ctx context.Context, call *Call) (mcp.ToolResult, error) {
	for _, tool := range s.Tools {
		if tool.Name == call.Name {
			return tool.Run(ctx, call)
		}
	}
	if s.Source == nil {
		return mcp.ToolResult{}, ErrNotFound
	}
	return s.Source.Call(ctx, call)
}

func (s *Server) read(ctx context.Context, uri string) (string, error) {
	contents, err := s.contents(ctx, uri)
	if errors.Is(err, ErrNotFound) {
		missing := rpc.Errorf(rpc.CodeInvalidParams, "resource %q not found; resources/list names them", uri)
		missing.Data = raw.Object("uri", raw.Quote(uri))
		return "", missing
	}
	return raw.Object("contents", raw.Array(raw.Marshal(contents))), err
}

func (s *Server) contents(ctx context.Context, uri string) (mcp.Contents, error) {
	for _, resource := range s.Resources {
		if resource.URI == uri {
			text, err := resource.Read(ctx)
			return mcp.Contents{URI: uri, MIMEType: resource.MIMEType, Text: &text}, err
		}
	}
	if s.Source == nil {
		return mcp.Contents{}, ErrNotFound
	}
	return s.Source.Read(ctx, uri)
}
