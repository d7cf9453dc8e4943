package registry

// Clients check a list as a whole, and refuse all of it for one bad entry. That is
// so in the TypeScript SDK (ListToolsResultSchema), and in OpenCode, which uses it.
// Through us, one server's mistake would cost the user all the other servers.

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// optionalKinds has the first byte of each optional member's JSON text, by the protocol's schema.
var optionalKinds = map[string]string{
	"description": `"`, "title": `"`, "mimeType": `"`,
	"annotations": "{", "_meta": "{", "execution": "{", "icons": "[", "arguments": "[",
	"readOnlyHint": "tf", "destructiveHint": "tf", "idempotentHint": "tf", "openWorldHint": "tf",
}

// repair returns an entry of a list as every client accepts it. A valid one keeps its bytes.
func repair(list mcp.List, name, definition string) string {
	definition = dropMistyped(definition)
	if list.Key != "name" && !strings.HasPrefix(raw.Get(definition, "name"), `"`) {
		definition = raw.Set(definition, raw.Quote(name), "name")
	}
	if list != mcp.Tools {
		return definition
	}
	if annotations := raw.Get(definition, "annotations"); annotations != "" {
		definition = raw.Set(definition, dropMistyped(annotations), "annotations")
	}
	input := raw.Get(definition, "inputSchema")
	if valid := objectSchema(input); valid != input {
		definition = raw.Set(definition, valid, "inputSchema")
	}
	// An output schema is optional, and a guess at one could make clients refuse results.
	output := raw.Get(definition, "outputSchema")
	if output != "" && (objectSchema(output) != output || !compiles(output, output)) {
		definition = raw.Delete(definition, "outputSchema")
	}
	return definition
}

func dropMistyped(object string) string {
	for key, value := range raw.Members(object) {
		if kinds, known := optionalKinds[key]; known && !strings.Contains(kinds, value[:1]) {
			object = raw.Delete(object, key)
		}
	}
	return object
}

// objectSchema returns schema with the root that the protocol demands.
func objectSchema(schema string) string {
	if !strings.HasPrefix(schema, "{") {
		return `{"type":"object"}`
	}
	if raw.String(schema, "type") != "object" {
		schema = raw.Set(schema, `"object"`, "type")
	}
	switch properties := raw.Get(schema, "properties"); {
	case properties == "":
	case properties[0] != '{':
		schema = raw.Delete(schema, "properties")
	default:
		for name, property := range raw.Members(properties) {
			if property[0] != '{' {
				schema = raw.Set(schema, "{}", "properties", name)
			}
		}
	}
	if required := raw.Get(schema, "required"); required != "" && !isStrings(required) {
		schema = raw.Delete(schema, "required")
	}
	return schema
}

func isStrings(array string) bool {
	for item := range raw.Items(array) {
		if item[0] != '"' {
			return false
		}
	}
	return array[0] == '['
}

// compiles reports whether a part of the schema root is free of the usual reasons
// why a validator refuses one. The TypeScript SDK compiles every output schema as it lists.
func compiles(part, root string) bool {
	for key, value := range raw.Members(part) {
		var parts []string
		switch key {
		case "$ref":
			if !resolves(raw.String(value), root) {
				return false
			}
		case "type":
			names := slices.Collect(raw.Items(value))
			if value[0] != '[' {
				names = []string{value}
			}
			if slices.ContainsFunc(names, func(name string) bool { return !fold.IsType(raw.String(name)) }) {
				return false
			}
		case "required":
			if !isStrings(value) {
				return false
			}
		case "pattern": // Python's named groups and inline flags are not ECMAScript
			if strings.Contains(value, "(?P") || strings.Contains(value, "(?i)") {
				return false
			}
		case "properties", "$defs", "definitions":
			for _, schema := range raw.Members(value) {
				parts = append(parts, schema)
			}
		case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not":
			parts = slices.AppendSeq([]string{value}, raw.Items(value))
		}
		if slices.ContainsFunc(parts, func(schema string) bool { return !compiles(schema, root) }) {
			return false
		}
	}
	return true
}

// resolves reports whether a $ref is a JSON pointer (RFC 6901) to something in root.
func resolves(ref, root string) bool {
	ref, err := url.PathUnescape(ref)
	steps := strings.Split(ref, "/")
	if err != nil || steps[0] != "#" {
		return false
	}
	for _, step := range steps[1:] {
		items := slices.Collect(raw.Items(root))
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(items) {
			root = items[i]
		} else {
			root = raw.Get(root, strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	return root != ""
}
