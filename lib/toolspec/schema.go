package toolspec

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"mcpipe/lib/helptext"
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
		if slices.ContainsFunc(l.options, visible) {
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
	schema, description := stringSchema, p.Description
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

// manyTools is the number of tools past which what they share is not worth describing in each.
const manyTools = 10

// Fit drops descriptions of options until the schemas of specs come to at most
// budget bytes, or none is left. Each tool keeps those of its commonest options
// the longest.
func Fit(specs []*Spec, budget int) {
	type ranked struct {
		*Param
		rank int
	}
	var all []ranked
	for _, s := range specs {
		s.terse = len(specs) > manyTools
		budget -= len(s.Schema())
		options := filter(s.Options, func(p *Param) bool { return !p.Unlisted && !p.Hidden })
		slices.SortStableFunc(options, func(a, b *Param) int { return cmp.Or(a.tier()-b.tier(), a.shortest()-b.shortest()) })
		for i, p := range options {
			all = append(all, ranked{p, i})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(b.tier()-a.tier(), b.rank-a.rank) })
	for _, p := range all {
		if budget >= 0 {
			return
		}
		budget += len(p.schema())
		p.Description = ""
		budget -= len(p.schema())
	}
}

// tier is 0 for the options that most need their descriptions: those of the
// short help, and those whose name is only a letter and says nothing.
func (p *Param) tier() int {
	if len(p.Name) == 1 {
		return 0
	}
	return p.rarity
}

// shortest is low for an option that is common enough to have been given a
// letter, and lowest for one that has only that.
func (p *Param) shortest() int {
	switch {
	case len(p.Name) == 1:
		return 0
	case slices.ContainsFunc(p.Flags, func(flag string) bool { return len(flag) == 2 }):
		return 1
	}
	return 2
}
