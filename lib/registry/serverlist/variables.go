package serverlist

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/textfile"
)

// maxEntry bounds an entry's values once they are filled in, with the files that it names.
const maxEntry = 1 << 20

// text reads the references in a value, which may as a whole be $env:NAME.
func (r *entryReader) text(value string) clients.Text {
	if name, ok := strings.CutPrefix(value, "$env:"); ok {
		return clients.Text{{Raw: value, Var: name}}
	}
	return r.file.Client.Typed(value)
}

// expand fills in the references of text. After a fault its result is of no use.
func (r *entryReader) expand(text clients.Text) string {
	var whole strings.Builder
	for _, part := range text {
		value, err := r.valueOf(part)
		r.err = cmp.Or(r.err, err)
		r.expanded += len(value)
		if r.expanded > maxEntry {
			r.fail("with its variables and files it is over the limit of %d MiB", maxEntry>>20)
		}
		if r.err != nil {
			break
		}
		whole.WriteString(value)
	}
	return whole.String()
}

// valueOf returns what one part of a text stands for.
func (r *entryReader) valueOf(part clients.Part) (string, error) {
	if path := r.fileOf(part); path != "" {
		value, err := r.read(path)
		value = strings.TrimSpace(value)
		r.secrets = append(r.secrets, value)
		return value, err
	}
	if part.Var == "PWD" { // a client may not pass it on, or may leave it stale
		return r.loader.host.Dir, nil
	}
	value, err := clients.Text{part}.Expand(r.host)
	switch {
	case err != nil && part.Var != "":
		return "", fmt.Errorf("%w%s", err, r.loader.passHint())
	case part.Var == "MCP_USER" || part.Var == "MCP_GROUPS" && value != "":
		// A caller's name may go into any path, even within an argument.
		if strings.Trim(value, ". ") == "" || strings.ContainsAny(value, "/\\:\x00") || value[0] == '~' {
			return "", fmt.Errorf("%s is %q, which cannot be part of a path", part.Var, value)
		}
	case part.Var != "":
		r.secrets = append(r.secrets, value)
	}
	return value, err
}

// fileOf returns the absolute path in a reference such as {file:token}, or "" for any other part.
func (r *entryReader) fileOf(part clients.Part) string {
	_, name, isFile := strings.Cut(part.Raw, "{file:")
	if !isFile || !part.Own {
		return ""
	}
	beside := r.host
	beside.Dir = filepath.Dir(r.file.Path)
	return beside.Abs(strings.TrimSuffix(name, "}"))
}

func (r *entryReader) expandSecrets(texts map[string]clients.Text) map[string]string {
	values := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(texts)) { // so that the first fault is always the same
		values[key] = r.expand(texts[key])
		_, credential, _ := strings.Cut(values[key], " ") // what follows Bearer
		r.secrets = append(r.secrets, values[key], credential)
	}
	return values
}

// read returns the text of a file that the entry names.
func (r *entryReader) read(path string) (string, error) {
	if r.loader.size(path) > maxEntry {
		return "", fmt.Errorf("%s is over the limit of %d MiB", path, maxEntry>>20)
	}
	data, err := textfile.ReadBytes(path)
	if err == nil {
		data, _, err = textfile.Decode(data)
	}
	return string(data), err
}

// environment returns the variables to lay over our own, and those to take from them.
func (r *entryReader) environment(texts map[string]clients.Text) (set map[string]string, unset []string) {
	if inherits := clients.Inheritance(r.scalar("inheritEnv")); slices.Contains(clients.Inheritances, inherits) {
		r.inherits = inherits
	} else if inherits != "" {
		r.fail(`"inheritEnv" must be one of %q`, clients.Inheritances)
	}
	for _, name := range slices.Sorted(maps.Keys(r.entry.Env)) {
		text := r.entry.Env[name]
		switch missing := r.missingVariable(text); {
		case missing == "":
			texts[name] = text
		case r.get("envKeys").Exists():
			r.fail("the variable %s is not set, and Goose's store of secrets is not read", missing)
		case texts[name] == nil:
			r.note("starts without %s, since the variable %s is not set%s", name, missing, r.loader.passHint())
		}
	}
	for _, m := range configedit.Members(r.get("env")) {
		if m.Value.Type == gjson.Null {
			delete(texts, m.Key)
			unset = append(unset, m.Key)
		}
	}
	return r.expandSecrets(texts), unset
}

// missingVariable returns the name of the unset variable that text would pass on, or "".
// In the list's own files a lone ${NAME} passes a variable on, as it does for mcporter.
func (r *entryReader) missingVariable(text clients.Text) string {
	if len(text) != 1 || text[0].Var == "" || text[0].Var == "PWD" {
		return ""
	}
	part := text[0]
	lone := !r.imported && part.Default == nil && strings.HasPrefix(part.Raw, "${")
	if _, set := r.host.Env(part.Var); set || !lone && !part.ByName {
		return ""
	}
	return part.Var
}

// envFile returns the variables of the entry's "envFile". They can make the server
// load any code, so the file needs trust if the working folder decides which it is.
// In the list's own files, the entry's references find these variables first.
func (r *entryReader) envFile() map[string]clients.Text {
	texts, setting := map[string]clients.Text{}, r.get("envFile")
	if setting.Exists() && setting.Type != gjson.String {
		r.fail(`"envFile" must be the name of one file`)
	}
	name := r.expand(r.text(setting.Str))
	if setting.Str == "" || r.err != nil {
		return texts
	}
	path := r.host.Abs(name)
	text, err := r.read(path)
	if err != nil {
		r.fail(`its "envFile": %w`, err)
		return texts
	}
	variables, err := textfile.ParseEnv(text, textfile.Escapes)
	if err != nil {
		r.fail(`its "envFile": %s:%w`, path, err)
		return texts
	}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		texts[key] = clients.Literal(value)
	}
	if !slices.Contains(r.loader.Sources, path) {
		r.loader.Sources = append(r.loader.Sources, path)
	}
	if !r.imported {
		r.host.Env = overlay(maps.Clone(texts), r.host.Env)
	}
	inProject := strings.Contains(setting.Str, "${workspaceFolder}") || !filepath.IsAbs(textfile.Expand(name))
	if inProject && r.file.Scope == clients.User && r.imported {
		shown := r.entry
		shown.Env = texts
		if !r.loader.trusted(path, []byte(text), []clients.Entry{shown}) {
			r.fail(`its "envFile" %s is not trusted`, path)
		}
	}
	return texts
}

func overlay(first map[string]clients.Text, then func(string) (string, bool)) func(string) (string, bool) {
	return func(name string) (string, bool) {
		if text, ok := first[name]; ok {
			return text.String(), true
		}
		return then(name)
	}
}

// settingTexts returns the entry's texts that may have references, but for its arguments.
func (r *entryReader) settingTexts() []clients.Text {
	e := r.entry
	return slices.Concat([]clients.Text{e.Command, e.Cwd, e.URL},
		slices.Collect(maps.Values(e.Env)), slices.Collect(maps.Values(e.Headers)))
}

// lookalike matches what some client would take for a variable.
var lookalike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{[A-Za-z_][\w:./~-]*\}|\{(?:env|file):[\w./~-]+\}`)
})

// noteUnfilled tells of text that looks like a variable, but is none in this file.
// It passes over an argument with blanks, which may be a script.
func (r *entryReader) noteUnfilled() {
	e := r.entry
	texts := r.settingTexts()
	for _, arg := range e.Args {
		if !strings.ContainsAny(arg.String(), " \t\n") {
			texts = append(texts, arg)
		}
	}
	var found []string
	for _, part := range slices.Concat(texts...) {
		if part.Plain() && strings.Contains(part.Raw, "{") {
			found = append(found, lookalike().FindAllString(part.Raw, -1)...)
		}
	}
	slices.Sort(found)
	for _, reference := range found {
		if _, given := e.Env[strings.Trim(reference, "${}")]; !given { // then the program may fill it in
			r.note("gets %s as text, since that is no variable in such a file", reference)
		}
	}
}
