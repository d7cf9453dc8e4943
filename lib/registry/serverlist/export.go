package serverlist

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/raw"
)

// export returns how to reach the entry's server, as a JSON object in the list's own
// spelling. References stay references. Rules on tools are left to [withRules].
func (r *entryReader) export() string {
	e, object := r.entry, "{}"
	set := func(key, value string) {
		if value != "" && value != `""` && value != "{}" {
			object = raw.Set(object, value, key)
		}
	}
	if e.URL != nil {
		set("baseUrl", r.spell(e.URL))
		if e.SSE {
			set("type", `"sse"`)
		}
		set("headers", r.spellMap(r.headers()))
		for _, setting := range signInTexts(&OAuth{}) {
			set(setting.keys[0], r.spell(r.signInValue(setting)))
		}
		if r.get("oauth").Type == gjson.False {
			set("oauth", "false")
		}
	} else {
		r.exportCommand(set)
	}
	set("envFile", r.spell(r.text(r.get("envFile").Str)))
	for _, key := range plainKeys {
		if v := r.get(key); v.Exists() && v.Raw != `""` {
			object = raw.Set(object, v.Raw, key)
		}
	}
	return object
}

func (r *entryReader) exportCommand(set func(key, value string)) {
	e := r.entry
	var args []string
	for _, arg := range e.Args {
		if rest, atHome := textfile.CutHome(arg.String()); atHome && r.file.Client.Name == "vscode" {
			arg = r.text("${userHome}" + rest)
		}
		args = append(args, r.spell(arg))
	}
	switch {
	case args != nil:
		set("command", r.spell(e.Command))
		set("args", raw.Array(args...))
	case strings.ContainsAny(e.Command.String(), " \t'\""): // alone, it would be split as a command line
		set("command", raw.Array(r.spell(e.Command)))
	default:
		set("command", r.spell(e.Command))
	}
	env := r.spellMap(e.Env)
	for _, m := range configedit.Members(r.get("env")) {
		if m.Value.Type == gjson.Null {
			env = raw.Set(env, "null", m.Key)
		}
	}
	set("env", env)
	switch {
	case !r.hasCwd():
		set("cwd", raw.Quote(WorkingFolder))
	case r.imported && e.Cwd[0].Plain() && !r.isAbs(e.Cwd[0].Raw):
		set("cwd", r.spell(slices.Concat(r.text(WorkingFolder), clients.Literal("/"), e.Cwd)))
	default:
		set("cwd", r.spell(e.Cwd))
	}
}

// isAbs reports whether a path means the same from any folder.
func (r *entryReader) isAbs(path string) bool {
	_, atHome := textfile.CutHome(path)
	return atHome || r.host.Abs(path) == path
}

func (r *entryReader) spellMap(texts map[string]clients.Text) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		pairs = append(pairs, key, r.spell(texts[key]))
	}
	return raw.Object(pairs...)
}

// spell returns text as a JSON string that the list's own files read in the same way.
func (r *entryReader) spell(text clients.Text) string {
	const dollar = "${MCPIPE_DOLLAR:-$}" // see [clients.Client.Escape]
	var b strings.Builder
	for _, part := range text {
		_, set := r.host.Env(part.Var)
		switch {
		case part.Plain() && strings.HasPrefix(part.Raw, "$env:"):
			b.WriteString(dollar + strings.ReplaceAll(part.Raw[1:], "${", dollar+"{"))
		case part.Plain():
			b.WriteString(strings.ReplaceAll(part.Raw, "${", dollar+"{"))
		case r.fileOf(part) != "":
			b.WriteString("${file:" + r.fileOf(part) + "}")
		case part.Own && strings.HasPrefix(part.Raw, "${workspace"):
			b.WriteString(part.Raw)
		case part.Own:
			value, err := clients.Text{part}.Expand(r.host)
			if err != nil {
				value = part.Raw
			}
			b.WriteString(value)
		case part.Default == nil, part.ByName, *part.Default == part.Raw && set: // the last is Gemini CLI's $NAME
			b.WriteString("${" + part.Var + "}")
		default:
			b.WriteString("${" + part.Var + ":-" + *part.Default + "}")
		}
	}
	return raw.Quote(b.String())
}

// identity returns a text that is the same for twins: entries that start one server in one
// way, whichever client spells them. It leaves out what only describes or tunes a server.
func (l *loader) identity(o *origin) string {
	r := l.newReader(o.file, o.entry)
	object := r.export()
	for _, key := range []string{"description", "tags", "bestFor", "heavy", "shared", "lifecycle"} {
		object = raw.Delete(object, key)
	}
	object = raw.Delete(object, "env", "PATH") // mcp-cfg writes the PATH of the day
	if raw.Get(object, "env") == "{}" {
		object = raw.Delete(object, "env")
	}
	return object
}
