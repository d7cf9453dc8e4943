package serverlist

import (
	"cmp"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

func (r *entryReader) remote() Launch {
	l := Launch{
		URL: r.expand(r.entry.URL), SSE: r.entry.SSE, AllowHTTP: r.boolean("allowHttp"),
		HeaderCommand: r.scalar("headersHelper"), OAuth: r.oauth(), Headers: r.expandSecrets(r.headers()),
	}
	if r.bearer() == nil && r.get("auth").Str == "refreshable_bearer" {
		r.fail(`"auth": "refreshable_bearer" is not supported; use "oauth" or bearerToken`)
	}
	if provider := r.get("authProviderType").Str; provider != "" && provider != "dynamic_discovery" {
		r.fail(`only its client can sign in with %q; "headersHelper" can name a command that prints the header`,
			provider)
	}
	return l
}

// headers returns the entry's headers, with the one that its token stands for.
func (r *entryReader) headers() map[string]clients.Text {
	headers := map[string]clients.Text{}
	maps.Copy(headers, r.entry.Headers)
	if bearer := r.bearer(); bearer != nil {
		replaced := func(name string, _ clients.Text) bool { return strings.EqualFold(name, "Authorization") }
		maps.DeleteFunc(headers, replaced)
		headers["Authorization"] = bearer
	}
	return headers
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

// A signInText is a setting of the sign-in whose value is text.
type signInText struct {
	field *string
	keys  []string // the list's own, and then those of clients
}

func signInTexts(o *OAuth) []signInText {
	return []signInText{
		{&o.ClientID, []string{"oauthClientId", "oauth.clientId", "auth.CLIENT_ID"}},
		{&o.ClientSecret, []string{"oauthClientSecret", "oauth.clientSecret", "auth.CLIENT_SECRET"}},
		{&o.Scope, []string{"oauthScope", "oauth.scope", "oauth.scopes", "auth.scopes", "scopes"}},
		{&o.RedirectURL, []string{"oauthRedirectUrl", "oauth.redirectUri", "oauth.callbackUrl"}},
		{&o.Resource, []string{"oauthResource"}},
		{&o.ClientName, []string{"clientName"}},
		{&o.ClientMetadataURL, []string{"oauthClientMetadataUrl"}},
		{&o.AuthMethod, []string{"oauthTokenEndpointAuthMethod"}},
		{&o.Grant, []string{"oauthGrant"}},
		{&o.Issuer, []string{"oauthAuthorizationServer", "oauth.authorizationServerIssuer"}},
		{&o.TokenEndpoint, []string{"oauthTokenEndpoint"}},
		{&o.BindHost, []string{"oauthBindHost"}},
		{&o.SuccessURL, []string{"oauthSuccessUrl"}},
	}
}

// signInValue returns one such setting, with its references not yet filled in.
func (r *entryReader) signInValue(setting signInText) clients.Text {
	written := strings.Join(r.list(setting.keys...), " ")
	switch key, secretName := setting.keys[0], r.get("oauthClientSecretEnv").Str; {
	case key == "oauthClientSecret" && secretName != "":
		return clients.Reference(secretName)
	case key == "oauthRedirectUrl":
		return r.text(r.redirect(written))
	}
	return r.text(written)
}

// redirect completes the redirect URL as the entry's own client would. An OAuth
// client that was registered beforehand works with no other address.
func (r *entryReader) redirect(written string) string {
	port := r.get("oauth.callbackPort").String()
	registered := r.get("oauthClientId", "oauth.clientId").Exists()
	if doc := r.loader.docs[r.file.Path]; doc != nil && registered && r.file.Client.Name == "codex" {
		written = cmp.Or(written, doc.Get("mcp_oauth_callback_url").Str) // its settings for all servers
		port = cmp.Or(port, doc.Get("mcp_oauth_callback_port").String())
	}
	fallback := map[string]string{
		clients.Registry: "http://127.0.0.1/callback", // mcporter's
		"claude":         "http://localhost/callback",
		"codex":          "http://127.0.0.1/callback",
		"opencode":       "http://127.0.0.1:19876/mcp/oauth/callback",
	}[r.file.Client.Name]
	if fallback == "" || written == "" && port == "" && !registered {
		return written
	}
	u, err := url.Parse(cmp.Or(written, fallback))
	if err != nil || u.Host == "" || strings.Contains(written, "{") {
		return written
	}
	if port != "" && (written == "" || u.Port() == "") {
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port()) + ":" + port
	}
	if !r.imported && (u.Path == "" || u.Path == "/") {
		u.Path = "/callback"
	}
	return u.String()
}

func (r *entryReader) oauth() OAuth {
	o := OAuth{
		Off:        r.get("oauth").Type == gjson.False,
		NoResource: r.boolean("oauthDisableResourceParameter"), UseIDToken: r.boolean("oauthUseIdToken"),
		Metadata: r.object("oauthClientMetadata").Raw, Timeout: r.duration("oauthTimeout"),
	}
	for _, setting := range signInTexts(&o) {
		*setting.field = r.expand(r.signInValue(setting))
	}
	if o.Grant != "" && o.Grant != DeviceCode && o.Grant != ClientCredentials {
		r.fail(`"oauthGrant" must be %q or %q`, DeviceCode, ClientCredentials)
	}
	for _, m := range configedit.Members(r.object("oauthAuthorizeParams")) {
		if o.Params == nil {
			o.Params = map[string]string{}
		}
		o.Params[m.Key] = r.expand(r.text(m.Value.String()))
	}
	if r.file.Client.Name == "claude" && r.get("oauth.clientId").Exists() && o.ClientSecret == "" {
		r.note(`has a client id, but Claude Code keeps a client secret in its own store; ` +
			`if there is one, name a variable that holds it in "oauthClientSecretEnv"`)
	}
	r.secrets = append(r.secrets, o.ClientSecret)
	return o
}

func (r *entryReader) object(key string) gjson.Result {
	v := r.get(key)
	if v.Exists() && !v.IsObject() {
		r.fail("%q must be a map", key)
	}
	return v
}

// duration returns a setting that is a number of seconds, or text such as "2m".
func (r *entryReader) duration(key string) time.Duration {
	written := cmp.Or(r.scalar(key), "0")
	if strings.Trim(written, "0123456789.") == "" {
		written += "s"
	}
	d, err := time.ParseDuration(written)
	if err != nil || d < 0 {
		r.fail(`%q must be seconds, or a time such as "2m"`, key)
	}
	return d
}
