package helptext

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// What placeholders are called, by the kind of value that they stand for.
const (
	integerTypes = "int integer uint int32 int64 uint16 uint32 uint64 long"
	integerNouns = "n num number count lines jobs threads depth levels"
	numberTypes  = "float float32 float64 double decimal"
	numberNouns  = "seconds secs sec"
	listTypes    = "strings ints uints stringarray stringslice stringtostring"
	pathNouns    = "file files filename filenames path paths pathname dir dirs directory directories dirname folder " +
		"infile outfile filepath dirpath logfile"
	otherNouns = "string str text name value val arg args pattern regex expr level size list type mode format " +
		"fmt command cmd url uri host port address addr date time duration data key id user group suffix prefix " +
		"commit glob spec octal extension module option library macro"
)

// isValueNoun reports whether w is a common name for a value.
func isValueNoun(w string) bool {
	w = strings.ToLower(w)
	return oneOf(w, integerNouns) || oneOf(w, pathNouns) || oneOf(w, otherNouns) || oneOf(w, numberNouns) ||
		isTypeName(w)
}

// isTypeName reports whether w is how a parser prints the type of a value.
func isTypeName(w string) bool {
	w = strings.ToLower(w)
	return oneOf(w, integerTypes) || oneOf(w, numberTypes) || oneOf(w, listTypes) || oneOf(w, "string str text path")
}

// isPair reports whether a placeholder reads like "NAME=VALUE", of which there can be several.
func isPair(placeholder string) bool {
	_, value, _ := strings.Cut(placeholder, "=")
	return oneOf(snakeCase(value), "val value")
}

// infer fills in what the description and the placeholder tell of the option.
func (o *Option) infer(a about, in *section, st style) {
	o.Description = a.summary()
	o.Repeatable = o.Repeatable || a.repeatable()
	if o.Value == None {
		o.inferHiddenValue(a, in, st)
	}
	o.Ordered = a.dependsOnPlace()
	if o.Value == None {
		off := o.Flags[len(o.Flags)-1] + "=false"
		switch {
		case o.Default == "true" || strings.Contains(a.lower, "(default true)"):
			o.Default, o.Negation = "true", off
		case o.Default == "false" && st.bareSwitches: // the row is about turning it off
			o.Default, o.Negation = "", off
		default:
			o.Default = ""
		}
		return
	}
	o.Default = cmp.Or(o.Default, a.preset())
	o.Final = containsAny(a.lower, "terminates option", "ends option", "terminates the option", "ends the option")
	placeholder := o.Placeholders[0]
	if len(o.Placeholders) == 1 {
		o.inferChoices(placeholder, a)
		o.Type = typeOf(placeholder)
		o.Repeatable = o.Repeatable || isPair(placeholder) ||
			o.Value == Required && strings.HasPrefix(a.lower, "add ") ||
			oneOf(placeholder, "strings ints uints stringArray stringSlice stringToString")
		if (o.Type == Integer || o.Type == Number) && !isTypeName(nounOf(placeholder)) {
			o.doubtNumber(a, st.explained[placeholder])
		}
	}
	if o.Value == Required && o.isCounter() {
		o.Value = Optional
		maps.DeleteFunc(o.Attach, func(flag string, _ Attach) bool { return len(flag) == 2 })
		for flag := range o.Attach {
			o.Attach[flag] = Equals
		}
	}
	for i, p := range o.Placeholders {
		if inner, bracket := unwrap(p); bracket == '<' {
			p = inner
		}
		o.Placeholders[i] = p
	}
}

// isCounter reports whether the number shown for the option may only be how
// often its bare flag is given.
func (o *Option) isCounter() bool {
	long := o.Flags[len(o.Flags)-1]
	return o.Type == Integer && strings.HasPrefix(long, "--") && o.Attach[long] == Separate &&
		(oneOf(long, "--verbose --quiet") || o.Repeatable && o.Placeholders[0] == "count")
}

// inferHiddenValue finds values in tables that show no placeholder for them.
func (o *Option) inferHiddenValue(a about, in *section, st style) {
	value, placeholder := Required, ""
	declared, _ := a.after(" type: ")
	declared = firstWord(declared)
	preset, hasPreset := a.after("[default:")
	_, isList := a.after("[choices:", " one of: ", " one or more: ")
	switch {
	case containsAny(a.lower, "[boolean]", "[count]") || hasAnyPrefix(declared, "bool") || o.Default != "":
		return
	case strings.Contains(a.lower, "[number]"):
		placeholder = "float"
	case containsAny(a.lower, "[string]", "[array]") ||
		isList && (st.tagged || slices.ContainsFunc(a.lines, isFieldLine)):
	case isTypeName(declared) || declared == "number":
		placeholder = declared
	case st.tagged && hasPreset:
		if hasAnyPrefix(preset, "true", "false") {
			return
		}
	case hasAnyPrefix(a.lower, "(string)", "(integer)", "(list)", "(long)"), takesValues(in.title):
	case st.tagged || a.describesValue(st.silent):
		value = Optional // likely, but the bare flag stays possible
	default:
		return
	}
	o.Value, o.Placeholders, o.Attach = value, []string{placeholder}, map[string]Attach{}
	for _, flag := range o.Flags {
		o.Attach[flag] = Separate
	}
}

// describesValue reports whether the description is that of a value, not of an
// action. Weaker signs count in a table that never shows placeholders.
func (a about) describesValue(weak bool) bool {
	text := strings.TrimPrefix(a.lower, "the ")
	if hasAnyPrefix(text, "number of ", "path to ", "path of ", "maximum ", "name of ", "regexp of ",
		"comma-separated ", "comma separated ") {
		return true
	}
	opening := clip(text, 40)
	return weak && (hasAnyPrefix(text, "specify ", "specifies ", "list of ") ||
		containsAny(opening, " to use", "(s) ") ||
		oneOf(firstWord(text), "path file directory port address"))
}

func isFieldLine(l string) bool { return hasAnyPrefix(l, "one of: ", "one or more: ") }

// takesValues reports whether a heading says that its options take values.
func takesValues(title string) bool {
	return len(title) < 60 && mentions(title, "take taking require requiring with") &&
		mentions(title, "argument arguments value values") && !mentions(title, "no not without")
}

func (o *Option) inferChoices(placeholder string, a about) {
	values, whole := choicesIn(placeholder)
	if values == nil {
		values, whole = a.choices()
	}
	if len(values) > 0 {
		combined := mentions(a.lower, "comma commas separated combination list") && !strings.HasPrefix(placeholder, "{")
		o.Choices = values
		o.ChoicesOpen = !whole || combined || o.Default != "" && !slices.Contains(values, o.Default)
	}
}

// choicesIn returns the values that a placeholder such as "{a,b}" lists, and
// whether they are surely values, not names for kinds of value.
func choicesIn(placeholder string) (values []string, sure bool) {
	inner, bracket := unwrap(placeholder)
	if deeper, second := unwrap(inner); second != 0 {
		inner, bracket = deeper, second
	}
	separator := "|"
	if bracket == '{' && !strings.Contains(inner, "|") {
		separator = ","
	}
	if !strings.Contains(inner, separator) {
		return nil, false
	}
	sure = bracket != 0 && bracket != '<'
	for value := range strings.SplitSeq(inner, separator) {
		value = strings.TrimSpace(value)
		if !isLiteral(value) {
			return nil, false
		}
		if separator == "|" && (isValueNoun(value) && !oneOf(value, "text name list") || isCapitals(value)) {
			sure = false
		}
		values = append(values, value)
	}
	return values, sure
}

// nounOf is a placeholder's bare name, in small letters.
func nounOf(placeholder string) string {
	return strings.TrimSuffix(strings.ToLower(strings.Trim(placeholder, "<>+. ")), " range")
}

func typeOf(placeholder string) Type {
	noun := nounOf(placeholder)
	last := noun[strings.LastIndexAny(noun, "-_ ")+1:]
	switch {
	case oneOf(noun, integerTypes) || oneOf(noun, integerNouns):
		return Integer
	case oneOf(noun, numberTypes) || oneOf(noun, numberNouns):
		return Number
	case oneOf(last, pathNouns) && !strings.ContainsAny(noun, "=:|,["):
		return Path
	}
	return String
}

// doubtNumber widens a type that only the name of a placeholder suggested, if
// anything hints at other values. Too narrow a type would bar them.
func (o *Option) doubtNumber(a about, explained bool) {
	_, notNumeric := strconv.ParseFloat(o.Default, 64)
	switch {
	case explained || len(o.Choices) > 0 || o.Default != "" && notNumeric != nil,
		mentions(a.lower, "suffix suffixes unit units size bytes auto unlimited inf infinite infinity percent "+
			"percentage range hex hexadecimal octal"),
		containsAny(a.lower, " '", " \"", " `", " +", "%"):
		o.Type = String
	case strings.Contains(o.Default, ".") || mentions(a.lower,
		"seconds second ratio fraction fractional factor load rate float floating decimal scale threshold probability"):
		o.Type = Number
	}
}
