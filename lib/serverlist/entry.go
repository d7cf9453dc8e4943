package serverlist

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clientconfig"
	"mcpipe/lib/document"
)

// An entryReader reads what mcporter's entries have beyond those of clients.
type entryReader struct {
	resolver
	client *clientconfig.Client
	value  gjson.Result
}

func (l *loader) ownEntry(file clientconfig.File, name string, value gjson.Result) Server {
	r := entryReader{resolver{host: l.host}, l.client, value}
	r.host.Dir = filepath.Dir(file.Path) // the base of relative paths, and the default cwd
	e := l.client.Decode(name, value)
	r.splitCommand(&e)
	r.references(&e)
	r.bearer(&e)
	if e.AllowedTools != nil && e.BlockedTools != nil {
		r.fail("it has both allowedTools and blockedTools; keep one")
	}
	if e.Cwd == nil {
		e.Cwd = clientconfig.Literal(".")
	}
	oauth := r.oauth()
	ephemeral, idle := r.lifecycle(name)
	s := r.resolve(e)
	s.Source, s.OAuth, s.Ephemeral, s.Idle = file.Path, oauth, ephemeral, idle
	s.AllowHTTP = r.get("allowHttp").Type == gjson.True
	s.Tags, s.BestFor, s.Heavy = r.labels("tags"), r.labels("bestFor"), r.get("heavy").Bool()
	return s
}

// get returns a setting by its name in camel case, or else in snake case.
func (r *entryReader) get(camel string) gjson.Result {
	if v := document.Get(r.value, camel); v.Exists() {
		return v
	}
	var snake strings.Builder
	for _, c := range camel {
		if unicode.IsUpper(c) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(c))
	}
	return document.Get(r.value, snake.String())
}

// labels returns a setting that is one text or a list of them.
func (r *entryReader) labels(key string) []string {
	var labels []string
	for _, v := range r.get(key).Array() {
		labels = append(labels, v.String())
	}
	return labels
}

// text reads the references in a value, which may as a whole be $env:NAME.
func (r *entryReader) text(value string) clientconfig.Text {
	if name, ok := strings.CutPrefix(value, "$env:"); ok {
		return clientconfig.Text{{Raw: value, Var: name}}
	}
	return r.client.Typed(value)
}

func (r *entryReader) references(e *clientconfig.Entry) {
	for _, text := range []*clientconfig.Text{&e.Command, &e.Cwd, &e.URL} {
		*text = r.text(text.String())
	}
	for i, arg := range e.Args {
		e.Args[i] = r.text(arg.String())
	}
	for _, texts := range []map[string]clientconfig.Text{e.Env, e.Headers} {
		for key, text := range texts {
			texts[key] = r.text(text.String())
		}
	}
	// A lone ${NAME} passes a variable on if there is one.
	maps.DeleteFunc(e.Env, func(_ string, text clientconfig.Text) bool {
		_, unset := text.Expand(r.host)
		return len(text) == 1 && unset != nil && strings.HasPrefix(text[0].Raw, "${")
	})
}

// splitCommand takes a command with no args as a command line, unless it names a file.
func (r *entryReader) splitCommand(e *clientconfig.Entry) {
	line := e.Command.String()
	if len(e.Args) > 0 || r.get("command").IsArray() || !strings.ContainsAny(line, " \t'\"") {
		return
	}
	if path, err := r.text(line).Expand(r.host); err == nil {
		if _, err := os.Stat(r.host.Abs(path)); err == nil {
			return
		}
	}
	words, err := splitLine(line, r.host.OS != "windows")
	if err != nil {
		r.fail("%w", err)
		return
	}
	e.Command = clientconfig.Literal(words[0])
	for _, word := range words[1:] {
		e.Args = append(e.Args, clientconfig.Literal(word))
	}
}

// splitLine cuts a line into at least one word, at the blanks outside quotes.
func splitLine(line string, escapes bool) ([]string, error) {
	words := [][]rune{nil}
	var quote rune
	escaped, begun := false, false
	for _, c := range strings.TrimSpace(line) {
		word := &words[len(words)-1]
		switch {
		case escaped:
			*word, escaped = append(*word, c), false
		case c == '\\' && escapes && quote != '\'':
			escaped = true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && unicode.IsSpace(c):
			if begun {
				words, begun = append(words, nil), false
			}
			continue
		default:
			*word = append(*word, c)
		}
		begun = true
	}
	if quote != 0 || escaped {
		return nil, errors.New(`its command has an unfinished quote; close it, or put the arguments in "args"`)
	}
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return texts, nil
}

func (r *entryReader) bearer(e *clientconfig.Entry) {
	var header clientconfig.Text
	if token := r.get("bearerToken").Str; token != "" {
		header = append(clientconfig.Literal("Bearer "), r.text(token)...)
	}
	if name := r.get("bearerTokenEnv").Str; name != "" {
		header = r.text("$env:" + name)
	}
	if header == nil {
		if e.URL != nil && r.get("auth").Str == "refreshable_bearer" {
			r.fail(`"auth": "refreshable_bearer" is not supported; use "oauth" or bearerToken`)
		}
		return
	}
	headers := map[string]clientconfig.Text{"Authorization": header}
	for key, text := range e.Headers {
		if !strings.EqualFold(key, "Authorization") {
			headers[key] = text
		}
	}
	e.Headers = headers
}

func (r *entryReader) oauth() OAuth {
	setting := func(key string) string { return r.expand(r.text(r.get(key).Str)) }
	o := OAuth{
		ClientID: setting("oauthClientId"), ClientSecret: setting("oauthClientSecret"),
		ClientName: setting("clientName"), ClientMetadataURL: setting("oauthClientMetadataUrl"),
		AuthMethod: setting("oauthTokenEndpointAuthMethod"), RedirectURL: setting("oauthRedirectUrl"), Scope: setting("oauthScope"),
	}
	if name := r.get("oauthClientSecretEnv").Str; name != "" {
		o.ClientSecret = r.expand(r.text("$env:" + name))
	}
	r.secrets = append(r.secrets, o.ClientSecret)
	return o
}

func (r *entryReader) lifecycle(name string) (ephemeral bool, idle time.Duration) {
	mode := r.get("lifecycle")
	if mode.IsObject() {
		idle = time.Duration(max(document.Get(mode, "idleTimeoutMs").Float(), 0) * float64(time.Millisecond))
		mode = document.Get(mode, "mode")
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
