package gitdir

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// userInfo matches the credentials of a URL. Over HTTP a name alone may be a token.
// Under any other scheme, such as ssh://git@host, it is only a name.
var userInfo = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(https?://)[^/\s]*@|(://)[^/\s:]*:[^/\s]*@`)
})

// WithoutUserInfo returns text with the credentials taken out of each URL.
func WithoutUserInfo(text string) string {
	if !strings.Contains(text, "://") || !strings.Contains(text, "@") {
		return text
	}
	return userInfo().ReplaceAllString(text, "$1$2")
}

// NamesCredential reports whether the name of a setting suggests a secret value.
func NamesCredential(name string) bool {
	name = strings.ToLower(name)
	words := []string{"pass", "token", "secret", "credential", "_auth", "oauth", "apikey", "api-key", "header", "cookie"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// isCredential also counts a credential helper, which may have a password in its command.
func isCredential(section string, s Setting) bool {
	return section == "credential" || section != "alias" && NamesCredential(s.Key)
}

// WithoutCredentials returns a config that has no passwords, tokens or
// credential helpers. If text has none, that is text itself.
func WithoutCredentials(text string) string {
	config, valid := Parse(text)
	found := !valid || WithoutUserInfo(text) != text
	for i := range config {
		s := &config[i]
		before := len(s.Settings)
		s.Settings = slices.DeleteFunc(s.Settings, func(setting Setting) bool { return isCredential(s.Name, setting) })
		found = found || len(s.Settings) < before
	}
	if !found {
		return text
	}
	return WithoutUserInfo(config.String())
}
