package serverlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/xrash/smetrics"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

// The keys that an entry may have. Each in camel case stands for snake case too.
var (
	// guardKeys restrict a server. If one is mistyped, the server stays closed.
	guardKeys = strings.Fields("disabled enabled sandbox sandboxEnabled ask check pin inheritEnv envFile")
	// launchKeys are read by package clients.
	launchKeys = strings.Fields(`name description type transport command cmd executable args cwd env environment envs
		envVars envKeys baseUrl httpUrl url serverUrl uri headers httpHeaders envHttpHeaders bearerTokenEnvVar
		startupTimeoutMs startupTimeoutSec`)
	// signInKeys, with those of [signInTexts], are read in remote.go.
	signInKeys = strings.Fields("auth oauth bearerToken bearerTokenEnv oauthClientSecretEnv authProviderType")
	// plainKeys mean the same in any file, so an adopted entry keeps them as they are.
	plainKeys = strings.Fields(`description tags bestFor heavy shared lifecycle sandbox check pin maxOutput allowHttp
		headersHelper oauthTimeout oauthClientMetadata oauthAuthorizeParams oauthDisableResourceParameter
		oauthUseIdToken`)
	// ignoredKeys are mcporter's, and have no meaning here.
	ignoredKeys = strings.Fields(`tokenCacheDir oauthCommand protocolVersion logging httpFetch refresh
		chromeDevtoolsRelay`)
)

// knownKeys has every spelling of every key.
var knownKeys = sync.OnceValue(func() map[string]bool {
	known := map[string]bool{}
	for _, key := range slices.Concat(clients.AllowKeys, clients.BlockKeys) {
		known[key] = true
	}
	keys := slices.Concat(guardKeys, launchKeys, signInKeys, plainKeys, ignoredKeys)
	for _, setting := range signInTexts(&OAuth{}) {
		keys = append(keys, setting.keys...)
	}
	for _, key := range keys {
		known[key], known[snakeCase(key)] = true, true
	}
	return known
})

// checkKeys closes a server whose rules would be lost through a mistyped or repeated key.
// It notes other unknown keys in the list's own files. Clients have many of their own.
func (r *entryReader) checkKeys() {
	guards := slices.Concat(clients.AllowKeys, clients.BlockKeys, guardKeys)
	seen := map[string]bool{}
	for k := range r.entry.Settings.ForEach {
		key := k.Str
		switch {
		case seen[key] && slices.Contains(guards, key):
			r.fail("it has %q twice; keep one", key)
		case knownKeys()[key] || isComment(key):
		case meant(key, guards) != "":
			r.fail("it has the unknown key %q; did you mean %q?", key, meant(key, guards))
		case meant(key, []string{"deniedTools", "denyTools"}) != "":
			r.fail(`it has the unknown key %q; did you mean "blockedTools"?`, key)
		case !r.imported:
			r.note("has the unknown key %q, which is ignored", key)
		}
		seen[key] = true
	}
}

// isComment reports whether a key is one that people use for remarks, such as "$comment" or "//".
func isComment(key string) bool { return strings.IndexAny(key, "$/") == 0 }

// meant returns the first of the known keys that is a slip of the hand away from key, or "".
func meant(key string, known []string) string {
	plain := func(key string) string {
		return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(key))
	}
	typed := plain(key)
	for _, candidate := range known {
		slips := min((len(candidate)-2)/2, 2) // a short key is near many other words
		if len(typed) <= len(candidate)+slips && smetrics.WagnerFischer(typed, plain(candidate), 1, 1, 1) <= slips {
			return candidate
		}
	}
	return ""
}

func snakeCase(camel string) string {
	var snake strings.Builder
	for _, c := range camel {
		if unicode.IsUpper(c) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(c))
	}
	return snake.String()
}

// fail closes the server. The first reason is the one that is kept.
func (r *entryReader) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

// note tells the user something about a server that still runs. The text follows its name.
func (r *entryReader) note(format string, args ...any) {
	note := fmt.Sprintf("%s in %s %s", r.entry.Name, r.file.Path, fmt.Sprintf(format, args...))
	if !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

// get returns the first of these settings that is there and is not null. A dot leads to a key within another.
func (r *entryReader) get(keys ...string) gjson.Result {
	for _, camel := range keys {
		for _, key := range []string{camel, snakeCase(camel)} {
			outer, inner, nested := strings.Cut(key, ".")
			v := r.settings[outer]
			if nested {
				v = configedit.Get(v, inner)
			}
			if v.Type != gjson.Null {
				return v
			}
		}
	}
	return gjson.Result{}
}

// list returns a setting that is one text or a list of them.
func (r *entryReader) list(keys ...string) []string {
	var texts []string
	setting := r.get(keys...)
	for _, v := range setting.ForEach {
		if setting.IsObject() || v.Type != gjson.String && v.Type != gjson.Number {
			r.fail("%q must be text, or a list of texts", keys[0])
		}
		texts = append(texts, v.String())
	}
	return texts
}

// scalar returns a setting that is text or a number. It may be absent, but not empty.
func (r *entryReader) scalar(key string) string {
	v := r.get(key)
	if v.Exists() && v.Type != gjson.Number && strings.TrimSpace(v.Str) == "" {
		r.fail("%q must be text that is not empty", key)
	}
	return v.String()
}

func (r *entryReader) boolean(key string) bool {
	v := r.get(key)
	value, ok := clients.Boolean(v)
	if v.Exists() && !ok {
		r.fail("%q must be true or false", key)
	}
	return value
}
