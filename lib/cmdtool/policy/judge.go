package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/internal/diag"
)

// A Denial is a policy's refusal of a call.
type Denial struct {
	Rule   string // the key of the config that refuses it
	Reason string
}

// Commands returns the allowed commands, each as the words that follow those of
// the program. A command of another program is an error.
func (p *Policy) Commands(program []string) ([][]string, error) {
	var tails [][]string
	for _, command := range p.AllowedCommands {
		if len(command) < len(program) || !sameWords(command[:len(program)], program) {
			return nil, fmt.Errorf("allowed_commands has %q, which does not start with %q; give each word as a string of its own", command, program)
		}
		tails = append(tails, command[len(program):])
	}
	return tails, nil
}

// sameWords compares commands, taking a file's name for its path.
func sameWords(a, b []string) bool {
	return slices.EqualFunc(a, b, func(x, y string) bool { return filepath.Base(x) == filepath.Base(y) })
}

// Admit returns nil if a tool may be called at all.
func (p *Policy) Admit(s *toolspec.Spec) *Denial {
	switch {
	case !slices.ContainsFunc(p.AllowedCommands, func(command []string) bool { return sameWords(command, s.Command) }):
		return &Denial{"allowed_commands", s.Line() + " is not an allowed command"}
	case s.Confidence == helptext.Low:
		return &Denial{"allowed_options", "the help of " + s.Line() + " could not be read, so its options cannot be told from its operands"}
	}
	return nil
}

// Narrow hides what the policy denies from the schemas of one program's tools,
// and shows its value rules there. A value rule that fits no argument is an
// error, since the argument that was meant would go unchecked.
func (p *Policy) Narrow(specs []*toolspec.Spec) error {
	matched := map[string]bool{"*": true}
	for _, s := range specs {
		for _, param := range slices.Concat(s.Operands, s.Options) {
			param.Hidden = len(param.Flags) > 0 && !p.allows(param, "", matched)
		}
		for _, parent := range s.Parents {
			for _, param := range parent.Options {
				param.Hidden = !p.allows(param, filepath.Base(s.Command[parent.Before-1])+" ", matched)
			}
		}
		if denial := p.Admit(s); denial != nil && denial.Rule != "allowed_commands" {
			diag.Printf("%s is left out: %s", s.Name, denial.Reason)
		}
	}
	for _, entry := range p.AllowedOptions {
		if !matched[entry] {
			diag.Printf("allowed_options: %q matches no option of %s", entry, specs[0].Line())
		}
	}
	for _, rule := range p.ValueRules {
		if !rule.annotate(specs) && specs[0].Confidence != helptext.Low {
			return fmt.Errorf("value_rules: %s has no argument %q; mcp-helpschema lists them", specs[0].Line(), rule.JSONName)
		}
	}
	return nil
}

// allows reports whether an entry that starts with prefix names an option, and
// notes each that does. The options of a parent need its name as the prefix, so
// that allowing "-c" for a subcommand does not also allow a global "-c".
func (p *Policy) allows(option *toolspec.Param, prefix string, matched map[string]bool) bool {
	allowed := false
	for _, entry := range p.AllowedOptions {
		name, ok := strings.CutPrefix(entry, prefix)
		if ok && !strings.Contains(name, " ") && (name == "*" || option.Is(name)) {
			allowed, matched[entry] = true, true
		}
	}
	return allowed
}

// annotate adds the rule to the descriptions that it concerns, and reports whether there are any.
func (r ValueRule) annotate(specs []*toolspec.Spec) bool {
	found := r.JSONName == toolspec.Stdin || r.JSONName == toolspec.Cwd
	for _, s := range specs {
		for param := range s.Params() {
			if param.Is(r.JSONName) {
				param.Description, found = strings.TrimSpace(param.Description+" (must match "+r.Pattern+")"), true
			}
		}
	}
	return found
}

// Judge returns nil if a call of a tool that [Policy.Narrow] has seen may run.
// Value rules come first, then the allow lists.
func (p *Policy) Judge(s *toolspec.Spec, call *toolspec.Call) *Denial {
	for _, rule := range p.ValueRules {
		for _, value := range call.Values(rule.JSONName) {
			if !rule.whole.MatchString(value) {
				return &Denial{"value_rules", fmt.Sprintf("%s must match %s, whole", rule.JSONName, rule.Pattern)}
			}
		}
	}
	if denial := p.Admit(s); denial != nil {
		return denial
	}
	for _, use := range call.Uses {
		if use.Hidden {
			return &Denial{"allowed_options", fmt.Sprintf("%s (%s) is not an allowed option; the tool's schema lists those that are", use.Name, strings.Join(use.Flags, ", "))}
		}
	}
	return nil
}
