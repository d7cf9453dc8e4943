package toolspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// saved is the schema of a loaded tool, which its owner may have edited. This file
// holds calls to those edits. A nil *saved stands for a schema that we make ourselves.
type saved struct {
	schema      string
	properties  map[string]savedProperty
	defaults    []member // the properties that have a const or a default
	removed     []*Param // the options that the owner has removed
	lostOperand bool     // the owner has removed an operand
}

type savedProperty struct {
	schema string
	// validator is nil unless the property has a keyword that [Param.decode] does not enforce.
	validator *jsonschema.Resolved
}

func (s *saved) has(name string) bool {
	if s == nil {
		return true
	}
	_, ok := s.properties[name]
	return ok
}

func (s *saved) constrains(name string) bool { return s != nil && s.properties[name].validator != nil }

func (s *saved) check(name, value string) error {
	if !s.constrains(name) {
		return nil
	}
	var instance any
	if err := json.Unmarshal([]byte(value), &instance); err != nil {
		return err
	}
	if err := s.properties[name].validator.Validate(instance); err != nil {
		return fmt.Errorf("does not fit its schema, %s", s.properties[name].schema)
	}
	return nil
}

// withDefaults returns a call's properties, after the defaults of those that it lacks.
// Beside argv, the defaults of options and operands are left to [Call.applySaved].
func (s *Spec) withDefaults(members []member) []member {
	if s.saved == nil || len(s.saved.defaults) == 0 {
		return members
	}
	given := map[string]string{}
	for _, m := range members {
		given[m.name] = m.value
	}
	hasWords := s.Has(Argv) && given[Argv] != "" && given[Argv] != "[]"
	var added []member
	for _, m := range s.saved.defaults {
		isCommon := m.name == Stdin || m.name == Cwd || m.name == Timeout
		if (given[m.name] == "" || given[m.name] == "[]") && (isCommon || !hasWords) {
			added = append(added, m)
		}
	}
	return append(added, members...)
}

// applySaved holds the uses that came from the call's Words to the saved schema.
// It adds the defaults of the options and operands that they lack.
func (c *Call) applySaved(uses []Use) error {
	s := c.spec
	if s.saved == nil {
		return nil
	}
	given := map[string][]Use{}
	for _, u := range uses {
		if len(u.Flags) == 0 && s.saved.lostOperand {
			return fmt.Errorf("%s: give operands as properties, since this tool has only some of them", u.Name)
		}
		if slices.Contains(s.saved.removed, u.Param) {
			return fmt.Errorf("%s is not an option that can be given here", u.Flags[0])
		}
		given[u.Name] = append(given[u.Name], u)
	}
	defaults := &Call{spec: s}
	for _, m := range s.saved.defaults {
		if given[m.name] != nil || slices.Contains([]string{Argv, Stdin, Cwd, Timeout}, m.name) {
			continue
		}
		if p := s.param(m.name); p == nil || len(p.Flags) == 0 || p.Trailing || p.Final || p.Late || p.Variadic {
			return errors.New("this tool sets " + m.name + " itself, so give properties in place of argv")
		}
		if err := defaults.read(m.name, m.value); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	for _, p := range s.Listed() {
		if p.Required && given[p.Name] == nil && len(defaults.of(p)) == 0 {
			return fmt.Errorf("%s: required, but not given", p.Name)
		}
		for _, value := range p.encode(given[p.Name]) {
			if err := s.saved.check(p.Name, value); err != nil {
				return fmt.Errorf("%s: %w", p.Name, err)
			}
		}
	}
	line := &line{}
	line.expect(s.Options)
	line.options(defaults.Uses)
	c.Words = append(line.argv, c.Words...)
	if c.Words == nil {
		c.Words = []string{}
	}
	return line.err
}

// encode returns the values of p's property that stand for uses: one list if the
// property is a list, and otherwise a value for each use.
func (p *Param) encode(uses []Use) []string {
	var values []string
	for _, u := range uses {
		words := make([]string, len(u.Values))
		for i, word := range u.Values {
			words[i] = raw.Quote(word)
			isNumeric := p.Value == helptext.Required && (p.Type == helptext.Integer || p.Type == helptext.Number)
			if p.Value == helptext.None || isNumeric && json.Valid([]byte(word)) {
				words[i] = word
			}
		}
		switch {
		case len(words) == 0 && p.Value == helptext.None:
			values = append(values, "true")
		case len(words) == 0:
			values = append(values, `""`)
		case p.Words > 1:
			values = append(values, raw.Array(words...))
		default:
			values = append(values, words...)
		}
	}
	if len(values) > 0 && p.Value != helptext.None && (p.Repeatable || p.Variadic) {
		return []string{raw.Array(values...)}
	}
	return values
}
