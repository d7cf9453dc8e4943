package toolspec

import (
	"encoding/json"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// Schema returns the tool's input schema. It keeps to what every client and
// provider takes: one type for each property, items for each array, enums only
// of strings, and no references or alternatives.
func (s *Spec) Schema() json.RawMessage {
	if s.saved != nil {
		return json.RawMessage(s.saved.schema)
	}
	var properties, required []string
	for _, p := range s.Listed() {
		properties = append(properties, p.Name, p.schema())
		if p.Required {
			required = append(required, raw.Quote(p.Name))
		}
	}
	for _, l := range s.lists() {
		switch {
		case !slices.ContainsFunc(l.options, visible):
		case s.terse && l.before > 0:
			properties = append(properties, l.name, l.schema())
		default:
			properties = append(properties, l.name, described(l.schema(), l.description(s)))
		}
	}
	if s.terse {
		properties = append(properties, Stdin, stringSchema, Cwd, stringSchema)
	} else {
		properties = append(properties, Stdin, described(stringSchema, "Input text"), Cwd, described(stringSchema, "Folder to run in"))
	}
	schema := `{"type":"object","properties":` + raw.Object(properties...)
	if len(required) > 0 {
		schema += `,"required":` + raw.Array(required...)
	}
	return json.RawMessage(schema + `,"additionalProperties":false}`)
}

const stringSchema = `{"type":"string"}`

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }

func described(schema, description string) string {
	if description == "" {
		return schema
	}
	return schema[:len(schema)-1] + `,"description":` + raw.Quote(description) + `}`
}

// bareNote marks an option whose value is optional, whatever the budget.
const bareNote = `"" for no value`

func (p *Param) schema() string {
	schema, description := stringSchema, withNote(p.Description, "usage: ", p.usage)
	switch {
	case p.Value == helptext.None:
		return described(`{"type":"boolean"}`, description)
	case p.Words > 1:
		schema = arrayOf(schema)
		description = strings.TrimSuffix("Each ["+strings.Join(p.placeholders, ", ")+"]: "+description, ": ")
	case len(p.Choices) > 0 && p.Value == helptext.Required:
		schema = `{"type":"string","enum":` + raw.Marshal(p.Choices) + `}`
	case p.Value == helptext.Optional: // no enum, since some providers refuse "" in one
		note := strings.Join(append(slices.Clip(p.Choices), bareNote), ", ")
		if description == "" {
			description = note
		} else {
			description = withNote(description, "", note)
		}
	case p.Type == helptext.Integer, p.Type == helptext.Number:
		schema = `{"type":"` + string(p.Type) + `"}`
	}
	if p.Repeatable || p.Variadic {
		schema = arrayOf(schema)
	}
	return described(schema, description)
}
