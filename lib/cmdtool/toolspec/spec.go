// Package toolspec turns the model of a command into a tool. It makes the tool's
// JSON schema, and the command line that a call's arguments stand for. It runs
// nothing and reads no file.
//
// Start with [Spec], which [New] builds from a model and [Load] from a saved tool.
// [Fit] gives the schemas that a client sees. [Spec.Read] checks a call, and
// [Call.Argv] gives its command line. A call has either typed properties or the
// plain words of argv, which [Call.Parse] reads where something must judge them.
package toolspec

import (
	"iter"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
)

// The properties that tools have beside their options and operands.
const (
	Argv     = "argv"
	Stdin    = "stdin"
	Cwd      = "cwd"
	Timeout  = "timeout_seconds"
	FullHelp = "full_help"
)

// A Spec is one tool. Its JSON form is the mapping in a saved tool's _meta.
type Spec struct {
	Name        string `json:"-"`
	Description string `json:"-"`

	// Command is the program, and the words that select a subcommand.
	Command    []string            `json:"command"`
	Confidence helptext.Confidence `json:"confidence"`
	// Operands are in argv order.
	Operands []*Param `json:"operands,omitempty"`
	Options  []*Param `json:"options,omitempty"`
	// Parents hold the options that go between the words of Command.
	Parents []Parent `json:"parents,omitempty"`
	// EndOfOptions reports that "--" makes operands of all that follows it.
	EndOfOptions bool `json:"end_of_options,omitempty"`
	// Subcommands are words that the first operand must not be, since they
	// would make another command of this one.
	Subcommands []string `json:"subcommands,omitempty"`
	// Interleaved reports that options apply to the operands around them, so
	// each keeps the place that the call gives it.
	Interleaved bool `json:"interleaved,omitempty"`
	// AnswersWith1 reports that exit status 1 is an answer, such as "they differ".
	AnswersWith1 bool `json:"answers_with_1,omitempty"`
	// Strict reports that the words of argv must pass [Call.Parse].
	Strict bool `json:"strict,omitempty"`

	usage  []string
	unread bool   // the command's help has not been read yet
	saved  *saved // nil unless the tool was loaded
}

// A Parent is a command above a subcommand.
type Parent struct {
	Name string `json:"name"` // of the property that lists its options
	// Before is the index of the word of Command that the options precede.
	Before  int      `json:"before"`
	Options []*Param `json:"options"`
}

// A Param is an option or an operand. Fields that it shares with
// [helptext.Option] and [helptext.Positional] mean the same.
type Param struct {
	Name   string                     `json:"name"`
	Flags  []string                   `json:"flags,omitempty"`
	Value  helptext.Value             `json:"value"`
	Attach map[string]helptext.Attach `json:"attach,omitempty"`
	Type   helptext.Type              `json:"type"`
	// Off is the word that false gives, for a switch that starts on.
	Off string `json:"off,omitempty"`
	// Words is the number of words in one value, if that is more than one.
	Words       int  `json:"words,omitempty"`
	Variadic    bool `json:"variadic,omitempty"`
	Repeatable  bool `json:"repeatable,omitempty"`
	Trailing    bool `json:"trailing,omitempty"`
	Late        bool `json:"late,omitempty"`
	Final       bool `json:"final,omitempty"`
	Ordered     bool `json:"ordered,omitempty"`
	AfterDashes bool `json:"after_dashes,omitempty"`
	// Needs names the operand in whose place this one would be read, if that were left out.
	Needs string `json:"needs,omitempty"`
	// Scoped reports that each value of this operand takes options of its own.
	// Such an operand may have a flag.
	Scoped bool `json:"scoped,omitempty"`
	// Unlisted reports that the option has no property, and is given in a list.
	Unlisted bool `json:"unlisted,omitempty"`
	// Verbatim marks the operand of a command whose help could not be read.
	// Its words may be options.
	Verbatim bool `json:"verbatim,omitempty"`
	// Expected marks an operand that the usage line demands, but that is not
	// Required because there are other usages, or options that may stand in for
	// it. Unless names those options.
	Expected bool     `json:"expected,omitempty"`
	Unless   []string `json:"unless,omitempty"`

	// In a saved tool, the schema holds these.
	Description string   `json:"-"`
	Choices     []string `json:"-"` // if any, the only values
	Required    bool     `json:"-"`

	// Hidden keeps the option out of the schema and of advice. A call that gives
	// it is still read, so that whoever hid it can say why it is refused.
	Hidden bool `json:"-"`

	placeholders []string
	source       helptext.Source
	mentions     int
	usage        string // the line that shows an operand for which help has no words
}

// Params yields the operands, the options and the parents' options.
func (s *Spec) Params() iter.Seq[*Param] {
	groups := [][]*Param{s.Operands, s.Options}
	for _, parent := range s.Parents {
		groups = append(groups, parent.Options)
	}
	return slices.Values(slices.Concat(groups...))
}

// Has reports whether the tool takes one of the properties that are neither
// options nor operands. An option or operand of the same name comes first.
func (s *Spec) Has(name string) bool {
	if s.param(name) != nil {
		return false
	}
	if name == FullHelp { // it tells of what [Fit] left out, so it goes with argv
		return s.Has(Argv)
	}
	return s.saved.has(name)
}

// param returns the operand or option that has this property, or nil.
func (s *Spec) param(name string) *Param {
	named := func(p *Param) bool { return p.Name == name && !p.Unlisted }
	if p := find(s.Operands, named); p != nil {
		return p
	}
	return find(s.Options, named)
}

// Line returns the command as a user would type it.
func (s *Spec) Line() string { return Quote(s.Command) }

// Quote returns argv as a POSIX shell would need it, for people to read.
func Quote(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		special := func(r rune) bool { return !isAlnum(r) && !strings.ContainsRune("_-+=/.,:@%", r) }
		if word == "" || strings.ContainsFunc(word, special) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Listed returns the operands and options that are properties of the schema.
func (s *Spec) Listed() []*Param {
	return filter(slices.Concat(s.Operands, s.Options), listed)
}

func listed(p *Param) bool { return !p.Unlisted && !p.Hidden }

func isScoped(p *Param) bool { return p.Scoped }

func isTrailing(p *Param) bool { return p.Trailing }

func isAfterDashes(p *Param) bool { return p.AfterDashes }

func visible(p *Param) bool { return !p.Hidden }

func filter(params []*Param, keep func(*Param) bool) []*Param {
	var kept []*Param
	for _, p := range params {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func find(params []*Param, match func(*Param) bool) *Param {
	if i := slices.IndexFunc(params, match); i >= 0 {
		return params[i]
	}
	return nil
}
