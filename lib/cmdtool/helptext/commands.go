package helptext

import (
	"slices"
	"strings"
)

// An item is an entry in a list of subcommands or operands.
type item struct {
	head   string
	about  []string
	indent int
	in     *section
}

// findItems reads the lists among the lines that no option table has claimed.
func (d *document) findItems() []item {
	var items []item
	open := false
	for i := range d.lines {
		l := &d.lines[i]
		if l.role != prose || l.in.isAside() || l.in.topic == aboutName {
			open = open && l.empty()
			continue
		}
		head, tail := cutItem(l.text)
		listed := l.in.topic == aboutCommands || l.in.topic == aboutOperands
		if open {
			last := &items[len(items)-1]
			if l.indent > last.indent && !last.encloses(*l, tail) {
				if len(last.about) < maxAbout && (len(last.about) == 0 || !d.at(i-1).empty()) {
					last.about = append(last.about, l.text)
				}
				l.role = listLine
				continue
			}
		}
		described := d.nextText(i).indent > l.indent
		if d.manual {
			open = listed && described && l.indent <= manualIndent
		} else {
			open = tail != "" || listed && l.indent > 0
		}
		open = open && !isSentence(head) && !endsSentence(head)
		if open {
			it := item{head: head, indent: l.indent, in: l.in}
			if tail != "" {
				it.about = []string{tail}
			}
			items, l.role = append(items, it), listLine
		}
	}
	return items
}

// encloses reports whether l, though indented more, is an item of its own.
func (it item) encloses(l line, tail string) bool {
	if strings.HasPrefix(it.head, "{") || isCommandNoun(snakeCase(it.head)) {
		return l.indent <= it.indent+2
	}
	return tail != "" && l.indent <= it.indent+6 && len(it.about) > 0 && strings.Contains(l.text, gap)
}

func cutItem(text string) (head, tail string) {
	head, tail = cutColumn(strings.TrimLeft(strings.TrimPrefix(text, "*"+gap), " "))
	if kind, rest := cutColumn(tail); kind != "" && isTypeName(nounOf(kind)) && looksLikePlaceholder(kind) {
		tail = rest
	}
	if before, _, ok := strings.Cut(head, " - "); ok && strings.Count(before, " ") < maxPhrase {
		head, tail = before, text[strings.Index(text, " - ")+1:]
	}
	if name, rest, ok := strings.Cut(text, ": "); ok && isKeyword(name) {
		head, tail = name, strings.TrimSpace(rest)
	}
	return trimColon(clip(head, maxSpec)), trimMark(tail)
}

func isCommandNoun(name string) bool {
	return oneOf(name, "command commands subcommand subcommands sub_command cmd subcmd")
}

// subcommands finds the words that select other commands: in lists that are
// headed so, in other lists if the usage asks for a command, or in the usage.
func (d *document) subcommands(items []item, forms [][]operand) []Subcommand {
	var found commandList
	asked := slices.ContainsFunc(forms, asksForCommand)
	// Some programs call their groups of commands topics. Others mean pages of help.
	if slices.ContainsFunc(items, isTopic) &&
		d.mentionsText("help=topic", "help=<topic>", "help topic", "help <topic>") {
		items = slices.DeleteFunc(slices.Clone(items), isTopic)
	}
	for _, it := range items {
		if it.in.topic == aboutCommands && (!d.manual || asked) {
			found.add(d.commandsIn(it)...)
		}
	}
	found.add(d.dispatched(items, forms)...)
	if len(found.list) == 0 && !d.manual && asked {
		for _, it := range items {
			if it.in.topic != aboutOperands && it.in.topic != aboutOptions && it.indent > 0 &&
				isKeyword(firstWord(strings.Replace(it.head, ",", " ", 1))) {
				found.add(d.commandsIn(it)...)
			}
		}
		if len(found.list) < 3 {
			found = commandList{}
		}
	}
	if len(found.list) == 0 || d.manual {
		found.add(keywordsOf(forms)...)
	}
	return append([]Subcommand{}, found.list...)
}

func isTopic(it item) bool {
	return mentions(it.in.title, "topics") && !mentions(it.in.title, "commands")
}

// commandList gathers subcommands without repeats.
type commandList struct {
	list []Subcommand
	seen map[string]bool
}

func (l *commandList) add(commands ...Subcommand) {
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	for _, c := range commands {
		if !l.seen[c.Name] {
			l.list, l.seen[c.Name] = append(l.list, c), true
		}
	}
}

func asksForCommand(form []operand) bool {
	return len(form) > 0 && isCommandNoun(snakeCase(form[0].text))
}

// commandsIn reads one item: a command with its aliases, or a line of names.
func (d *document) commandsIn(it item) []Subcommand {
	if names, ok := nameGrid(it); ok {
		return names
	}
	words := strings.Fields(strings.NewReplacer(",", " , ", "|", " | ", "(", " ( ").Replace(it.head))
	if len(d.name) > 1 && len(words) > 1 && words[0] == d.name[0] && !slices.Contains(words, d.name[1]) {
		return nil // an example that runs a sibling
	}
	for own := d.name; len(words) > 1 && len(own) > 0; own = own[1:] {
		if words[0] == own[0] {
			words = words[1:]
		}
	}
	if len(words) == 0 || !IsCommandName(strings.TrimSuffix(words[0], "*")) {
		return nil
	}
	name := strings.TrimPrefix(strings.TrimSuffix(words[0], "*"), strings.Join(d.name, "-")+"-")
	if len(name) < 2 && len(words) < 3 {
		return nil
	}
	c := Subcommand{Name: name, Description: newAbout(it.about).summary()}
	for words = words[1:]; len(words) > 1 && oneOf(words[0], ", | ("); words = words[2:] {
		alias := strings.TrimSuffix(words[1], ")")
		if !IsCommandName(alias) {
			break
		}
		if len(alias) > len(c.Name) && words[0] != "(" && len(c.Name) < 3 {
			alias, c.Name = c.Name, alias
		}
		c.Aliases = append(c.Aliases, alias)
	}
	if len(it.about) == 0 && len(words) > 1 && isKeyword(words[0]) && isKeyword(words[1]) {
		return nil
	}
	if len(it.about) == 0 && len(words) > 0 && isTitle(words[0]) {
		c.Description = firstSentence(strings.Join(words, " "))
	}
	return []Subcommand{c}
}

// IsCommandName reports whether w has the form of a subcommand's name.
func IsCommandName(w string) bool {
	return isKeyword(strings.ReplaceAll(w, ":", "-")) && !strings.Contains(w, ".") && !strings.HasSuffix(w, ":")
}

// nameGrid reads a line that is nothing but names, in columns or with commas.
func nameGrid(it item) ([]Subcommand, bool) {
	var names []Subcommand
	if len(it.about) == 0 && strings.Count(it.head, ",") < 2 && !strings.HasSuffix(it.head, ",") {
		return nil, false
	}
	text := strings.ReplaceAll(strings.Join(append([]string{it.head}, it.about...), gap), ", ", gap)
	for text != "" {
		var name string
		name, text = cutColumn(text)
		if !IsCommandName(strings.TrimSuffix(name, ",")) {
			return nil, false
		}
		names = append(names, Subcommand{Name: strings.TrimSuffix(name, ",")})
	}
	return names, len(names) > 2 || len(it.about) == 0 || it.indent == 0
}

// dispatched finds the commands of a usage that ends "{a,b} ..." or
// "COMMAND ...", and lists them among its arguments.
func (d *document) dispatched(items []item, forms [][]operand) []Subcommand {
	var found commandList
	for _, form := range forms {
		if len(form) == 0 || !form[len(form)-1].repeats || form[len(form)-1].optional {
			continue
		}
		last := form[len(form)-1]
		at := slices.IndexFunc(items, func(it item) bool { return it.head == last.text })
		for i := at + 1; at >= 0 && i < len(items) && items[i].indent > items[at].indent; i++ {
			found.add(d.commandsIn(items[i])...)
		}
		for _, name := range last.choices {
			if IsCommandName(name) && strings.Contains(last.text, ",") {
				found.add(Subcommand{Name: name})
			}
		}
	}
	return found.list
}

// keywordsOf finds forms that differ in a literal first word. A word in small
// letters is literal where other operands are marked as placeholders.
func keywordsOf(forms [][]operand) []Subcommand {
	var found commandList
	marked := false
	for _, form := range forms {
		marked = marked || slices.ContainsFunc(form, func(o operand) bool {
			return o.text[0] == '<' || isCapitals(o.text)
		})
		if len(form) == 0 || form[0].repeats {
			continue
		}
		for _, name := range append([]string{form[0].text}, form[0].choices...) {
			if isKeyword(name) && (!isValueNoun(name) || name == "list") && len(forms) > 1 {
				found.add(Subcommand{Name: name})
			}
		}
	}
	if !marked || len(found.list) < 2 {
		return nil
	}
	return found.list
}

// namesOf is the set of the commands' names.
func namesOf(commands []Subcommand) map[string]bool {
	names := make(map[string]bool, len(commands))
	for _, c := range commands {
		names[c.Name] = true
	}
	return names
}

// ownForms leaves out the parts of forms that belong to subcommands.
func ownForms(forms [][]operand, commands map[string]bool) [][]operand {
	if len(commands) == 0 {
		return forms
	}
	selects := func(o operand) bool {
		name := snakeCase(o.text)
		return commands[mainPart(o.text)] || len(o.choices) > 0 && commands[o.choices[0]] ||
			isCommandNoun(name) || strings.HasSuffix(name, "_command") ||
			isKeyword(o.text) && !o.optional && !isValueNoun(o.text)
	}
	own := slices.Clone(forms)
	for i, form := range forms {
		if end := slices.IndexFunc(form, selects); end >= 0 {
			own[i] = form[:end]
		}
	}
	return own
}
