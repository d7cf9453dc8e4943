package helptext

// A Command is what a help text or a manual page says about one command.
// Its JSON form is what mcp-helpschema -ir prints.
type Command struct {
	Name string `json:"name"`
	// Description is one short sentence, or empty.
	Description string     `json:"description,omitempty"`
	Confidence  Confidence `json:"confidence"`
	// Source is the kind of text that was read. A merged reading has none.
	Source Source `json:"-"`
	// Usage holds the usage lines, one form each.
	Usage []string `json:"usage,omitempty"`
	// Options are in the order of the text. No spelling occurs twice.
	Options []Option `json:"options"`
	// Positionals are in argv order. Their names are distinct.
	Positionals []Positional `json:"positionals"`
	Commands    []Subcommand `json:"commands"`

	// Levels reports that a number after a dash, as in "-6", sets a level.
	Levels bool `json:"levels,omitempty"`
	// EndOfOptions reports that the text shows "--" as the end of options, or
	// is that of a program with the GNU form of usage, which promises the same.
	EndOfOptions bool `json:"end_of_options,omitempty"`
	// Interleaved reports that the usage puts options among the operands, as in
	// "[option | image]... output".
	Interleaved bool `json:"interleaved,omitempty"`
	// AnswersWith1 reports that the text gives exit status 1 for an answer, such
	// as that files differ, and not for a failure.
	AnswersWith1 bool `json:"answers_with_1,omitempty"`
	// Scopes, in argv order, are the arguments that take options of their own.
	Scopes []Scope `json:"scopes,omitempty"`

	// MoreHelp lists argument lists that the text says print fuller help,
	// such as ["--help", "all"], the most promising first.
	MoreHelp [][]string `json:"more_help,omitempty"`
	// Topics lists argument lists that the text says print further options, such
	// as ["--help=warnings"]. One that starts with "help" follows the program's
	// name, and not that of a subcommand.
	Topics [][]string `json:"topics,omitempty"`
	// MoreCommands is the argument list that the text says lists every
	// subcommand, such as ["help", "-a"].
	MoreCommands []string `json:"more_commands,omitempty"`
	// Refused reports that the text opens by complaining of an unknown option
	// or command, or only refers to a help subcommand, so another way of asking
	// for help may give more.
	Refused bool `json:"refused,omitempty"`
}

// Confidence says how much of a text was understood.
type Confidence string

// The degrees of confidence.
const (
	Low    Confidence = "low"    // nothing that can be relied on
	Medium Confidence = "medium" // usage lines only
	High   Confidence = "high"   // a table of options or of subcommands
)

// An Option is one setting, under all its spellings.
type Option struct {
	// Flags are the spellings, in the order of the text: "-o", "--output".
	// An operand of the form key=value has the one flag "key", without a dash.
	Flags []string `json:"flags"`
	Value Value    `json:"value"`
	// Attach says, for each flag that can carry the value, how it does so.
	// A flag that is missing here is only ever given bare.
	Attach map[string]Attach `json:"attach,omitempty"`
	// Placeholders name the value, one for each word that it takes:
	// "--arg NAME VALUE" has two.
	Placeholders []string `json:"placeholders,omitempty"`
	// Variadic reports that any number of words may follow the one flag, so
	// that an operand placed next would be taken for one of them.
	Variadic bool `json:"variadic,omitempty"`
	Type     Type `json:"type"`
	// Choices are the values that the text lists. Unless ChoicesOpen is set,
	// the text presents them as the only ones.
	Choices     []string `json:"choices,omitempty"`
	ChoicesOpen bool     `json:"choices_open,omitempty"`
	Default     string   `json:"default,omitempty"`
	// Repeatable reports that the text says the flag may be given again.
	Repeatable bool `json:"repeatable,omitempty"`
	// Negation is the argument that turns the option off: "--no-x", which is
	// also an Option of its own, or "--x=false" for a switch that starts on.
	Negation string `json:"negation,omitempty"`
	// AliasOf is set on short flags that only stand for another flag without
	// its optional value: "--color" for the -c of "-c, --color[=WHEN]".
	AliasOf string `json:"alias_of,omitempty"`
	// Description is one short sentence, or empty.
	Description string `json:"description,omitempty"`
	Source      Source `json:"source"`
	// Trailing reports that the option belongs to an expression that follows
	// the operands, in which order matters. Other options precede them.
	Trailing bool `json:"trailing,omitempty"`
	// Late reports that the option and its list of values follow the operands.
	Late bool `json:"late,omitempty"`
	// Final reports that no word after the option's value is read as an option.
	Final bool `json:"final,omitempty"`
	// Ordered reports that the option acts on the operands before or after it.
	Ordered bool `json:"ordered,omitempty"`
	// Mentions is how often the text speaks of the option, which tells how common it is.
	Mentions int `json:"mentions,omitempty"`
}

// Value says whether an option takes a value.
type Value string

// The ways of taking a value.
const (
	None     Value = "none"
	Required Value = "required"
	Optional Value = "optional" // also where two texts disagree
)

// Attach says how a value is joined to its flag.
type Attach string

// The ways of joining a value to its flag.
const (
	Separate Attach = "separate" // -o FILE
	Equals   Attach = "equals"   // --color=WHEN, if=FILE
	Glued    Attach = "glued"    // -iSUFFIX
)

// Type is the kind of a value. When in doubt it is String.
type Type string

// The kinds of value.
const (
	Boolean Type = "boolean" // an option that takes no value
	String  Type = "string"
	Integer Type = "integer"
	Number  Type = "number"
	Path    Type = "path"
)

// Source says where an option was first found, which tells how common it is.
type Source string

// The sources, from the commonest options to the rarest.
const (
	FromHelp     Source = "help"
	FromMoreHelp Source = "more_help"
	FromMan      Source = "man"
	FromTopic    Source = "topic"
)

// A Positional is an operand.
type Positional struct {
	// Name is the placeholder in snake_case, less the command's own name.
	Name        string   `json:"name"`
	Type        Type     `json:"type"`
	Optional    bool     `json:"optional,omitempty"`
	Repeatable  bool     `json:"repeatable,omitempty"`
	Choices     []string `json:"choices,omitempty"`
	Description string   `json:"description,omitempty"`
	// AfterDashes reports that the usage line puts "--" before this operand
	// and after another, to tell the two kinds apart.
	AfterDashes bool `json:"after_dashes,omitempty"`
	// NeedsPrevious reports that no usage has this operand without the one before
	// it, as in "[INPUT [OUTPUT]]".
	NeedsPrevious bool `json:"needs_previous,omitempty"`
}

// A Subcommand is a word that selects another command. The options of its
// parent go before that word.
type Subcommand struct {
	Name        string   `json:"name"`
	Aliases     []string `json:"aliases,omitempty"`
	Description string   `json:"description,omitempty"`
}

// A Scope is an argument that is directly preceded by options that apply to it
// alone, as in "[[input options] -i input]... {[output options] output}...".
// It is either the value of Flag or, when Flag is empty, the Positional of the
// same name.
type Scope struct {
	Name       string `json:"name"`
	Flag       string `json:"flag,omitempty"`
	Repeatable bool   `json:"repeatable,omitempty"`
}
