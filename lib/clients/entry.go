package clients

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients/configedit"
)

// An Entry is one server, in no client's spelling. It has a Command or a
// URL, never both. Where a client passes variables by name, as with Codex's
// env_vars and bearer_token_env_var, they are references in Env and Headers.
type Entry struct {
	Name        string
	Description string

	Command Text
	Args    []Text
	Env     map[string]Text
	Cwd     Text

	URL     Text
	Headers map[string]Text
	SSE     bool // the entry asks for the old HTTP+SSE transport

	Disabled       bool
	AllowedTools   []string // nil allows all
	BlockedTools   []string
	StartupTimeout time.Duration // 0 if not set

	Settings gjson.Result // as written, with those that have no field here
	Err      error        // why the entry cannot be used
}

// Argv returns the command and its arguments as they are written, or nil for a URL.
func (e Entry) Argv() []string {
	if e.Command == nil {
		return nil
	}
	argv := []string{e.Command.String()}
	for _, arg := range e.Args {
		argv = append(argv, arg.String())
	}
	return argv
}

// builtIn reports whether v switches on a part of the client, and is no server.
func builtIn(v gjson.Result) bool {
	kind := configedit.Get(v, "type").Str
	return kind == "builtin" || kind == "platform" || kind == "frontend"
}

// Decode reads one entry of the client's file. It takes every client's
// spellings from any client, since people copy entries between them.
func (c *Client) Decode(name string, v gjson.Result) Entry {
	if !v.IsObject() {
		return Entry{Name: name, Err: errors.New("the entry is not a map of settings")}
	}
	// Cline's command line keeps the connection's settings under "transport".
	d := decoder{client: c, maps: []gjson.Result{v, configedit.Get(v, "transport")}}
	e := Entry{
		Name:           name,
		Description:    d.get("description").Str,
		Disabled:       d.boolean("disabled", false) || !d.boolean("enabled", true),
		StartupTimeout: d.timeout(),
		Settings:       v,
	}
	d.tools(&e)
	e.URL = d.text("baseUrl", "base_url", "httpUrl", "url", "serverUrl", "server_url", "uri")
	if e.URL != nil {
		d.remote(&e)
	} else {
		d.stdio(&e)
	}
	e.Err = d.err
	return e
}

// A decoder reads the settings of one entry, and keeps the first fault.
type decoder struct {
	client *Client
	maps   []gjson.Result
	key    string // the setting that get last found
	err    error
}

// The keys under which clients list the tools to allow, and those to block.
var (
	AllowKeys = []string{"allowedTools", "allowed_tools", "enabled_tools", "includeTools", "available_tools"}
	BlockKeys = []string{"blockedTools", "blocked_tools", "disabled_tools", "excludeTools", "disabledTools"}
)

func (d *decoder) tools(e *Entry) {
	for _, key := range AllowKeys {
		tools := d.strings(key)
		if tools == nil || len(tools) == 0 && key == "available_tools" { // in Goose, an empty list allows all
			continue
		}
		d.expect(e.AllowedTools == nil, "the only list of allowed tools")
		e.AllowedTools = tools
	}
	for _, key := range BlockKeys {
		e.BlockedTools = append(e.BlockedTools, d.strings(key)...)
	}
}

// Boolean reads a setting that is true or false. It takes "true" and 1 as well, but no other words.
func Boolean(v gjson.Result) (value, ok bool) {
	value, err := strconv.ParseBool(v.String())
	return value, err == nil
}

func (d *decoder) boolean(key string, fallback bool) bool {
	v := d.get(key)
	value, ok := Boolean(v)
	d.expect(ok || !v.Exists(), "true or false")
	if !ok {
		return fallback
	}
	return value
}

func (d *decoder) remote(e *Entry) {
	kind := d.get("type").Str
	e.SSE = kind == "sse" || kind == "" && d.client.shape.untypedSSE
	e.Headers = d.texts("headers", "http_headers")
	for header, variable := range d.texts("env_http_headers") {
		put(&e.Headers, header, Reference(variable.String()))
	}
	if variable := d.text("bearer_token_env_var"); variable != nil {
		put(&e.Headers, "Authorization", append(Literal(bearer), Reference(variable.String())...))
	}
}

const bearer = "Bearer "

func (d *decoder) stdio(e *Entry) {
	var words []string
	switch command := d.get("command", "cmd", "executable"); {
	case command.IsArray():
		words = d.strings(d.key)
	case command.IsObject(): // older Zed
		d.maps = append(d.maps, command)
		words = append([]string{d.text("path").String()}, d.strings("args")...)
	default:
		words = append([]string{d.scalar(command)}, d.strings("args")...)
	}
	if len(words) == 0 || strings.TrimSpace(words[0]) == "" {
		d.err = cmp.Or(d.err, errors.New("the entry has neither a command nor a URL"))
		return
	}
	e.Command = d.client.Read(words[0])
	for _, word := range words[1:] {
		e.Args = append(e.Args, d.client.Read(word))
	}
	e.Cwd = d.text("cwd")
	e.Env = d.texts("env", "environment", "envs")
	for _, v := range d.get("env_vars", "env_keys").Array() {
		if name := cmp.Or(v.Str, configedit.Get(v, "name").Str); name != "" && e.Env[name] == nil {
			put(&e.Env, name, Text{{Raw: Reference(name).String(), Var: name, Default: new(""), ByName: true}})
		}
	}
}

func (d *decoder) timeout() time.Duration {
	if ms := d.get("startup_timeout_ms"); ms.Exists() {
		return time.Duration(ms.Float() * float64(time.Millisecond))
	}
	return time.Duration(d.get(d.client.shape.timeout).Float() * float64(d.client.shape.timeoutUnit))
}

// get returns the first of keys that is set.
func (d *decoder) get(keys ...string) gjson.Result {
	for _, d.key = range keys {
		for _, m := range d.maps {
			if v := configedit.Get(m, d.key); v.Type != gjson.Null {
				return v
			}
		}
	}
	return gjson.Result{}
}

func (d *decoder) expect(ok bool, kind string) {
	if !ok && d.err == nil {
		d.err = fmt.Errorf("%q must be %s", d.key, kind)
	}
}

// scalar takes numbers and booleans as text, which is what PORT: 8080 means.
func (d *decoder) scalar(v gjson.Result) string {
	d.expect(v.Type != gjson.JSON, "text, or hold only text")
	return v.String()
}

func (d *decoder) text(keys ...string) Text { return d.client.Read(d.scalar(d.get(keys...))) }

func (d *decoder) strings(keys ...string) []string {
	v := d.get(keys...)
	if !v.Exists() {
		return nil
	}
	d.expect(v.IsArray(), "a list")
	list := []string{}
	for _, element := range v.ForEach {
		list = append(list, d.scalar(element))
	}
	return list
}

func (d *decoder) texts(keys ...string) map[string]Text {
	v := d.get(keys...)
	d.expect(v.IsObject() || !v.Exists(), "a map")
	var texts map[string]Text
	for _, m := range configedit.Members(v) {
		if m.Value.Type != gjson.Null {
			put(&texts, m.Key, d.client.Read(d.scalar(m.Value)))
		}
	}
	return texts
}

func put(m *map[string]Text, key string, value Text) {
	if *m == nil {
		*m = map[string]Text{}
	}
	(*m)[key] = value
}
