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
	"mcpipe/lib/internal/state"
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

// otherIssuer is the refusal to present the user's client to a new issuer.
type otherIssuer struct{ error }

// checkBinding keeps the user's own client to the issuer that it first signed in at,
// as the spec's "Client Registration" demands. A server that names another issuer
// would otherwise get the client's secret.
func (c *Client) checkBinding(issuer string) error {
	if c.ClientID == "" || c.Issuer != "" {
		return nil
	}
	paths, err := recordFiles(c.store.prefix())
	if err != nil {
		return err
	}
	var bound []string
	for _, path := range paths {
		r, err := state.Load[record](path, storeFormat)
		if err != nil {
			return err
		}
		if b := r.binding(); b.ClientID == c.ClientID {
			bound = append(bound, strings.TrimSuffix(b.Issuer, "/"))
		}
	}
	if bound == nil || slices.Contains(bound, strings.TrimSuffix(issuer, "/")) {
		return nil
	}
	return otherIssuer{fmt.Errorf("the server now names the authorization server %.200q, "+
		"but your client belongs to %.200q, so its credentials were not sent; "+
		"if the new one is right, name it with -authorization-server", issuer, bound[0])}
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
	id, err = c.register(ctx, p, redirect)
	if err != nil && p.guessed {
		diag.Debugf("registering at the customary path: %.200s", printable(Redact(err.Error(), c.server)))
		return id, errNoOAuth
	}
	if err != nil {
		return id, fmt.Errorf("registering with %q: %.200s; name a client with -static-oauth-client-info, "+
			"or give credentials with -header", p.Issuer, printable(Redact(err.Error(), c.server)))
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
	supported := p.TokenEndpointAuthMethodsSupported
	if c.AuthMethod == "" && len(supported) > 0 && !slices.Contains(supported, authNone) {
		wanted.TokenEndpointAuthMethod = p.authMethod(true)
	}
	if c.Flow == Device {
		wanted.GrantTypes[0], wanted.ResponseTypes = deviceGrant, nil
	}
	if c.Metadata != nil {
		if err := json.Unmarshal(c.Metadata, &wanted); err != nil {
			return identity{}, err
		}
	}
	wanted.RedirectURIs = []string{}
	if redirect != "" {
		wanted.RedirectURIs = []string{redirect}
	}
	got, err := oauthex.RegisterClient(ctx, p.RegistrationEndpoint, &wanted, c.web)
	if err != nil && strings.Contains(err.Error(), "successful registration") {
		// The SDK's error quotes the body, with its secret.
		return identity{}, errors.New("its answer is not a registration as RFC 7591 has it")
	}
	if err != nil {
		return identity{}, err
	}
	id := identity{
		ID: got.ClientID, Secret: got.ClientSecret,
		Redirect: redirect, Scope: got.Scope, Expiry: got.ClientSecretExpiresAt,
	}
	id.AuthMethod = cmp.Or(got.TokenEndpointAuthMethod, c.AuthMethod, p.authMethod(id.Secret != ""))
	if id.AuthMethod == authNone && id.Secret != "" && len(supported) > 0 && !slices.Contains(supported, authNone) {
		id.AuthMethod = p.authMethod(true)
	}
	return id, nil
}
