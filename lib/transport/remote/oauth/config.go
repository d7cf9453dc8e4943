package oauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A Flow is a way to get the first token.
type Flow int

// The flows.
const (
	Browser           Flow = iota // the authorization code flow, with PKCE
	Device                        // a code that the user enters on any machine
	ClientCredentials             // no user at all
)

// The defaults of a [Config].
const (
	DefaultHost         = "localhost"
	DefaultBindHost     = "127.0.0.1"
	DefaultCallbackPath = "/oauth/callback"
	DefaultTimeout      = 30 * time.Second
)

// Config says how to sign in. The zero value finds out everything from the
// server, registers a client and opens a browser.
type Config struct {
	Flow Flow
	// Unattended uses and refreshes what is stored, but never asks the user.
	Unattended bool
	// Timeout is how long a request waits for a sign-in, which itself goes on.
	// If it is 0, that is DefaultTimeout, and Login waits as long as a sign-in lasts.
	Timeout time.Duration

	// ClientID and ClientSecret are those of a client that is already registered.
	ClientID, ClientSecret string
	// AuthMethod is the token_endpoint_auth_method, if it is not to be negotiated.
	AuthMethod string
	// MetadataURL is the address of a client ID metadata document.
	MetadataURL string
	// ClientName and Metadata, a JSON object, go into a dynamic registration.
	ClientName string
	Metadata   json.RawMessage

	// Scope replaces the scopes that the server asks for.
	Scope string
	// Resource replaces the resource indicator, and NoResource leaves it out.
	Resource   string
	NoResource bool
	// Params are added to the authorization request.
	Params url.Values
	// Issuer replaces the authorization server that the server names.
	Issuer string
	// TokenEndpoint replaces all discovery, for ClientCredentials.
	TokenEndpoint string
	// UseIDToken presents the ID token in place of the access token.
	UseIDToken bool

	// Header and HeaderCommand give the user's own headers. They are not sent
	// from here, but may choose a tenant, whose token must go to no other.
	Header        http.Header
	HeaderCommand string

	// The browser comes back to http://Host:Port/CallbackPath, where we listen
	// on BindHost. With a Port of 0 each server has a stable port of its own.
	Host, BindHost, CallbackPath string
	Port                         int
	// SuccessURL is where the browser is sent afterwards.
	SuccessURL string
	// Pasted, if not nil, is read for the address that a browser on another
	// machine was sent back to.
	Pasted io.Reader
}

// The ways in which a client proves itself at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

func (c *Config) check() error {
	for _, address := range [][2]string{{"authorization server", c.Issuer}, {"token endpoint", c.TokenEndpoint}} {
		if u, err := url.Parse(address[1]); address[1] != "" && (err != nil || !IsSecure(u) || u.User != nil) {
			return fmt.Errorf("the %s must be an https URL, or http on loopback, with no user in it", address[0])
		}
	}
	u, err := url.Parse(c.MetadataURL)
	if c.MetadataURL != "" && (err != nil || u.Scheme != "https" || len(u.Path) < 2) {
		return errors.New("a client metadata document must have an https URL with a path")
	}
	if _, err := webURL(c.SuccessURL); c.SuccessURL != "" && err != nil {
		return fmt.Errorf("the page after a sign-in: %w", err)
	}
	ours := []string{"client_id", "redirect_uri", "response_type", "state", "code_challenge", "code_challenge_method"}
	for _, name := range ours {
		if c.Params.Has(name) {
			return fmt.Errorf("the parameter %s is set by the sign-in itself, and cannot be given", name)
		}
	}
	switch {
	case !slices.Contains([]string{"", authNone, authBasic, authPost}, c.AuthMethod):
		return fmt.Errorf("the token_endpoint_auth_method %q is not supported; use %s, %s or %s",
			c.AuthMethod, authNone, authBasic, authPost)
	case !strings.HasPrefix(c.CallbackPath, "/"):
		return errors.New("the callback path must start with /")
	case c.Flow == ClientCredentials && (c.ClientID == "" || c.ClientSecret == ""):
		return errors.New("-client-credentials needs a client_id and a client_secret in -static-oauth-client-info")
	case c.TokenEndpoint != "" && (c.Flow != ClientCredentials || c.Issuer != ""):
		return errors.New("-token-endpoint goes with -client-credentials, and not with -authorization-server")
	}
	return nil
}

// variant holds the settings that decide what a token is good for. Each
// variant of a server has a sign-in of its own, and the usual one is "".
func (c *Config) variant() string {
	v := url.Values{}
	for name, value := range map[string]string{
		"client_id": c.ClientID, "scope": c.Scope, "resource": c.Resource, "params": c.Params.Encode(),
		"issuer": c.Issuer, "token_endpoint": c.TokenEndpoint, "header_command": c.HeaderCommand,
	} {
		if value != "" {
			v.Set(name, value)
		}
	}
	for name, values := range c.Header {
		v["header "+strings.ToLower(name)] = values
	}
	if c.Flow == ClientCredentials {
		v.Set("grant_type", "client_credentials")
	}
	if c.UseIDToken {
		v.Set("bearer", "id_token")
	}
	return v.Encode()
}
