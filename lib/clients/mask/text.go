package mask

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

// Learn remembers the secrets of entries.
func (m *Masker) Learn(entries ...clients.Entry) {
	for _, e := range entries {
		m.Words(append([]clients.Text{e.Command, e.URL}, e.Args...))
		m.Values(e.Env)
		m.Values(e.Headers)
		for _, key := range []string{
			"bearerToken", "bearer_token", "oauthClientSecret", "oauth_client_secret",
			"oauth.clientSecret", "oauth.client_secret", "auth.CLIENT_SECRET",
		} {
			m.Value(key, e.Settings.Get(key).Str)
		}
	}
}

// Text masks, in free text, the secrets that m has met. Those that earlier has
// not met get a mask of their own, so that a change of secret still shows. It
// also masks what only looks secret: a client's file holds other settings, and
// servers that are commented out.
func (m *Masker) Text(text string, earlier *Masker) string {
	const minBare = 6 // anything shorter turns up inside other words
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(m.secrets), longestFirst) {
		mask, quoted := stars, configedit.Quote(secret)
		if !earlier.secrets[secret] {
			mask += "new"
		}
		if len(secret) >= minBare {
			pairs = append(pairs, secret, mask, quoted[1:len(quoted)-1], mask)
			continue
		}
		for _, form := range []string{`"_"`, `'_'`, `=_"`, ` _"`, ":_@", ": _\n", ": _\r"} {
			pairs = append(pairs, strings.Replace(form, "_", secret, 1), strings.Replace(form, "_", mask, 1))
		}
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	for _, re := range patterns().inText {
		text = replaceGroups(re, text, func(value string) string {
			if strings.Contains(value, stars) || patterns().reference.MatchString(value) || m.variables[value] {
				return value
			}
			return stars
		})
	}
	return replaceGroups(patterns().looseRun, text, func(run string) string {
		if looksRandom(run) && strings.ContainsAny(run, "0123456789") { // unlike a key in camel case
			return stars
		}
		return run
	})
}
