package serverlist

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/textfile"
)

// An entryReader makes a Server of one entry, and keeps its first fault.
type entryReader struct {
	loader   *loader
	file     clients.File
	host     clients.Host // its Dir is the base of relative paths
	settings gjson.Result
	secrets  []string
	expanded int // bytes
	err      error
}

func (l *loader) server(file clients.File, e clients.Entry) Server {
	r := entryReader{loader: l, file: file, host: l.host, settings: e.Settings, err: e.Err}
	s := Server{
		Name: e.Name, Source: file.Path, Description: e.Description, Startup: e.StartupTimeout,
		Tags: r.labels("tags"), BestFor: r.labels("bestFor"), Heavy: r.get("heavy").Bool(), imported: file.Client != l.client,
	}
	if e.Disabled {
		s.Skip = ErrDisabled
		return s
	}
	if !s.imported {
		r.asMcporter(&e)
	}
	if e.URL != nil {
		s.Launch = r.remote(e)
	} else {
		s.Launch = r.local(e)
	}
	if s.URL == "" && (s.Argv == nil || s.Argv[0] == "") {
		r.fail("its command or URL is empty")
	}
	s.Allowed, s.Blocked = e.AllowedTools, e.BlockedTools
	s.Ephemeral, s.Idle = r.lifecycle(e.Name)
	slices.Sort(r.secrets)
	s.Secrets, s.Skip = slices.Compact(r.secrets), r.err
	return s
}

func (r *entryReader) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

// get returns the first setting that is there. Each is named in camel case, which
// stands for snake case too, with a dot before a key within another.
func (r *entryReader) get(names ...string) gjson.Result {
	for _, camel := range names {
		var snake strings.Builder
		for _, c := range camel {
			if unicode.IsUpper(c) {
				snake.WriteByte('_')
			}
			snake.WriteRune(unicode.ToLower(c))
		}
		for _, name := range []string{camel, snake.String()} {
			if v := configedit.Get(r.settings, strings.Split(name, ".")...); v.Exists() {
				return v
			}
		}
	}
	return gjson.Result{}
}

// labels returns a setting that is one text or a list of them.
func (r *entryReader) labels(names ...string) []string {
	var labels []string
	for _, v := range r.get(names...).ForEach {
		if v.Type != gjson.Null {
			labels = append(labels, v.String())
		}
	}
	return labels
}

// asMcporter reads what differs in an entry of the list's own files.
func (r *entryReader) asMcporter(e *clients.Entry) {
	r.host.Dir = filepath.Dir(r.file.Path)
	if e.Cwd == nil {
		e.Cwd = clients.Literal(".")
	}
	if e.AllowedTools != nil && e.BlockedTools != nil {
		r.fail("it has both allowedTools and blockedTools; keep one")
	}
	r.splitCommand(e)
	for _, text := range []*clients.Text{&e.Command, &e.Cwd, &e.URL} {
		*text = r.text(text.String())
	}
	for i, arg := range e.Args {
		e.Args[i] = r.text(arg.String())
	}
	for _, texts := range []map[string]clients.Text{e.Env, e.Headers} {
		for key, text := range texts {
			texts[key] = r.text(text.String())
		}
	}
	// A lone ${NAME} passes a variable on if there is one.
	maps.DeleteFunc(e.Env, func(_ string, text clients.Text) bool {
		if len(text) != 1 || !strings.HasPrefix(text[0].Raw, "${") {
			return false
		}
		_, unset := text.Expand(r.host)
		return unset != nil
	})
}

func (r *entryReader) local(e clients.Entry) Launch {
	if r.get("sandboxEnabled").Bool() {
		r.fail(`it has "sandboxEnabled", and only its client can confine it so; to run it unconfined, give it an entry in %s`, r.loader.Path)
	}
	var l Launch
	for i, text := range append([]clients.Text{e.Command}, e.Args...) {
		word := r.expand(text)
		if i == 0 {
			word = strings.TrimSpace(word)
		}
		if _, atHome := textfile.CutHome(word); atHome && (i == 0 || r.file.Client.Name == "vscode") {
			word = r.host.Abs(word)
		}
		l.Argv = append(l.Argv, word)
	}
	if e.Cwd != nil || r.file.Scope != clients.User { // the same words in another project are another server
		l.Dir = r.host.Abs(r.expand(e.Cwd))
	}
	l.Env, l.Unset = r.environment(e)
	return l
}

func (r *entryReader) lifecycle(name string) (ephemeral bool, idle time.Duration) {
	mode := r.get("lifecycle")
	if mode.IsObject() {
		idle = time.Duration(max(configedit.Get(mode, "idleTimeoutMs").Float(), 0) * float64(time.Millisecond))
		mode = configedit.Get(mode, "mode")
	}
	if !slices.Contains([]string{"", "keep-alive", "ephemeral"}, mode.String()) {
		r.fail(`"lifecycle" must be "keep-alive" or "ephemeral"`)
	}
	names := func(variable string) bool {
		list, _ := r.host.Env(variable)
		return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
			item = strings.TrimSpace(item)
			return item == "*" || strings.EqualFold(item, name)
		})
	}
	return !names("MCPORTER_KEEPALIVE") && (names("MCPORTER_DISABLE_KEEPALIVE") || mode.Str == "ephemeral"), idle
}
