package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"mcpipe/lib/internal/diag"
)

// A token is refreshed this long before it expires, or for a short one after
// three quarters of its life.
const refreshMargin = time.Minute

// denied is a refusal by the user or the issuer, which trying again will not change.
type denied struct{ code, description string }

func (d denied) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the authorization server refused: %.80s: %.200s", printable(d.code), printable(d.description)), ": ")
}

// badClient reports whether it is the client that the issuer does not accept.
func (d denied) badClient() bool {
	return d.code == "invalid_client" || d.code == "unauthorized_client"
}

// explain words an error of the token endpoint, without a body that may hold a secret.
func explain(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	status := refusal.Response.StatusCode
	if refusal.ErrorCode == "temporarily_unavailable" || refusal.ErrorCode == "server_error" || temporary(status) ||
		refusal.ErrorCode == "" && status != http.StatusBadRequest && status != http.StatusUnauthorized {
		return fmt.Errorf("the authorization server answered %d; try again later", status)
	}
	return denied{cmp.Or(refusal.ErrorCode, http.StatusText(status)), refusal.ErrorDescription}
}

// endpoint returns the library's view of the token endpoint and the client of g.
func (c *Client) endpoint(g grant) *oauth2.Config {
	config := &oauth2.Config{ClientID: g.Client.ID, Endpoint: oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams}}
	if g.Client.AuthMethod != authNone {
		config.ClientSecret = cmp.Or(g.Client.Secret, c.ClientSecret)
	}
	if g.Client.AuthMethod == authBasic {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return config
}

func (c *Client) withWeb(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, c.web)
}

// redeem returns g with the tokens that its issuer gives for params. It goes
// through clientcredentials for every grant type, since only that can add the
// resource to a refresh.
func (c *Client) redeem(ctx context.Context, g grant, params url.Values) (grant, error) {
	if g.Resource != "" {
		params.Set("resource", g.Resource)
	}
	e := c.endpoint(g)
	token, err := (&clientcredentials.Config{
		ClientID: e.ClientID, ClientSecret: e.ClientSecret, TokenURL: g.TokenURL, AuthStyle: e.Endpoint.AuthStyle, EndpointParams: params,
	}).Token(c.withWeb(ctx))
	return c.take(g, token, err)
}

// take returns g with the outcome of a token request.
func (c *Client) take(g grant, token *oauth2.Token, err error) (grant, error) {
	if err != nil {
		return g, explain(err)
	}
	// Round leaves only the wall clock, which runs on while the machine sleeps.
	g.Bearer, g.Refresh, g.Expiry, g.RenewAt = token.AccessToken, token.RefreshToken, token.Expiry.Round(0), time.Time{}
	if c.UseIDToken {
		if g.Bearer, _ = token.Extra("id_token").(string); g.Bearer == "" {
			return g, denied{"no ID token", "-use-id-token needs one"}
		}
		g.Expiry = expiryOf(g.Bearer)
	}
	if !g.Expiry.IsZero() {
		g.RenewAt = g.Expiry.Add(-min(refreshMargin, time.Until(g.Expiry)/4))
	}
	return g, nil
}

// expiryOf reads the exp claim of a JWT, which it is the server's job to verify.
func expiryOf(jwt string) time.Time {
	_, rest, _ := strings.Cut(jwt, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct{ Exp float64 }
	if text, err := base64.RawURLEncoding.DecodeString(payload); err != nil || json.Unmarshal(text, &claims) != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}

func (c *Client) refreshable(g grant) bool {
	return g.Refresh != "" || g.Bearer != "" && c.Flow == ClientCredentials
}

func scopeParams(g grant) url.Values {
	if g.Scope == "" {
		return url.Values{}
	}
	return url.Values{"scope": {g.Scope}}
}

// refresh returns a grant in place of the one whose token is old, unless another
// process has seen to that. A grant that the issuer refuses is dropped, and one
// with no token is returned. After any other failure the old one is kept.
func (c *Client) refresh(ctx context.Context, old string) (g grant, err error) {
	err = c.store.update(ctx, func(r *record) error {
		if g = r.Grant; g.replaces(old) || !c.refreshable(g) {
			return nil
		}
		params := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}}
		if c.Flow == ClientCredentials {
			params = scopeParams(g)
		}
		// Once sent it is seen through, or a rotated token would be lost.
		renewed, err := c.redeem(context.WithoutCancel(ctx), g, params)
		if refusal, ok := errors.AsType[denied](err); ok {
			diag.Printf("the sign-in has ended: %v", err)
			if renewed = (grant{}); refusal.badClient() {
				delete(r.Clients, g.Issuer)
			}
		} else if err != nil {
			return fmt.Errorf("refreshing the sign-in: %w", err)
		}
		c.unproven.Store(&attempt{token: renewed.Bearer})
		g, r.Grant = renewed, renewed
		return nil
	})
	return g, err
}
