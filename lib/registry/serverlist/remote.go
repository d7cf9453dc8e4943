package serverlist

import (
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
)

func (r *entryReader) remote(e clients.Entry) Launch {
	l := Launch{
		URL: r.expand(e.URL), SSE: e.SSE, AllowHTTP: r.get("allowHttp").Type == gjson.True,
		HeaderCommand: r.get("headersHelper").Str, OAuth: r.oauth(),
	}
	headers := map[string]clients.Text{}
	maps.Copy(headers, e.Headers)
	if bearer := r.bearer(); bearer != nil {
		maps.DeleteFunc(headers, func(name string, _ clients.Text) bool { return strings.EqualFold(name, "Authorization") })
		headers["Authorization"] = bearer
	} else if r.get("auth").Str == "refreshable_bearer" {
		r.fail(`"auth": "refreshable_bearer" is not supported; use "oauth" or bearerToken`)
	}
	if provider := r.get("authProviderType").Str; provider != "" && provider != "dynamic_discovery" {
		r.fail(`only its client can sign in with %q; "headersHelper" can name a command that prints the header`, provider)
	}
	l.Headers = r.expandSecrets(headers)
	return l
}

// bearer returns the Authorization header that the entry's token stands for, if it has one.
func (r *entryReader) bearer() clients.Text {
	if name := r.get("bearerTokenEnv").Str; name != "" {
		return clients.Reference(name)
	}
	if token := r.get("bearerToken").Str; token != "" {
		return append(clients.Literal("Bearer "), r.text(token)...)
	}
	return nil
}

// oauth takes mcporter's names for the settings, and then those of the clients.
func (r *entryReader) oauth() OAuth {
	setting := func(names ...string) string { return r.expand(r.text(strings.Join(r.labels(names...), " "))) }
	o := OAuth{
		Off:               r.get("oauth").Type == gjson.False,
		ClientID:          setting("oauthClientId", "oauth.clientId", "auth.CLIENT_ID"),
		ClientSecret:      setting("oauthClientSecret", "oauth.clientSecret", "auth.CLIENT_SECRET"),
		Scope:             setting("oauthScope", "oauth.scope", "oauth.scopes", "auth.scopes", "scopes"),
		RedirectURL:       setting("oauthRedirectUrl", "oauth.redirectUri"),
		Resource:          setting("oauthResource"),
		ClientName:        setting("clientName"),
		ClientMetadataURL: setting("oauthClientMetadataUrl"),
		AuthMethod:        setting("oauthTokenEndpointAuthMethod"),
	}
	if name := r.get("oauthClientSecretEnv").Str; name != "" {
		o.ClientSecret = r.expand(clients.Reference(name))
	}
	if port := r.get("oauth.callbackPort"); port.Exists() && o.RedirectURL == "" && r.file.Client.Name == "claude" {
		o.RedirectURL = fmt.Sprintf("http://localhost:%d/callback", port.Int())
	}
	r.secrets = append(r.secrets, o.ClientSecret)
	return o
}
