package toolspec

import (
	"encoding/json"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// argvDescription starts as fold.ArgvDescription does. The stages in front know the property by that.
const argvDescription = "Words after the command, for what properties cannot say; not beside them"

// A property is one entry of a schema.
type property struct {
	name, schema string
	rank         float64 // how much a model needs to see it
}

// The ranks of properties. Those of options lie between the last two.
const (
	rankAlways  = 1000
	rankOperand = 100
	rankTimeout = 90
	rankList    = 80
	rankParent  = 0.1
)

// Schema returns the tool's whole input schema, as it is saved. It keeps to what
// every client and provider takes: one type for each property, items for each
// array, enums only of strings, and no references or alternatives.
func (s *Spec) Schema() json.RawMessage {
	if s.saved != nil {
		return json.RawMessage(s.saved.schema)
	}
	var required []string
	for _, p := range s.Listed() {
		if p.Required {
			required = append(required, raw.Quote(p.Name))
		}
	}
	schema := objectOf(s.properties(), true)
	if len(required) > 0 {
		schema = raw.Set(schema, raw.Array(required...), "required")
	}
	return json.RawMessage(schema)
}

// objectOf returns the schema with these properties. If it is closed, a client may refuse any other.
func objectOf(properties []property, closed bool) string {
	var pairs []string
	for _, p := range properties {
		pairs = append(pairs, p.name, p.schema)
	}
	schema := `{"type":"object","properties":` + raw.Object(pairs...)
	if closed {
		schema += `,"additionalProperties":false`
	}
	return schema + "}"
}

// properties returns all of the tool's, in the order of its schema.
func (s *Spec) properties() []property {
	var all []property
	add := func(name, schema string, rank float64) {
		if s.saved != nil {
			schema = s.saved.properties[name].schema
		}
		all = append(all, property{name, schema, rank})
	}
	for _, p := range filter(s.Operands, listed) {
		add(p.Name, p.schema(), rankOperand)
	}
	options := filter(s.Options, listed)
	for i, p := range options {
		add(p.Name, p.schema(), p.rank(i, len(options)))
	}
	for _, l := range s.lists() {
		rank := float64(rankList)
		if l.before > 0 {
			rank = rankParent
		}
		if slices.ContainsFunc(l.options, visible) {
			add(l.name, described(l.schema(), l.description(s)), rank)
		}
	}
	for _, p := range []property{
		{Argv, described(arrayOf(stringSchema), argvDescription), rankAlways},
		{Stdin, stringSchema, rankAlways},
		{Cwd, stringSchema, rankAlways},
		{Timeout, numberSchema, rankTimeout},
	} {
		if s.Has(p.name) {
			add(p.name, p.schema, p.rank)
		}
	}
	return all
}

const (
	stringSchema = `{"type":"string"}`
	numberSchema = `{"type":"number"}`
)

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
