package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcpipe/lib/internal/diag"
)

// An identity is the client that an issuer knows us as.
type identity struct {
	ID string `json:"id"`
	// Secret is that of a dynamic client. One that the user gave is never stored.
	Secret     string `json:"secret,omitempty"`
	AuthMethod string `json:"authMethod"`
	// The terms of a dynamic client's registration.
	Redirect string    `json:"redirect,omitempty"`
	Scope    string    `json:"scope,omitempty"`
	Expiry   time.Time `json:"expiry,omitzero"`
}

func (id identity) fits(redirect, scope string) bool {
	return id.Redirect == redirect && (id.Scope == "" || covers(id.Scope, scope)) && !past(id.Expiry)
}

// given returns the identity that needs no registration, if there is one.
func (c *Client) given(p *plan) (identity, bool) {
	switch {
	case c.ClientID != "":
		return identity{ID: c.ClientID, AuthMethod: cmp.Or(c.AuthMethod, p.authMethod(c.ClientSecret != ""))}, true
	case c.MetadataURL != "" && p.ClientIDMetadataDocumentSupported:
		return identity{ID: c.MetadataURL, AuthMethod: authNone}, true
	}
	return identity{}, false
}

// authMethod returns the best way to prove a client to the issuer.
func (p *plan) authMethod(hasSecret bool) string {
	supported := p.TokenEndpointAuthMethodsSupported
	switch {
	case !hasSecret || slices.Equal(supported, []string{authNone}):
		return authNone
	case slices.Contains(supported, authPost) && !slices.Contains(supported, authBasic):
		return authPost
	}
	return authBasic
}

// identify returns the client to sign in as, and registers one if it must.
// Redirect is "" for the device flow.
func (c *Client) identify(ctx context.Context, p *plan, redirect string) (identity, error) {
	if id, ok := c.given(p); ok {
		return id, nil
	}
	r, err := c.store.load()
	id, known := r.Clients[p.Issuer]
	// An issuer that has forgotten a client says so only on its page, and never comes back.
	abandoned := r.Pending.URL != "" && r.Pending.Denial == "" && (p.login || !r.Pending.open())
	if err != nil || known && !abandoned && id.fits(redirect, p.scope) {
		return id, err
	}
	if id, err = c.register(ctx, p, redirect); err != nil && p.guessed {
		diag.Debugf("registering at the customary path: %.200s", printable(err.Error()))
		return id, errNoOAuth
	} else if err != nil {
		return id, fmt.Errorf("registering with %q: %.200s; name a client with -static-oauth-client-info, or give credentials with -header",
			p.Issuer, printable(err.Error()))
	}
	return id, c.store.update(ctx, func(r *record) error {
		r.Clients[p.Issuer] = id
		return nil
	})
}

func (c *Client) register(ctx context.Context, p *plan, redirect string) (identity, error) {
	if p.RegistrationEndpoint == "" {
		return identity{}, errors.New("it takes no registrations")
	}
	wanted := oauthex.ClientRegistrationMetadata{
		ClientName: cmp.Or(c.ClientName, "mcpipe"), ApplicationType: "native", Scope: p.scope,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		TokenEndpointAuthMethod: cmp.Or(c.AuthMethod, authNone),
	}
	if supported := p.TokenEndpointAuthMethodsSupported; c.AuthMethod == "" && len(supported) > 0 && !slices.Contains(supported, authNone) {
		wanted.TokenEndpointAuthMethod = p.authMethod(true)
	}
	if c.Flow == Device {
		wanted.GrantTypes[0], wanted.ResponseTypes = "urn:ietf:params:oauth:grant-type:device_code", nil
	}
	if c.Metadata != nil {
		if err := json.Unmarshal(c.Metadata, &wanted); err != nil {
			return identity{}, err
		}
	}
	if wanted.RedirectURIs = []string{}; redirect != "" {
		wanted.RedirectURIs = []string{redirect}
	}
	got, err := oauthex.RegisterClient(ctx, p.RegistrationEndpoint, &wanted, c.web)
	if err != nil && strings.Contains(err.Error(), "successful registration") { // the SDK quotes the body, with its secret
		return identity{}, errors.New("its answer is not a registration as RFC 7591 has it")
	} else if err != nil {
		return identity{}, err
	}
	id := identity{ID: got.ClientID, Secret: got.ClientSecret, Redirect: redirect, Scope: got.Scope, Expiry: got.ClientSecretExpiresAt}
	id.AuthMethod = cmp.Or(got.TokenEndpointAuthMethod, c.AuthMethod, p.authMethod(id.Secret != ""))
	return id, nil
}
