package mcp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// The headers of Streamable HTTP, spelt as net/http keys them.
const (
	HeaderSession     = "Mcp-Session-Id"
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderLastEvent   = "Last-Event-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderSubject     = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
)

// HeaderName returns what the Mcp-Name header of a request must say, before
// [EncodeHeader], and whether the request has one.
func HeaderName(m *rpc.Message) (string, bool) {
	switch {
	case m.Method == CallTool, m.Method == GetPrompt:
		return raw.String(m.Member("name")), true
	case m.Method == ReadResource:
		return raw.String(m.Member("uri")), true
	case strings.HasPrefix(m.Method, "tasks/"):
		id := raw.String(m.Member("taskId"))
		return id, id != ""
	}
	return "", false
}

const wrapperStart, wrapperEnd = "=?base64?", "?="

func unwrap(value string) (string, bool) {
	inner, started := strings.CutPrefix(value, wrapperStart)
	inner, ended := strings.CutSuffix(inner, wrapperEnd)
	return inner, started && ended
}

func unprintable(r rune) bool { return r < ' ' || r > '~' }

// EncodeHeader returns text as the value of an Mcp-Name or Mcp-Param header.
func EncodeHeader(text string) string {
	_, wrapped := unwrap(text)
	if wrapped || strings.ContainsFunc(text, unprintable) || strings.Trim(text, " ") != text {
		return wrapperStart + base64.StdEncoding.EncodeToString([]byte(text)) + wrapperEnd
	}
	return text
}

// DecodeHeader undoes [EncodeHeader].
func DecodeHeader(value string) (string, error) {
	if strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unprintable(r) }) {
		return "", errors.New("it has characters that must be sent as Base64")
	}
	inner, wrapped := unwrap(value)
	if !wrapped {
		return value, nil
	}
	text, err := base64.StdEncoding.Strict().DecodeString(inner)
	if err != nil {
		return "", errors.New("it is not valid Base64")
	}
	return string(text), nil
}

// A HeaderParam is an argument of a tool that travels in a header as well.
type HeaderParam struct {
	Name string   // of the header, after [HeaderParamPrefix]
	Path []string // of keys, from the arguments
}

const headerKeyword = "x-mcp-header"

// maxSchemaDepth bounds the search for marks, which reads a schema again at each level.
const maxSchemaDepth = 64

// HeaderParams returns the parameters that an entry of tools/list marks with
// x-mcp-header, or how a mark breaks the rules.
func HeaderParams(tool string) ([]HeaderParam, error) {
	found := marks{names: map[string]bool{}}
	found.walk(raw.Get(tool, "inputSchema"), nil, true, 0)
	return found.params, found.err
}

// marks holds the x-mcp-header keywords that a walk of a schema has found, up to the first fault.
type marks struct {
	params []HeaderParam
	names  map[string]bool // in lower case
	err    error
}

// walk takes a schema, which is direct if only "properties" lead to it.
func (f *marks) walk(schema string, path []string, direct bool, depth int) {
	if f.err != nil || !strings.Contains(schema, headerKeyword) {
		return
	}
	depth++
	if depth > maxSchemaDepth {
		f.err = fmt.Errorf("%s lies deeper than the limit of %d", headerKeyword, maxSchemaDepth)
	}
	for item := range raw.Items(schema) {
		f.walk(item, nil, false, depth)
	}
	for key, value := range raw.Members(schema) {
		switch key {
		case headerKeyword:
			f.add(HeaderParam{Name: raw.String(value), Path: path}, schema, direct)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for name, sub := range raw.Members(value) {
				f.walk(sub, append(slices.Clip(path), name), direct && key == "properties", depth)
			}
		case "const", "default", "enum", "examples": // data, not schemas
		default:
			f.walk(value, nil, false, depth)
		}
	}
}

func (f *marks) add(p HeaderParam, schema string, direct bool) {
	problem := ""
	switch {
	case f.err != nil:
		return
	case !IsToken(p.Name):
		problem = "is not a header name"
	case !direct || len(p.Path) == 0:
		problem = "is not on a plain property"
	case !slices.Contains([]string{`"string"`, `"integer"`, `"boolean"`}, typeOf(schema)):
		problem = "is not on a string, an integer or a boolean"
	case f.names[strings.ToLower(p.Name)]:
		problem = "is used twice"
	}
	if problem != "" {
		f.err = fmt.Errorf("%s %q %s", headerKeyword, p.Name, problem)
	}
	f.params, f.names[strings.ToLower(p.Name)] = append(f.params, p), true
}

// typeOf returns the JSON text of a schema's one type beside null.
func typeOf(schema string) string {
	kinds := raw.Edit(raw.Get(schema, "type"), func(kind string) string { return strings.TrimPrefix(kind, `"null"`) })
	return strings.Trim(kinds, "[ \t]")
}

// IsToken reports whether name can name an HTTP header.
func IsToken(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return unprintable(r) || strings.ContainsRune(` "(),/:;<=>?@[\]{}`, r)
	})
}

// Value returns what p's header must say for these arguments, before
// [EncodeHeader]. It reports false if there is to be no header.
func (p HeaderParam) Value(arguments string) (string, bool) {
	switch value := raw.Get(arguments, p.Path...); {
	case value == "" || value == "null" || value[0] == '{' || value[0] == '[':
		return "", false
	case value[0] == '"':
		return raw.String(value), true
	default:
		if n, err := strconv.ParseFloat(value, 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
			return strconv.FormatInt(int64(n), 10), true
		}
		return value, true
	}
}
