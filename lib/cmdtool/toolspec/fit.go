package toolspec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// fullHelp is the property of a tool that has more properties than its schema shows.
var fullHelp = property{FullHelp, described(`{"type":"boolean"}`, "List all options"), rankAlways}

// Fit returns the schemas that a client is to see, which come to at most budget
// bytes. If the whole schemas are larger, descriptions are cut short and then the
// least needed properties are left out. A call can still give those.
//
// No property is required, since argv can replace them all. A saved tool without
// argv keeps its schema, as it would have no way to say what was left out.
func Fit(specs []*Spec, budget int) []json.RawMessage {
	tools := make([][]property, len(specs))
	schemas := make([]json.RawMessage, len(specs))
	size := 0
	for i, s := range specs {
		schemas[i] = s.Schema()
		if s.Has(Argv) {
			tools[i] = s.properties()
			schemas[i] = s.listing(tools[i], true)
		}
		size += len(schemas[i])
	}
	if size <= budget {
		return schemas
	}
	var items []item
	for i, properties := range tools {
		if properties == nil {
			budget -= len(schemas[i])
			continue
		}
		budget -= len(specs[i].listing(nil, false))
		items = append(items, itemsOf(properties)...)
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(b.rank, a.rank) })
	for _, it := range items {
		cost := len(it.schema) - len(it.of.schema)
		if it.of.schema == "" {
			cost += len(it.of.name) + len(`"":,`)
		}
		if cost <= budget || it.rank == rankAlways {
			it.of.schema, budget = it.schema, budget-cost
		}
	}
	for i, properties := range tools {
		if count := len(properties); count > 0 {
			kept := slices.DeleteFunc(properties, func(p property) bool { return p.schema == "" })
			schemas[i] = specs[i].listing(kept, len(kept) == count)
		}
	}
	return schemas
}

// An item is one thing to spend the budget on: a property, or its description.
type item struct {
	of     *property
	schema string // what the property's becomes
	rank   float64
}

// itemsOf empties the schemas of one tool's properties, and returns the items that fill them again.
func itemsOf(properties []property) []item {
	var items []item
	for i := range properties {
		p := &properties[i]
		items = append(items, item{p, p.clipped(), p.rank})
		p.schema = ""
	}
	// Each further option of one tool counts for less, so that no tool takes all.
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(b.rank, a.rank) })
	for i := range items {
		it := &items[i]
		if it.rank >= rankList {
			continue
		}
		it.rank -= math.Log2(float64(i + 1))
		// A switch's name says much, so its description can wait.
		if len(it.of.name) > 3 && raw.String(it.schema, "type") == "boolean" &&
			!strings.Contains(it.schema, "If false") {
			items = append(items, item{it.of, it.schema, it.rank - 3})
			items[i].schema = raw.Delete(items[i].schema, "description")
		}
	}
	return items
}

// listing returns the schema with these properties, which are all of the tool's if whole is set.
func (s *Spec) listing(properties []property, whole bool) json.RawMessage {
	whole = whole && !s.unread
	if !whole {
		properties = append(slices.Clip(properties), fullHelp)
	}
	return json.RawMessage(objectOf(properties, whole))
}

// commonWords are names that many programs give to their everyday options.
var commonWords = strings.Fields(`all output format file recursive force message name type count number list json
	dry_run filter since until limit max_count sort reverse ignore_case exclude include delete global directory user
	author short long oneline stat header data in out grep graph tree cached staged name_only check config run tags`)

// rank says how likely a model is to want the option at index i of n, from 0 to 12.
// Help gives common options a letter too, mentions them often and lists them early.
func (p *Param) rank(i, n int) float64 {
	rank := 1 - float64(i)/float64(n) + min(math.Log2(float64(1+p.mentions)), 3)*2/3
	hasLetter := slices.ContainsFunc(p.Flags, func(flag string) bool { return len(flag) == 2 })
	switch {
	case p.Name == "help" || p.Name == "version" || mentionsAny(p.Description, "deprecated", "obsolete"):
		return 0
	case p.source == helptext.FromTopic && !hasLetter:
		rank /= 2
	case hasLetter:
		rank += 2
	}
	if p.source == helptext.FromHelp {
		rank++
	}
	if slices.Contains(commonWords, p.Name) {
		rank += 5
	}
	return rank
}

func mentionsAny(description string, words ...string) bool {
	description = strings.ToLower(description)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(description, word) })
}

// clipped returns the schema with an option's description cut to its first words.
// The notes that say how to give a value stay.
func (p property) clipped() string {
	const limit = 56
	description, _, _ := strings.Cut(raw.String(p.schema, "description"), " (usage: ")
	isOwn := p.rank >= rankList && p.rank != rankOperand // the words are ours, and all needed
	switch {
	case description == "", isOwn, strings.Contains(p.schema, "must match"):
		return p.schema
	case len(description) <= limit:
		return raw.Set(p.schema, raw.Quote(description), "description")
	}
	end := strings.LastIndex(description[:limit-len("...")], " ")
	short := strings.TrimRight(description[:max(end, 0)], ",;:") + "..."
	if strings.Contains(description, bareNote) && !strings.Contains(short, bareNote) {
		short += " (" + bareNote + ")"
	}
	return raw.Set(p.schema, raw.Quote(short), "description")
}

// Reference returns the tool's usage and a line for each operand and option, for a
// model to read. If there are words, it has only the lines that hold one of them.
func (s *Spec) Reference(words []string) string {
	var text strings.Builder
	for _, form := range s.usage {
		fmt.Fprintln(&text, "usage:", form)
	}
	words = strings.Fields(strings.ToLower(strings.Join(words, " ")))
	for _, p := range filter(slices.Concat(s.Operands, s.Options), visible) {
		line := fmt.Sprintf("%s (%s) %s  %s", p.Name, p.Kind(), strings.Join(p.Flags, " "), p.Description)
		if p.Unlisted {
			line = fmt.Sprintf("%s (%s, in argv)  %s", strings.Join(p.Flags, " "), p.Kind(), p.Description)
		}
		if len(words) == 0 || mentionsAny(line, words...) {
			fmt.Fprintln(&text, strings.TrimSpace(line))
		}
	}
	return text.String()
}

// Kind says in a word what p takes, such as "boolean", "[string]" or "path...".
func (p *Param) Kind() string {
	kind := string(p.Type)
	if len(p.Choices) > 0 {
		kind = strings.Join(p.Choices, "|")
	}
	if p.Value == helptext.Optional {
		kind = "[" + kind + "]"
	}
	if p.Value != helptext.None && (p.Repeatable || p.Variadic) {
		kind += "..."
	}
	return kind
}
