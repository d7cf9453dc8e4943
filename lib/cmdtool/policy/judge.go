package policy

import (
	"fmt"
	"iter"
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
			return nil, fmt.Errorf("allowed_commands has %q, which does not start with %q; give each word as a "+
				"string of its own", command, program)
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
		return &Denial{"allowed_options",
			"the help of " + s.Line() + " could not be read, so its options cannot be told from its operands"}
	}
	return nil
}

// Narrow hides what the policy denies from a tool's schema, and shows its value
// rules there. The tool's argv must then be understood word for word.
func (p *Policy) Narrow(s *toolspec.Spec) {
	s.Strict = true
	for prefix, option := range optionsOf(s) {
		option.Hidden = !slices.ContainsFunc(p.AllowedOptions, func(entry string) bool {
			return names(entry, prefix, option)
		})
	}
	for _, rule := range p.ValueRules {
		for param := range s.Params() {
			if param.Is(rule.JSONName) {
				param.Description = strings.TrimSpace(param.Description + " (must match " + rule.Pattern + ")")
			}
		}
	}
}

// optionsOf yields each option of a tool, with the prefix that an entry of
// allowed_options needs for it. The options of a parent need its name, so that
// allowing "-c" for a subcommand does not also allow a global "-c".
func optionsOf(s *toolspec.Spec) iter.Seq2[string, *toolspec.Param] {
	return func(yield func(string, *toolspec.Param) bool) {
		for _, param := range slices.Concat(s.Operands, s.Options) {
			if len(param.Flags) > 0 && !yield("", param) {
				return
			}
		}
		for _, parent := range s.Parents {
			for _, param := range parent.Options {
				if !yield(filepath.Base(s.Command[parent.Before-1])+" ", param) {
					return
				}
			}
		}
	}
}

// names reports whether an entry of allowed_options names an option that needs this prefix.
func names(entry, prefix string, option *toolspec.Param) bool {
	name, ok := strings.CutPrefix(entry, prefix)
	return ok && !strings.Contains(name, " ") && (name == "*" || option.Is(name))
}

// Warn tells the user what in the policy has no effect on one program's tools.
func (p *Policy) Warn(specs []*toolspec.Spec) {
	unmatched := slices.DeleteFunc(slices.Clone(p.AllowedOptions), func(entry string) bool { return entry == "*" })
	for _, s := range specs {
		for prefix, option := range optionsOf(s) {
			unmatched = slices.DeleteFunc(unmatched, func(entry string) bool { return names(entry, prefix, option) })
		}
		if denial := p.Admit(s); denial != nil && denial.Rule != "allowed_commands" {
			diag.Printf("%s is left out: %s", s.Name, denial.Reason)
		}
	}
	for _, entry := range unmatched {
		diag.Printf("allowed_options: %q matches no option of the allowed commands of %s", entry, specs[0].Line())
	}
}

// CheckRules returns an error for a value rule that fits no argument of one
// program's tools, since the argument that was meant would go unchecked.
func (p *Policy) CheckRules(specs []*toolspec.Spec) error {
	for _, rule := range p.ValueRules {
		found := rule.JSONName == toolspec.Stdin || rule.JSONName == toolspec.Cwd || specs[0].Confidence == helptext.Low
		for _, s := range specs {
			for param := range s.Params() {
				found = found || param.Is(rule.JSONName)
			}
		}
		if !found {
			return fmt.Errorf("value_rules: %s has no argument %q; mcp-helpschema lists them", specs[0].Line(),
				rule.JSONName)
		}
	}
	return nil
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
			const reason = "%s (%s) is not an allowed option; the tool's schema lists those that are"
			return &Denial{"allowed_options", fmt.Sprintf(reason, use.Name, strings.Join(use.Flags, ", "))}
		}
	}
	return nil
}
