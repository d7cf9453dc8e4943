package toolspec_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/raw"
)

func flag(flags ...string) helptext.Option {
	return helptext.Option{Flags: flags, Value: helptext.None, Type: helptext.Boolean, Source: helptext.FromHelp}
}

// valued returns an option from its spellings: "-o", "--output=" or "-i+" for a glued value.
func valued(value helptext.Value, t helptext.Type, spellings ...string) helptext.Option {
	o := helptext.Option{Value: value, Type: t, Source: helptext.FromHelp, Attach: map[string]helptext.Attach{}, Placeholders: []string{"X"}}
	for _, spelling := range spellings {
		name, attach := strings.TrimRight(spelling, "=+"), helptext.Separate
		switch spelling[len(spelling)-1] {
		case '=':
			attach = helptext.Equals
		case '+':
			attach = helptext.Glued
		}
		o.Flags, o.Attach[name] = append(o.Flags, name), attach
	}
	return o
}

func text(spellings ...string) helptext.Option {
	return valued(helptext.Required, helptext.String, spellings...)
}

func with(o helptext.Option, change func(*helptext.Option)) helptext.Option {
	change(&o)
	return o
}

func spec(model helptext.Command) *toolspec.Spec {
	model.Confidence = helptext.High
	return toolspec.New([]string{"cmd"}, []*helptext.Command{&model})
}

func files(name string) helptext.Positional {
	return helptext.Positional{Name: name, Type: helptext.Path, Optional: true, Repeatable: true}
}

func argv(s *toolspec.Spec, arguments string) (string, error) {
	call, err := s.Read(arguments)
	if err != nil {
		return "", err
	}
	words, err := call.Argv()
	return toolspec.Quote(words), err
}

// check takes pairs of arguments and the command line, or "!" and part of the error.
func check(t *testing.T, s *toolspec.Spec, pairs ...string) {
	t.Helper()
	saved, err := toolspec.Load([]byte(`{"tools":[` + raw.Marshal(s.Save()) + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(pairs, 2) {
		for _, s := range []*toolspec.Spec{s, saved[0]} {
			got, err := argv(s, pair[0])
			part, fails := strings.CutPrefix(pair[1], "!")
			if fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || got != pair[1]) {
				t.Errorf("%s gives %q, %v; want %q", pair[0], got, err, pair[1])
			}
		}
	}
}

func usual() *toolspec.Spec {
	return spec(helptext.Command{
		Options: []helptext.Option{
			flag("-r", "--raw-output"), flag("-C"), flag("-0"), flag("--stdin"),
			with(flag("-v"), func(o *helptext.Option) { o.Repeatable = true }),
			valued(helptext.Required, helptext.Integer, "-n", "--count="),
			valued(helptext.Required, helptext.Path, "-f", "--file"),
			valued(helptext.Optional, helptext.String, "-i+"),
			valued(helptext.Optional, helptext.String, "--color"),
			with(flag("-K"), func(o *helptext.Option) { o.AliasOf = "--color" }),
			with(flag("--wait"), func(o *helptext.Option) { o.Negation = "--wait=false" }),
			text("-e"), text("--data"), text("-name"), text("if="), flag("-in"),
			with(text("--mode="), func(o *helptext.Option) { o.Choices = []string{"fast", "slow"} }),
			with(text("--arg"), func(o *helptext.Option) { o.Placeholders = []string{"a", "v"} }),
			with(text("--tags"), func(o *helptext.Option) { o.Variadic = true }),
		},
		Positionals: []helptext.Positional{{Name: "query", Type: helptext.String}, files("file")},
	})
}

func TestArguments(t *testing.T) {
	check(t, usual(),
		`{"files":["a","b"],"query":"q","raw_output":true,"C":false,"e":null}`, "cmd --raw-output q a b",
		`{"query":"q","flag_0":true,"stdin_option":true,"v":3}`, "cmd -0 --stdin -v -v -v q",
		`{"query":5,"count":"10K","files":"a","file":"f"}`, "cmd --count=10K --file f 5 a",
		`{"query":"q","data":"a","e":"b","C":true,"raw_output":true}`, "cmd --data a -e b -C --raw-output q",
		`{"query":"q","e":"b","data":"a","raw_output":true,"C":true}`, "cmd -e b --data a --raw-output -C q",
		`{"query":"q","count":12345678901234567890}`, "cmd --count=12345678901234567890 q",
		`{"query":"q","i":""}`, "cmd -i q",
		`{"query":"q","i":true}`, "cmd -i q",
		`{"query":"q","i":".bak","e":["a",""],"if":"x"}`, "cmd -i.bak -e a -e '' if=x q",
		`{"query":"q","arg":[["a","1"],["b",2]]}`, "cmd --arg a 1 --arg b 2 q",
		`{"query":"q","arg":["a","1"],"tags":["x","y"]}`, "cmd --arg a 1 q --tags x y",
		`{"query":"q","tags":["x","y"],"color":""}`, "cmd --tags x y -K q",
		`{"query":"q","tags":["x"]}`, "cmd q --tags x",
		`{"query":"q","wait":false}`, "cmd --wait=false q",

		`{}`, "!query: required",
		`{"r":true}`, "!it is called raw_output",
		`{"--raw-output":true}`, "!it is called raw_output",
		`{"raw_outpt":true}`, "!did you mean raw_output?",
		`{"everything":["-r"]}`, "!operands go in query, files",
		`{"raw_output":"yes"}`, `!raw_output: want true or false, not "yes"`,
		`{"count":1.5}`, "!want an integer",
		`{"count":"many"}`, "!want an integer",
		`{"count":[1,2]}`, "!want an integer",
		`{"mode":"quick"}`, "!want one of fast, slow",
		`{"arg":["a"]}`, "!a list of 2 strings",
		`{"query":["a"]}`, "!want a string",
		`{"query":"a\u0000"}`, "!NUL",
		`{"query":"a","query":"b"}`, "!given twice",
		`{"query":"q","stdin":{}}`, "!stdin: want a string",
	)
}

func TestLimitsOfACall(t *testing.T) {
	list := func(item string, n int) string { return raw.Array(slices.Repeat([]string{item}, n)...) }
	check(t, usual(),
		`{"query":"q","files":`+list(`"a"`, 99_999)+`}`, "cmd q"+strings.Repeat(" a", 99_999),
		`{"e":`+list(`"a"`, 50_000)+`,"files":`+list(`"a"`, 50_001)+`}`, "!over the limit of 100000 values",
		`{"tags":[`+list(`"a"`, 100_001)+`]}`, "!over the limit of 100000 values",
	)
}

func TestDashes(t *testing.T) {
	check(t, usual(),
		`{"query":"q","files":["-x","-","@a","if=x"]}`, "cmd q ./-x - ./@a ./if=x",
		`{"query":"q","e":"-x","data":"--y","file":"-z"}`, "cmd -e-x --data=--y -f ./-z q",
		`{"query":"q","name":"-1","arg":["a","- item"]}`, "cmd -name -1 --arg a '- item' q",
		`{"query":"--output=x"}`, "!would be read as an option",
		`{"query":"if=x"}`, "!would be read as an option",
		`{"query":"q","name":"-r"}`, "!could be read as an option",
		`{"query":"q","name":"-0"}`, "!could be read as an option",
		`{"query":"q","tags":["a","-5"]}`, "!could be read as an option",
		`{"query":"q","i":"n"}`, "!read as the option -in",
	)
	pattern := helptext.Positional{Name: "pattern", Type: helptext.String}
	check(t, spec(helptext.Command{EndOfOptions: true, Positionals: []helptext.Positional{pattern, files("path")}}),
		`{"pattern":"x","path":["a"]}`, "cmd x a",
		`{"pattern":"-x","path":["-a"]}`, "cmd -- -x -a",
	)
	check(t, spec(helptext.Command{EndOfOptions: true, Options: []helptext.Option{flag("--long")}, Positionals: []helptext.Positional{pattern, files("path")}}),
		`{"pattern":"x","path":["a","-b"]}`, "cmd x a -- -b",
	)
	path := files("path")
	path.AfterDashes, pattern.Optional = true, true
	check(t, spec(helptext.Command{EndOfOptions: true, Positionals: []helptext.Positional{pattern, path}}),
		`{"pattern":["x","y"]}`, "cmd x y",
		`{"path":["-a"]}`, "cmd -- -a",
		`{"pattern":"--output=x","path":["a"]}`, "!would be read as an option",
	)
	check(t, spec(helptext.Command{Options: []helptext.Option{flag("-x", "--extract"), text("-f")}, Positionals: []helptext.Positional{files("path")}}),
		`{"path":["xf","a"]}`, "cmd -- xf a",
		`{"path":["a","xf"]}`, "cmd a xf",
	)
}

func TestOperandThatAnOptionReplaces(t *testing.T) {
	check(t, spec(helptext.Command{
		Options:     []helptext.Option{flag("-n"), flag("--version"), with(text("-e"), func(o *helptext.Option) { o.Description = "Add a script" })},
		Positionals: []helptext.Positional{{Name: "script", Type: helptext.String}, files("file")},
	}),
		`{"e":"p","file":["a"]}`, "cmd -e p a",
		`{"version":true}`, "cmd --version",
		`{"n":true,"file":["a"]}`, "!script: required",
		`{"stdin":"a"}`, "!script: required",
	)
}

// A saved schema differs, since its "required" is its owner's to edit.
func TestASwitchNeedsNoOperand(t *testing.T) {
	s := spec(helptext.Command{
		Options:     []helptext.Option{flag("--version")},
		Positionals: []helptext.Positional{{Name: "input", Type: helptext.String}},
	})
	if got, err := argv(s, `{"version":true}`); got != "cmd --version" {
		t.Errorf("got %q, %v", got, err)
	}
	check(t, s, `{}`, "!input: required")
}

func TestExpression(t *testing.T) {
	trailing := func(o *helptext.Option) { o.Trailing = true }
	check(t, spec(helptext.Command{
		Options: []helptext.Option{
			flag("-L"), with(flag("-o"), trailing), with(text("-name"), trailing), with(text("-path"), trailing), with(flag("-delete"), trailing),
			with(text("-late"), func(o *helptext.Option) { o.Trailing, o.Source = true, helptext.FromMan }),
		},
		Positionals: []helptext.Positional{files("path")},
	}),
		`{"delete":true,"name":"x","path":["!"],"L":true}`, "cmd -L './!' -name x -delete",
		`{"expression":["(","name=a=b","o","late=c",")","delete"]}`, "cmd '(' -name a=b -o -late c ')' -delete",
		`{"path_option":"x","path":["a"]}`, "cmd a -path x",
		`{"delete":true,"late":"x"}`, `!put "late=VALUE" in the list expression`,
		`{"delete":true,"expression":["name=x"]}`, "!its place is unclear",
		`{"expression":["-name","x"]}`, `!without dashes: "name=VALUE"`,
		`{"expression":["L"]}`, "!no such option",
	)
}

func TestScopes(t *testing.T) {
	check(t, spec(helptext.Command{
		Options:     []helptext.Option{text("-i"), text("-ss"), text("-c"), flag("-y")},
		Positionals: []helptext.Positional{files("outfile")},
		Scopes:      []helptext.Scope{{Name: "infile", Flag: "-i", Repeatable: true}, {Name: "outfile", Repeatable: true}},
	}),
		`{"outfile":["o"],"ss":"1","i":["a"]}`, "cmd -i a -ss 1 o",
		`{"i":["a","b"],"i_options":[[],["ss=2"]],"outfile":["o","-p"],"outfile_options":[["c:a=x"],["y"]]}`, "cmd -i a -ss 2 -i b -c:a x o -y ./-p",
		`{"i":"a","i_options":["ss=2"]}`, "cmd -ss 2 -i a",
		`{"i":"a","i_options":[[],["y"]]}`, "!more lists than i has values",
	)
}

func TestOperandsAfterScopes(t *testing.T) {
	check(t, spec(helptext.Command{
		Options:     []helptext.Option{text("-r")},
		Positionals: []helptext.Positional{files("infile"), files("outfile"), {Name: "filter", Optional: true, Repeatable: true}},
		Scopes:      []helptext.Scope{{Name: "infile", Repeatable: true}, {Name: "outfile"}},
	}),
		`{"filter":["f","1"],"outfile":"o","r":"8","infile":["a"]}`, "cmd a -r 8 o f 1",
		`{"infile":["a"],"infile_options":["r=4"],"outfile":"o"}`, "cmd -r 4 a o",
		`{"infile":["a"],"outfile":"o","filter":["-r"]}`, "!would be read as an option",
	)
}

func TestLateAndFinalOptions(t *testing.T) {
	final := func(o *helptext.Option) { o.Final = true }
	check(t, spec(helptext.Command{
		Options: []helptext.Option{
			with(text("-c"), final), with(valued(helptext.Optional, helptext.String, "-m"), final),
			with(text("-x"), func(o *helptext.Option) { o.Late = true }), text("-w"), flag("-q"),
		},
		Positionals: []helptext.Positional{{Name: "arg", Optional: true, Repeatable: true}},
	}),
		`{"x":["a","b"],"q":true,"arg":["z"]}`, "cmd -q z -x a -x b",
		`{"c":"p","w":"1","arg":["-q"]}`, "cmd -w 1 -c p -q",
		`{"w":"1","arg":["-q"]}`, "!would be read as an option",
		`{"m":"","arg":["-q"]}`, "!would be read as an option",
	)
}

func TestOperandThatWouldSlide(t *testing.T) {
	optional := func(name string, needs bool) helptext.Positional {
		return helptext.Positional{Name: name, Optional: true, NeedsPrevious: needs}
	}
	check(t, spec(helptext.Command{Options: []helptext.Option{text("--host")}, Positionals: []helptext.Positional{
		optional("hostname", false), optional("port", true), optional("input", false), optional("outfile", false),
	}}),
		`{"port":"1"}`, "!port: would be read as hostname",
		`{"port":"1","hostname":"h"}`, "cmd h 1",
		`{"port":"1","host":"h"}`, "cmd --host h 1",
		`{"outfile":"o"}`, "!outfile: would be read as input",
		`{"outfile":"o","input":"-"}`, "cmd - o",
	)
}

func TestNoOptionFollowsOperandsThatArePassedOn(t *testing.T) {
	model := helptext.Command{
		Options:     []helptext.Option{flag("--long"), valued(helptext.Optional, helptext.String, "-x")},
		Positionals: []helptext.Positional{files("script_file")},
	}
	check(t, spec(model),
		`{"x":"","script_file":["s"]}`, "cmd -x s",
		`{"script_file":["s","-q"]}`, "cmd -- s -q",
	)
	model.EndOfOptions = true
	check(t, spec(model),
		`{"x":"","script_file":["s"]}`, "cmd -x -- s",
		`{"x":""}`, "cmd -x",
		`{"script_file":["s","-a"]}`, "cmd -- s -a",
	)
}

func TestLevels(t *testing.T) {
	check(t, spec(helptext.Command{Levels: true, Options: []helptext.Option{flag("-9"), flag("-d")}, Positionals: []helptext.Positional{files("file")}}),
		`{"level":6,"file":["a"]}`, "cmd -6 a",
		`{"level":"9"}`, "cmd -9",
		`{"level":"9d"}`, "!want a whole number",
		`{"level":-9}`, "!want a whole number",
		`{"level":""}`, "cmd",
	)
}

func TestOptionsOfTopics(t *testing.T) {
	topical := func(o *helptext.Option) { o.Source = helptext.FromTopic }
	model := helptext.Command{
		Options:     []helptext.Option{flag("-c"), with(text("-O+"), topical), with(text("-file"), topical), with(flag("-Wall"), topical)},
		Positionals: []helptext.Positional{files("file")},
	}
	check(t, spec(model),
		`{"file":["a"],"file_option":"b","Wall":true}`, "cmd -file b -Wall a",
		`{"more_options":["Wall"]}`, "!no such argument",
	)
	for i := range 100 {
		model.Options = append(model.Options, with(flag("-f"+strconv.Itoa(i)), topical))
	}
	check(t, spec(model),
		`{"file":["a"],"O":"2","more_options":["Wall","f7","c"]}`, "cmd -O2 -Wall -f7 -c a",
		`{"Wall":true}`, `!put "Wall" in the list more_options`,
		`{"more_options":["Wnone"]}`, "!no such option",
	)
}

func TestParents(t *testing.T) {
	parent := &helptext.Command{Confidence: helptext.High, Options: []helptext.Option{text("-C"), flag("-P", "--no-pager")}}
	own := &helptext.Command{Confidence: helptext.High, Options: []helptext.Option{flag("-C")}, Positionals: []helptext.Positional{files("name")}}
	s := toolspec.New([]string{"vcs", "remote"}, []*helptext.Command{parent, own})
	s.Confine([]helptext.Subcommand{{Name: "remove", Aliases: []string{"rm"}}}, false)
	check(t, s,
		`{"C":true,"vcs_options":["no-pager","C=a b"]}`, "vcs --no-pager -C 'a b' remote -C",
		`{"no_pager":true}`, `!put "no_pager" in the list vcs_options`,
		`{"name":["rm","x"]}`, "!would run another command",
	)
}

func TestNames(t *testing.T) {
	var specs []*toolspec.Spec
	for _, command := range []string{"/usr/bin/python3.11", "nc.openbsd", "g++", "7z", "[", "a-b", "a b", strings.Repeat("long", 20)} {
		words := strings.Fields(command)
		specs = append(specs, toolspec.New(words, append(make([]*helptext.Command, len(words)-1), &helptext.Command{})))
	}
	var got []string
	names := toolspec.Names{}
	for _, s := range specs {
		s.Name = names.Claim(s.Name)
		got = append(got, s.Name[:min(len(s.Name), 12)])
	}
	if diff := cmp.Diff([]string{"python3_11", "nc_openbsd", "gpp", "run_7z", "run", "a_b", "a_b_2", "longlonglong"}, got); diff != "" {
		t.Error(diff)
	}
	if name := specs[len(specs)-1].Name; len(name) != 40 {
		t.Errorf("%s has %d characters", name, len(name))
	}
}

func TestFitLeavesOutWhatIsLeastNeeded(t *testing.T) {
	options := []helptext.Option{flag("--help"), flag("--rare"), flag("-q", "--quick"), text("--output="), flag("--cited")}
	for i := range options {
		options[i].Description = strings.Repeat("word ", 19) + "end"
	}
	options[4].Mentions = 2
	s := spec(helptext.Command{Options: options, Positionals: []helptext.Positional{{Name: "file"}}})
	whole := toolspec.Fit([]*toolspec.Spec{s}, 1<<20)[0]
	if got := gjson.GetBytes(whole, "[required,additionalProperties]").Raw; got != "[false]" {
		t.Errorf("the whole schema is %s", whole)
	}
	for budget := len(whole); budget > 350; budget -= 10 {
		if schema := toolspec.Fit([]*toolspec.Spec{s}, budget)[0]; len(schema) > budget {
			t.Fatalf("%d bytes give %s", budget, schema)
		}
	}
	short := toolspec.Fit([]*toolspec.Spec{s}, 520)[0]
	const want = `[["file","quick","output","cited","argv","stdin","cwd","timeout_seconds","full_help"]]`
	if got := gjson.GetBytes(short, "[properties.@keys,additionalProperties]").Raw; got != want {
		t.Errorf("the short schema is %s", short)
	}
	check(t, s, `{"rare":true,"file":"f"}`, "cmd --rare f")
}

func TestArgv(t *testing.T) {
	check(t, usual(),
		`{"argv":["-r","--any",5,""],"stdin":"x"}`, "cmd -r --any 5 ''",
		`{"argv":[]}`, "cmd",
		`{"argv":"[\"-r\"]"}`, "cmd -r",
		`{"argv":[],"query":"q"}`, "cmd q",
		`{"argv":["-r"],"C":false,"files":[],"e":null}`, "cmd -r",
		`{"argv":["-r"],"query":"q"}`, "!cannot be mixed with query",
		`{"argv":"-r q"}`, "!want a list with one word each",
		`{"argv":["a\u0000"]}`, "!NUL",
	)
}

func TestFilledAndWrappedValues(t *testing.T) {
	check(t, usual(),
		`{"query":"q","data":""}`, "cmd --data '' q",
		`{"query":"q","file":"","cwd":""}`, "cmd q",
		`{"query":"q","data":"","e":"","name":"","files":[],"mode":"","count":""}`, "cmd q",
		`{"argv":["x"],"query":"","data":"","i":"","count":0,"wait":false}`, "cmd x",
		`{"query":"q","data":"","e":"","i":""}`, "!i: among so many empty values",
		`{"query":"q","data":"","e":"","count":0}`, "!count: among so many empty values",
		`{"query":"[\"a\"]","files":"[\"a\", \"b\"]","C":"true"}`, `cmd -C '["a"]' a b`,
		`{"query":"q","arg":"[[\"a\",\"1\"]]","data":{"k":1}}`, `cmd --arg a 1 --data '{"k":1}' q`,
		`{"query":"q","tags":"[\"a\"]"}`, "!give a real list",
		`{"query":"-5"}`, "cmd -- -5",
	)
}

func TestOptionsKeepTheirPlaceWhereItMatters(t *testing.T) {
	not := with(flag("--not"), func(o *helptext.Option) { o.Ordered = true })
	path := files("path")
	path.AfterDashes = true
	check(t, spec(helptext.Command{
		Options: []helptext.Option{not, flag("--all")}, Positionals: []helptext.Positional{files("rev"), path},
	}),
		`{"rev":["a"],"all":true}`, "cmd --all a",
		`{"rev":["a"],"not":true,"all":true}`, "cmd a --not --all",
		`{"all":true,"not":true,"rev":["a"]}`, "cmd --all --not a",
		`{"rev":["a"],"path":["p"],"not":true}`, "cmd a --not -- p",
	)
	check(t, spec(helptext.Command{
		Interleaved: true, Options: []helptext.Option{text("-size")}, Positionals: []helptext.Positional{files("image")},
	}),
		`{"image":["a","b"],"size":"9"}`, "cmd a -size 9 b",
		`{"size":"9","image":["a","b"]}`, "cmd -size 9 a b",
	)
}

// uses returns how a strict tool reads a line of words, or "!" and its error.
func uses(s *toolspec.Spec, line string) string {
	s.Strict = true
	call, err := s.Read(raw.Object("argv", raw.Marshal(strings.Fields(line))))
	if err == nil {
		err = call.Parse(nil)
	}
	if err != nil {
		return "!" + err.Error()
	}
	var read []string
	for _, u := range call.Uses {
		read = append(read, strings.Join(append([]string{u.Name}, u.Values...), ":"))
	}
	return strings.Join(read, " ")
}

func TestWordsAreReadByTheModel(t *testing.T) {
	for line, want := range map[string]string{
		"-rC q a b":              "raw_output C query:q files:a files:b",
		"q --count=5 -n6 -vn 7":  "count:5 count:6 v count:7 query:q",
		"--arg a 1 if=x -i.b q":  "arg:a:1 if:x i:.b query:q",
		"--wait=false -name x q": "wait:false name:x query:q",
		"--raw q":                `!"--raw" is not an option`,
		"-rz q":                  `!"-rz" is not an option`,
		"-na q":                  `!"-na" is not an option`,
		"-e --data q":            `!e: "--data" could be read as an option`,
		"--color q":              "!color: it is not clear",
		"--mode=other q":         "!mode: want one of",
		"--raw-output=x":         "!raw_output: takes no value",
		"q -e":                   "!e: lacks its value",
		"q @more":                `!"@more" could name a file of options`,
		"q -- -x":                `!"--" is not an option`,
	} {
		if got := uses(usual(), line); got != want && (want[0] != '!' || !strings.HasPrefix(got, want)) {
			t.Errorf("%s gives %s; want %s", line, got, want)
		}
	}
	if got := uses(search(), "--regexp=x a"); got != "regexp:x file:a" {
		t.Errorf("beside an option that carries the first operand, the words are %s", got)
	}
}

func FuzzWords(f *testing.F) {
	f.Add("-rC --count=5 q -- --arg a b if=x -i.b --tags x y")
	f.Fuzz(func(t *testing.T, line string) {
		s := usual()
		words := strings.Fields(line)
		if len(words) > 0 {
			if length, _ := s.OptionLength(words); length > len(words) {
				t.Errorf("an option takes %d of the words %q", length, words)
			}
		}
		// No option can be hidden from a judge in a line that is accepted.
		got := uses(s, line)
		if slices.Contains(words, "--raw-output") && got[0] != '!' && !strings.Contains(got, "raw_output") {
			t.Errorf("%q is read as %s", words, got)
		}
	})
}

func search() *toolspec.Spec {
	return spec(helptext.Command{
		Usage: []string{"/bin/cmd [OPTION]... PATTERNS [FILE]..."},
		Options: []helptext.Option{
			with(text("--regexp="), func(o *helptext.Option) { o.Placeholders = []string{"PATTERNS"} }),
			flag("--compact-output"), flag("--raw-input"), flag("--null-input"),
		},
		Positionals: []helptext.Positional{{Name: "patterns"}, files("file")},
	})
}

func TestOperandsShowTheirPlace(t *testing.T) {
	const want = "Path operand 2 of 2 (usage: cmd [OPTION]... PATTERNS [FILE]...)"
	if got := gjson.GetBytes(search().Schema(), "properties.file.description").Str; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFirstGuessesAreMended(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"compact":true}`:  "did you mean compact_output?",
		`{"file_name":"x"}`: "did you mean file?",
		`{"input":"x"}`:     "did you mean raw_input or null_input? (operands go in patterns, file; input text goes in stdin)",
		`{"patterns":"-x"}`: "through regexp,",
	} {
		if _, err := argv(search(), arguments); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arguments, err, want)
		}
	}
}

func FuzzLoadAndCall(f *testing.F) {
	f.Add(`{"tools":[`+raw.Marshal(usual().Save())+`]}`, `{"query":"q","arg":[["a","-b"]],"i":"","tags":[]}`)
	f.Fuzz(func(t *testing.T, document, arguments string) {
		specs, err := toolspec.Load([]byte(document))
		if err != nil || !json.Valid([]byte(arguments)) {
			return
		}
		for _, s := range specs {
			if line, err := argv(s, arguments); err == nil && !strings.HasPrefix(line, toolspec.Quote(s.Command[:1])) {
				t.Errorf("%s runs %s", s.Line(), line)
			}
		}
	})
}
