package serverlist

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/text"
	"mcpipe/lib/internal/textfile"
)

// An entryReader makes a Server of one entry, and keeps its first fault.
type entryReader struct {
	*origin
	loader   *loader
	host     clients.Host // its Dir is the base of relative paths
	settings map[string]gjson.Result
	secrets  []string
	expanded int // bytes
	err      error
}

func (l *loader) newReader(file clients.File, e clients.Entry) *entryReader {
	r := &entryReader{
		origin: &origin{file: file, entry: e, imported: file.Client != l.client, inherits: file.Client.Inherits},
		loader: l, host: l.host, settings: map[string]gjson.Result{}, err: e.Err,
	}
	for _, m := range configedit.Members(e.Settings) {
		r.settings[m.Key] = m.Value
	}
	if !r.imported {
		r.host.Dir = filepath.Dir(file.Path)
		r.asMcporter()
	} else if file.Path == l.Path && file.Scope == clients.Project { // it was named, and may be another project's
		r.host.Dir = cmp.Or(file.Root(), r.host.Dir)
	}
	return r
}

// server reads one entry.
func (l *loader) server(file clients.File, e clients.Entry) Server {
	r := l.newReader(file, e)
	r.names = r.variables()
	s := Server{Name: e.Name, Source: file.Path, origin: r.origin}
	s.Description, s.Startup = e.Description, e.StartupTimeout
	if e.Disabled {
		s.Skip = ErrDisabled
		return s
	}
	r.checkKeys()
	fromFile := r.envFile()
	if e.URL != nil {
		s.Launch = r.remote()
	} else {
		s.Launch = r.local(fromFile)
	}
	if s.URL == "" && (s.Argv == nil || s.Argv[0] == "") {
		r.fail("its command or URL is empty")
	}
	s.Tags, s.BestFor, s.Heavy = r.list("tags"), r.list("bestFor"), r.boolean("heavy")
	r.rules(&s)
	r.lifecycle(&s)
	r.sandbox(&s)
	r.noteUnfilled()
	slices.Sort(r.secrets)
	s.Secrets, s.Skip = slices.Compact(r.secrets), r.err
	return s
}

// asMcporter reads what differs in an entry of the list's own files.
func (r *entryReader) asMcporter() {
	e := &r.entry
	if e.AllowedTools != nil && e.BlockedTools != nil {
		r.fail("it has both allowedTools and blockedTools; keep one")
	}
	e.Args, e.Env, e.Headers = slices.Clone(e.Args), maps.Clone(e.Env), maps.Clone(e.Headers)
	r.splitCommand()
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
}

// splitCommand takes a command with no args as a command line, unless it names a file.
func (r *entryReader) splitCommand() {
	e := &r.entry
	line := e.Command.String()
	if len(e.Args) > 0 || r.get("command").IsArray() || !strings.ContainsAny(line, " \t'\"") {
		return
	}
	if path, err := r.text(line).Expand(r.host); err == nil {
		if _, err := os.Stat(r.host.Abs(path)); err == nil {
			return
		}
	}
	words, err := text.SplitCommand(line, r.host.OS != "windows")
	if err != nil {
		r.fail(`its command has an unfinished quote; close it, or put the arguments in "args"`)
		return
	}
	e.Command = clients.Literal(words[0])
	for _, word := range words[1:] {
		e.Args = append(e.Args, clients.Literal(word))
	}
}

func (r *entryReader) local(fromFile map[string]clients.Text) Launch {
	if r.boolean("sandboxEnabled") {
		r.fail(`it has "sandboxEnabled", and only its client can confine it so; `+
			`give it an entry with a "sandbox" in %s`, r.loader.Path)
	}
	var l Launch
	for i, text := range append([]clients.Text{r.entry.Command}, r.entry.Args...) {
		word := r.expand(text)
		if i == 0 {
			word = strings.TrimSpace(word)
		}
		if _, atHome := textfile.CutHome(word); atHome && (i == 0 || r.file.Client.Name == "vscode") {
			word = r.host.Abs(word)
		}
		l.Argv = append(l.Argv, word)
	}
	// In a project's file, the same words in another project are another server.
	if r.hasCwd() || r.file.Scope != clients.User || !r.imported && r.entry.Cwd == nil {
		l.Dir = r.host.Abs(r.expand(r.entry.Cwd))
	}
	l.Env, l.Unset = r.environment(fromFile)
	return l
}

// WorkingFolder is the "cwd" of a server that runs wherever the registry does.
// The default is there for mcporter, which fails on a variable that is not set.
const WorkingFolder = "${PWD:-.}"

// hasCwd reports whether the entry names a folder other than the registry's working folder.
func (r *entryReader) hasCwd() bool {
	return r.entry.Cwd != nil && r.entry.Cwd.String() != WorkingFolder
}

// rules reads which tools the server may offer, and what stands before a call.
func (r *entryReader) rules(s *Server) {
	s.Allowed, s.Blocked = r.entry.AllowedTools, r.entry.BlockedTools
	if len(s.Allowed) > 0 && !r.get("allowedTools").Exists() {
		// Our key closes prompts and resources as well. The keys of clients do not.
		s.Allowed = slices.Concat(s.Allowed, []string{"prompt:*", "resource:*"})
	}
	s.Stages = Stages{Ask: r.list("ask"), Check: r.scalar("check"), MaxOutput: r.scalar("maxOutput")}
	if pin := r.scalar("pin"); pin != "" {
		s.Stages.Pin = r.host.Abs(r.expand(r.text(pin)))
	}
}

func (r *entryReader) lifecycle(s *Server) {
	mode := r.get("lifecycle")
	if mode.IsObject() {
		s.Idle = time.Duration(max(configedit.Get(mode, "idleTimeoutMs").Float(), 0) * float64(time.Millisecond))
		mode = configedit.Get(mode, "mode")
	}
	if !slices.Contains([]string{"", "keep-alive", "ephemeral"}, mode.String()) {
		r.fail(`"lifecycle" must be "keep-alive" or "ephemeral"`)
	}
	listedIn := func(variable string) bool {
		list, _ := r.host.Env(variable)
		return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
			item = strings.TrimSpace(item)
			return item == "*" || strings.EqualFold(item, s.Name)
		})
	}
	switch {
	case listedIn("MCPORTER_KEEPALIVE"):
		s.KeepAlive = true
	case listedIn("MCPORTER_DISABLE_KEEPALIVE") || mode.Str == "ephemeral":
		s.Ephemeral = true
	default:
		s.KeepAlive = mode.Str == "keep-alive"
	}
	s.Shared = r.boolean("shared")
}

// sandbox reads the grants of a confined server. What it cannot read closes the server.
func (r *entryReader) sandbox(s *Server) {
	setting := r.get("sandbox")
	switch {
	case !setting.Exists() || setting.Type == gjson.False:
		return
	case !setting.IsObject():
		r.fail(`"sandbox" must be a map of "read", "write", "hosts" and "env"; {} grants nothing`)
	case s.URL != "":
		r.fail(`it has a "sandbox" and a URL, but only a command can be confined`)
	}
	for _, m := range configedit.Members(setting) {
		if !slices.Contains([]string{"read", "write", "hosts", "env"}, m.Key) {
			r.fail(`its "sandbox" has the unknown key %q; the keys are "read", "write", "hosts" and "env"`, m.Key)
		}
	}
	if r.err != nil {
		return
	}
	base := r.host
	if r.entry.Cwd != nil {
		base.Dir = r.host.Abs(r.expand(r.entry.Cwd))
	}
	box := &Sandbox{Read: r.grants("sandbox.read", base), Write: r.grants("sandbox.write", base)}
	if r.hasCwd() || r.entry.Cwd != nil && !base.HoldsHome(base.Dir) {
		box.Dir = base.Dir
	}
	for _, host := range r.list("sandbox.hosts") {
		box.Hosts = append(box.Hosts, r.expand(r.text(host)))
	}
	passed := map[string]clients.Text{}
	for _, variable := range r.list("sandbox.env") {
		name, value, given := strings.Cut(variable, "=")
		if _, set := s.Env[name]; given {
			passed[name] = r.text(value)
		} else if !set {
			passed[name] = clients.Reference(name)
		}
	}
	maps.Copy(s.Env, r.expandSecrets(passed))
	box.Env = slices.Sorted(maps.Keys(s.Env))
	s.Sandbox = box
}

// grants returns the absolute paths of a setting. Only a path that says so outright may open all of HOME.
func (r *entryReader) grants(key string, base clients.Host) []string {
	var paths []string
	for _, written := range r.list(key) {
		text := r.text(written)
		path := r.expand(text)
		_, atHome := textfile.CutHome(path)
		switch {
		case path == "":
			r.fail("%q has an empty path", key)
		case (text[0].Var == "PWD" || !atHome && !filepath.IsAbs(path)) && base.HoldsHome(base.Abs(path)):
			r.fail("%q has %q, which comes to %s; name a narrower folder", key, written, base.Abs(path))
		}
		paths = append(paths, base.Abs(path))
	}
	return paths
}
