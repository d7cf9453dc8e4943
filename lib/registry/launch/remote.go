package launch

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote"
	"mcpipe/lib/transport/remote/oauth"
)

// SignInTimeout is how long a remote server may take to start when the user may have to sign in.
const SignInTimeout = 5 * time.Minute

// keysForFlags has the key of an entry for each flag of mcp-sse that an error may advise.
var keysForFlags = []string{
	"-allow-http", `"allowHttp": true`,
	"-authorization-server", `"oauthAuthorizationServer"`,
	"-client-credentials", `"oauthGrant": "client_credentials"`,
	"-device-code", `"oauthGrant": "device_code"`,
	"-resource", `"oauthResource"`,
	"-static-oauth-client-info", `"oauthClientId"`,
}

// Advise returns the text of a remote server's failure, with the way to follow its advice in the list.
func Advise(s serverlist.Server, text string) string {
	if s.URL == "" || s.Source == "" {
		return text
	}
	var keys []string
	for pair := range slices.Chunk(keysForFlags, 2) {
		if strings.Contains(text, " "+pair[0]) {
			keys = append(keys, pair[0]+" is "+pair[1])
		}
	}
	if keys == nil {
		return text
	}
	return text + " (in its entry, " + strings.Join(keys, " and ") + ")"
}

// dial returns the end of a remote server.
func dial(l serverlist.Launch, options Options) (rpc.End, error) {
	config := remote.Config{
		URL: l.URL, AllowHTTP: l.AllowHTTP, Limit: options.MaxMessage,
		Header: http.Header{}, HeaderCommand: remote.HeaderCommand{Line: l.HeaderCommand},
	}
	if l.SSE {
		config.Transport = remote.SSEFirst
	}
	for name, value := range l.Headers {
		config.Header.Set(name, value)
	}
	if config.Header.Get("Authorization") == "" && !l.OAuth.Off {
		signIn, err := signInConfig(l.OAuth, options)
		if err != nil {
			return nil, err
		}
		config.OAuth = signIn
	}
	server, err := remote.New(config)
	if err != nil {
		return nil, err
	}
	return server.Open, nil
}

func signInConfig(o serverlist.OAuth, options Options) (*oauth.Config, error) {
	redirect, err := url.Parse(o.RedirectURL)
	if err != nil || o.RedirectURL != "" && redirect.Scheme != "http" {
		return nil, errors.New("its redirect URL must be such as http://localhost:3334/callback")
	}
	port, _ := strconv.Atoi(redirect.Port()) // with none, each server has a steady port of its own
	config := &oauth.Config{
		Unattended: !options.Attended, Timeout: o.Timeout,
		ClientID: o.ClientID, ClientSecret: o.ClientSecret, AuthMethod: o.AuthMethod,
		ClientName: o.ClientName, MetadataURL: o.ClientMetadataURL,
		Scope: o.Scope, Resource: o.Resource, NoResource: o.NoResource, Params: url.Values{},
		Issuer: o.Issuer, TokenEndpoint: o.TokenEndpoint, UseIDToken: o.UseIDToken,
		Host: redirect.Hostname(), Port: port, CallbackPath: redirect.Path,
		BindHost: o.BindHost, SuccessURL: o.SuccessURL,
	}
	switch o.Grant {
	case serverlist.DeviceCode:
		config.Flow = oauth.Device
	case serverlist.ClientCredentials:
		config.Flow = oauth.ClientCredentials
	}
	if o.Metadata != "" {
		config.Metadata = json.RawMessage(o.Metadata)
	}
	for name, value := range o.Params {
		config.Params.Set(name, value)
	}
	if options.Shell { // a command that gave up would take the sign-in with it
		config.Timeout = cmp.Or(o.Timeout, SignInTimeout)
	}
	return config, nil
}
