package fold

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/raw"
)

// What a Brief keeps of a definition.
const (
	maxSummary    = 200 // characters
	maxParameters = 12  // unless more are required
	maxRequired   = 100
	maxText       = 200 // bytes of a parameter's name, and of its choices
)

// A Brief is enough of a definition to choose a tool, and mostly to call it.
type Brief struct {
	Name       string      `json:"name"`
	Summary    string      `json:"summary"`
	Parameters []Parameter `json:"parameters"`                // required ones first
	More       int         `json:"more_parameters,omitempty"` // how many are left out
}

// A Parameter is one property of an input schema.
type Parameter struct {
	Name     string          `json:"name"`
	Type     string          `json:"type,omitempty"`
	Required bool            `json:"required,omitempty"`
	Summary  string          `json:"summary,omitempty"`
	Choices  json.RawMessage `json:"enum,omitempty"`
}

// Brief returns t in short.
func (t Tool) Brief() Brief {
	schema := raw.Get(t.Definition, "inputSchema")
	required := map[string]bool{}
	for name := range raw.Items(raw.Get(schema, "required")) {
		if len(required) < maxRequired {
			required[raw.String(name)] = true
		}
	}
	needed, optional, count := []Parameter{}, []Parameter{}, 0
	for name, property := range raw.Members(raw.Get(schema, "properties")) {
		count++
		switch {
		case len(name) > maxText:
		case required[name]:
			needed = append(needed, parameter(name, property, true))
			delete(required, name)
		case len(optional) < maxParameters:
			optional = append(optional, parameter(name, property, false))
		}
	}
	optional = optional[:min(len(optional), max(0, maxParameters-len(needed)))]
	description := cmp.Or(raw.String(t.Definition, "description"), raw.String(t.Definition, "title"))
	return Brief{
		Name: t.Name, Summary: Summary(description),
		Parameters: append(needed, optional...), More: count - len(needed) - len(optional),
	}
}

func parameter(name, schema string, required bool) Parameter {
	p := Parameter{
		Name: name, Type: strings.Join(Types(schema), "|"), Required: required,
		Summary: Summary(raw.String(schema, "description")),
	}
	if choices := raw.Get(schema, "enum"); len(choices) <= maxText {
		p.Choices = json.RawMessage(choices)
	}
	return p
}

// IsType reports whether JSON Schema has a type of this name.
func IsType(name string) bool {
	return slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object", "null"}, name)
}

// Types returns the JSON types that a schema names, itself or in its alternatives.
func Types(schema string) []string {
	var types []string
	note := func(item string) {
		name := raw.String(item)
		if IsType(name) && !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	for _, choices := range []string{raw.Array(schema), raw.Get(schema, "anyOf"), raw.Get(schema, "oneOf")} {
		for choice := range raw.Items(choices) {
			named := raw.Get(choice, "type")
			note(named)
			for item := range raw.Items(named) {
				note(item)
			}
		}
	}
	return types
}

// Summary returns the first sentence of a description, on one line and cut short if it is long.
func Summary(description string) string {
	const enough = 20 * maxSummary // bytes
	first, _ := text.FirstSentence(description[:min(len(description), enough)])
	runes := []rune(strings.Join(strings.Fields(first), " "))
	if len(runes) > maxSummary {
		return string(runes[:maxSummary-1]) + "…"
	}
	return string(runes)
}
