// Package helptext reads a command's help text or rendered manual page into a
// model of its options, operands and subcommands. It runs nothing, knows no
// command by name, and takes time linear in the text.
//
// The text is read in layers, each of which claims lines from the prose:
//
//   - lines.go renders colours, overstrike, tabs and frames away;
//   - sections.go finds the headings and what they announce;
//   - usage.go finds the usage forms, grammar.go parses them, and synopsis.go,
//     cluster.go, operands.go, order.go and expression.go draw options,
//     positionals and their order from them;
//   - table.go finds the rows of option tables, columns.go parts their flags
//     from their descriptions, spec.go and flag.go parse the flags, and
//     options.go sorts them into options, by the conventions in style.go;
//   - assignments.go reads a table of key=value operands, and commands.go the
//     lists that are left;
//   - summary.go, hints.go and status.go read the prose, and implied.go the
//     options that have no row;
//   - about.go and infer.go draw types, choices and defaults from descriptions.
//
// Set.go joins the mentions of one option, and merge.go the readings of one command.
//
// Where the text leaves doubt, the model errs towards accepting more: a string
// and not an integer, open choices, an optional operand, two options and not
// two names for one.
package helptext

import (
	"path"
	"slices"
	"strings"
)

// Parse reads the help text of the command called name, which for a
// subcommand is several words. Colour codes and overstrike are ignored. Text
// that is not help, or that CheckSize refuses, gives a Command of Low confidence.
func Parse(name, text string) *Command { return parse(name, text, FromHelp) }

// ParseMore is Parse for the fuller help that Command.MoreHelp points to.
func ParseMore(name, text string) *Command { return parse(name, text, FromMoreHelp) }

// ParseTopic is Parse for a text that Command.Topics points to.
func ParseTopic(name, text string) *Command { return parse(name, text, FromTopic) }

// ParseMan is Parse for a rendered manual page.
func ParseMan(name, text string) *Command { return parse(name, text, FromMan) }

// A document is a text that is being read.
type document struct {
	name   []string // the words that run the command
	source Source
	manual bool // laid out as a manual page, as some help is too
	lines  []line
}

func parse(name, text string, source Source) *Command {
	if CheckSize(text) != nil {
		text = ""
	}
	d := newDocument(name, text, source)
	d.findSections()
	usage := d.findUsage()
	rows := d.findRows()
	assignments := d.findAssignments()
	rows = slices.Concat(assignments, rows)
	style := d.styleOf(rows)
	rows = joinStacked(rows)
	options := d.tableOptions(rows, style)
	tabled := len(options.options)

	syn := readSynopsis(d.arguments(usage), options, style)
	syn.readFragments(d.findFragments())
	description := d.description()
	items := d.findItems()
	commands := d.subcommands(items, syn.forms)
	names := namesOf(commands)
	syn.addTo(options, source, names)
	d.addSynonyms(options)
	d.addIntroduced(options)
	d.countMentions(options)

	c := &Command{
		Name:         name,
		Source:       source,
		Description:  description,
		Usage:        usage,
		Options:      options.list(),
		Positionals:  d.positionals(ownForms(syn.forms, names)),
		Commands:     commands,
		Levels:       hasLevels(rows, options),
		EndOfOptions: d.hasEndOfOptions(syn),
		Interleaved:  syn.interleaved,
		AnswersWith1: d.answersWith1(),
		Scopes:       syn.scopes,
	}
	if slices.ContainsFunc(usage, isUnbalanced) { // what seems required may only have lost its bracket
		widen(c.Positionals, nil)
	}
	if len(assignments) > 0 {
		c.Positionals = slices.DeleteFunc(c.Positionals, func(p Positional) bool { return p.Name == "operand" })
	}
	if n := len(c.Positionals); n > 0 {
		last := &c.Positionals[n-1] // these are several words, even if the usage shows one
		last.Repeatable = last.Repeatable || isCommandNoun(last.Name) || isExpression(last.Name)
	}
	d.describeOperands(c, items)
	d.markExpression(c, syn)
	if !d.manual {
		c.Refused = d.refused() || tabled == 0 && d.refers()
		c.MoreHelp, c.Topics, c.MoreCommands = d.moreHelp(), d.topics(items), d.moreCommands()
	}
	c.Confidence = confidenceIn(c, tabled, syn)
	if c.Confidence == Low {
		c.Description = ""
	}
	return c
}

func newDocument(name, text string, source Source) *document {
	d := &document{name: strings.Fields(name), source: source, lines: splitLines(text)}
	if len(d.name) > 0 {
		d.name[0] = path.Base(d.name[0])
	}
	first := d.nextText(-1).text
	title := firstWord(first)
	d.manual = source == FromMan ||
		strings.HasSuffix(title, ")") && len(first) > len(title) && strings.HasSuffix(first, title)
	return d
}

// at returns line i. The text is taken to lie between blank lines.
func (d *document) at(i int) line {
	if i < 0 || i >= len(d.lines) {
		return line{role: blank}
	}
	return d.lines[i]
}

// nextText returns the next line after i, passing over one that is empty.
func (d *document) nextText(i int) line {
	if d.at(i + 1).empty() {
		i++
	}
	return d.at(i + 1)
}

// claim gives a role to the prose from line start up to end.
func (d *document) claim(start, end int, r role) {
	for i := start; i < end; i++ {
		if d.lines[i].role == prose {
			d.lines[i].role = r
		}
	}
}

// hasEndOfOptions reports whether "--" ends the options. A GNU program need not
// say so. A subcommand must, since some give "--" a meaning of their own.
func (d *document) hasEndOfOptions(syn *synopsis) bool {
	explains := func(l line) bool { return strings.HasPrefix(l.text, "--"+gap) || l.text == "--" }
	return syn.endOfOptions || syn.gnu && len(d.name) == 1 || slices.ContainsFunc(d.lines, explains)
}

// confidenceIn judges a reading, of whose options tabled came from tables.
func confidenceIn(c *Command, tabled int, syn *synopsis) Confidence {
	switch {
	case tabled > 1 || tabled > 0 && len(c.Usage) > 0 || len(c.Commands) > 1:
		return High
	case len(c.Usage) > 0 && (len(c.Options)+len(c.Positionals)+len(c.Commands) > 0 || !syn.namesOptions):
		return Medium
	}
	return Low
}
