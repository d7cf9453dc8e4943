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
	if _, wrapped := unwrap(text); wrapped || strings.ContainsFunc(text, unprintable) || strings.Trim(text, " ") != text {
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

// HeaderParams returns the parameters that an entry of tools/list marks with
// x-mcp-header, or how a mark breaks the rules.
func HeaderParams(tool string) ([]HeaderParam, error) {
	var params []HeaderParam
	err := collectParams(raw.Get(tool, "inputSchema"), nil, true, &params)
	return params, err
}

// collectParams walks a schema, which is direct if only "properties" lead to it.
func collectParams(schema string, path []string, direct bool, params *[]HeaderParam) error {
	if !strings.Contains(schema, headerKeyword) {
		return nil
	}
	var err error
	for item := range raw.Items(schema) {
		err = errors.Join(err, collectParams(item, nil, false, params))
	}
	for key, value := range raw.Members(schema) {
		switch key {
		case headerKeyword:
			param := HeaderParam{Name: raw.String(value), Path: path}
			err = errors.Join(err, param.check(schema, direct, *params))
			*params = append(*params, param)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for name, sub := range raw.Members(value) {
				err = errors.Join(err, collectParams(sub, append(slices.Clip(path), name), direct && key == "properties", params))
			}
		case "const", "default", "enum", "examples": // data, not schemas
		default:
			err = errors.Join(err, collectParams(value, nil, false, params))
		}
	}
	return err
}

func (p HeaderParam) check(schema string, direct bool, earlier []HeaderParam) error {
	kind := raw.Get(schema, "type")
	if kinds := slices.DeleteFunc(slices.Collect(raw.Items(kind)), func(k string) bool { return k == `"null"` }); len(kinds) == 1 {
		kind = kinds[0]
	}
	problem := ""
	switch {
	case !IsToken(p.Name):
		problem = "is not a header name"
	case !direct || len(p.Path) == 0:
		problem = "is not on a plain property"
	case kind != `"string"` && kind != `"integer"` && kind != `"boolean"`:
		problem = "is not on a string, an integer or a boolean"
	case slices.ContainsFunc(earlier, func(e HeaderParam) bool { return strings.EqualFold(e.Name, p.Name) }):
		problem = "is used twice"
	default:
		return nil
	}
	return fmt.Errorf("%s %q %s", headerKeyword, p.Name, problem)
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
