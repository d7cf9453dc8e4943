package serverlist

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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

// spend counts bytes against [maxEntry], and reports whether the entry is still good.
func (r *entryReader) spend(size int) bool {
	if r.expanded += size; r.expanded > maxEntry {
		r.fail("with its variables and files it is over the limit of %d MiB", maxEntry>>20)
	}
	return r.err == nil
}

func (r *entryReader) expand(text clients.Text) string {
	var whole strings.Builder
	for _, part := range text {
		value, err := clients.Text{part}.Expand(r.host)
		_, name, isFile := strings.Cut(part.Raw, "{file:")
		if isFile = isFile && part.Own; isFile {
			beside := r.host
			beside.Dir = filepath.Dir(r.file.Path)
			value, err = r.read(beside.Abs(strings.TrimSuffix(name, "}")))
			value = strings.TrimSpace(value)
		}
		if r.err = cmp.Or(r.err, err); !r.spend(len(value)) {
			break
		}
		if whole.WriteString(value); part.Var != "" || isFile {
			r.secrets = append(r.secrets, value)
		}
	}
	return whole.String()
}

func (r *entryReader) expandSecrets(texts map[string]clients.Text) map[string]string {
	values := map[string]string{}
	for key, text := range texts {
		values[key] = r.expand(text)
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
func (r *entryReader) environment(e clients.Entry) (set map[string]string, unset []string) {
	texts := r.envFile(e)
	for name, text := range e.Env {
		passed := text.String() == clients.Reference(name).String() && text[0].Default != nil // by name alone
		switch _, isSet := r.host.Env(name); {
		case isSet || !passed:
			texts[name] = text
		case r.get("envKeys").Exists():
			r.fail("the variable %s is not set, and Goose's store of secrets is not read", name)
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

// envFile returns the variables of the entry's "envFile". They can make the server
// load any code, so the file needs trust if the working folder decides which it is.
func (r *entryReader) envFile(e clients.Entry) map[string]clients.Text {
	texts, setting := map[string]clients.Text{}, r.get("envFile")
	if setting.IsArray() || setting.IsObject() {
		r.fail(`"envFile" must be the name of one file`)
	}
	name := r.expand(r.text(setting.Str))
	if name == "" || r.err != nil {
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
	found := strings.Contains(setting.Str, "${workspaceFolder}") || !filepath.IsAbs(textfile.Expand(name))
	if found && r.file.Scope == clients.User && r.file.Client != r.loader.client {
		if e.Env = texts; !r.loader.trusted(path, []byte(text), []clients.Entry{e}) {
			r.fail(`its "envFile" %s is not trusted`, path)
		}
	}
	return texts
}
