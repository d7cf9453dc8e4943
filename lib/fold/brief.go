package fold

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"mcpipe/lib/raw"
)

// What a Brief keeps of a definition.
const (
	maxSummary    = 200 // characters
	maxParameters = 12
	maxChoices    = 200 // bytes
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
		required[raw.String(name)] = true
	}
	needed, optional := []Parameter{}, []Parameter{}
	for name, property := range raw.Members(raw.Get(schema, "properties")) {
		p := Parameter{
			Name: name, Type: strings.Join(Types(property), "|"), Required: required[name],
			Summary: Summary(raw.String(property, "description")),
		}
		if choices := raw.Get(property, "enum"); len(choices) <= maxChoices {
			p.Choices = json.RawMessage(choices)
		}
		if p.Required {
			needed = append(needed, p)
		} else {
			optional = append(optional, p)
		}
	}
	room := min(len(optional), max(0, maxParameters-len(needed)))
	return Brief{
		Name: t.Name, Summary: Summary(cmp.Or(raw.String(t.Definition, "description"), raw.String(t.Definition, "title"))),
		Parameters: append(needed, optional[:room]...), More: len(optional) - room,
	}
}

// Types returns the types that a schema names, itself or in its alternatives.
func Types(schema string) []string {
	var types []string
	for _, choice := range slices.Concat([]string{schema},
		slices.Collect(raw.Items(raw.Get(schema, "anyOf"))), slices.Collect(raw.Items(raw.Get(schema, "oneOf")))) {
		named := raw.Get(choice, "type")
		for _, item := range append(slices.Collect(raw.Items(named)), named) {
			if name := raw.String(item); name != "" && !slices.Contains(types, name) {
				types = append(types, name)
			}
		}
	}
	return types
}

// Summary returns the first sentence of a description, on one line and cut short if it is long.
func Summary(description string) string {
	first, _ := firstSentence(description)
	runes := []rune(strings.Join(strings.Fields(first), " "))
	if len(runes) > maxSummary {
		return string(runes[:maxSummary-1]) + "…"
	}
	return string(runes)
}

// firstSentence ends at a paragraph's end too, and not at the stop in "e.g. this".
func firstSentence(text string) (first, rest string) {
	text = strings.TrimSpace(text)
	end := len(text)
	for _, stop := range []string{"\n\n", ".\n", "。"} {
		if i := strings.Index(text[:end], stop); i >= 0 {
			end = i + len(stop)
		}
	}
	for i := 2; i+2 < end; i++ {
		if text[i] == '.' && text[i+1] == ' ' && text[i-2] != '.' && 'A' <= text[i+2] && text[i+2] <= 'Z' {
			end = i + 1
		}
	}
	return text[:end], text[end:]
}
