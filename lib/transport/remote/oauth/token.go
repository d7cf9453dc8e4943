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
	text := fmt.Sprintf("the authorization server refused: %.80s: %.500s", printable(d.code), printable(d.description))
	return strings.TrimSuffix(text, ": ")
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
	config := &oauth2.Config{
		ClientID: g.Client.ID,
		Endpoint: oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
	}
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

// redeem returns g with the tokens that its issuer gives for params.
func (c *Client) redeem(ctx context.Context, g grant, params url.Values) (grant, error) {
	if g.Client.AuthMethod == authNone && g.Client.Secret != "" {
		// Some issuers register a client with "none", and yet want back the secret
		// that they gave it. The grant remembers which way has worked.
		withSecret := g
		withSecret.Client.AuthMethod = authPost
		redeemed, err := c.requestToken(ctx, withSecret, params)
		refusal, refused := errors.AsType[denied](err)
		if !refused || refusal.code == "invalid_grant" {
			return redeemed, err
		}
		g.Client.Secret = ""
	}
	return c.requestToken(ctx, g, params)
}

// requestToken goes through package clientcredentials for every grant type, since
// only that can add the resource to a refresh.
func (c *Client) requestToken(ctx context.Context, g grant, params url.Values) (grant, error) {
	if g.Resource != "" {
		params.Set("resource", g.Resource)
	}
	e := c.endpoint(g)
	token, err := (&clientcredentials.Config{
		ClientID: e.ClientID, ClientSecret: e.ClientSecret,
		TokenURL: g.TokenURL, AuthStyle: e.Endpoint.AuthStyle, EndpointParams: params,
	}).Token(c.withWeb(ctx))
	return c.take(g, token, err)
}

// take returns g with the outcome of a token request.
func (c *Client) take(g grant, token *oauth2.Token, err error) (grant, error) {
	if err != nil {
		return g, explain(err)
	}
	// Round leaves only the wall clock, which runs on while the machine sleeps.
	g.Expiry, g.RenewAt = token.Expiry.Round(0), time.Time{}
	g.Bearer, g.Refresh = token.AccessToken, token.RefreshToken
	if scope, ok := token.Extra("scope").(string); ok {
		g.Granted = scope
	}
	if c.UseIDToken {
		g.Bearer, _ = token.Extra("id_token").(string)
		if g.Bearer == "" {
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
	text, err := base64.RawURLEncoding.DecodeString(payload)
	if err != nil || json.Unmarshal(text, &claims) != nil || claims.Exp == 0 {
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

// tokenGrowth is how many bytes a refresh may add to a record.
const tokenGrowth = 1 << 10

// refresh returns a grant in place of the one whose token is old, unless another
// process has seen to that. A grant that the issuer refuses is dropped, and one
// with no token is returned. After any other failure the old one is kept.
func (c *Client) refresh(ctx context.Context, old string) (grant, error) {
	var before, after grant
	err := c.store.update(ctx, func(r *record) error {
		before, after = r.Grant, r.Grant
		if before.replaces(old) || !c.refreshable(before) {
			return nil
		}
		// A refresh token may be good only once. It is not spent unless the next can be kept.
		if before.Refresh != "" && !before.Reusable {
			if err := c.store.save(*r, tokenGrowth); err != nil {
				return fmt.Errorf("the sign-in is not refreshed, since it could not be stored: %w", err)
			}
		}
		renewed, err := c.redeemRefresh(context.WithoutCancel(ctx), before) // for the same reason
		refusal, refused := errors.AsType[denied](err)
		if err != nil && !refused {
			return fmt.Errorf("refreshing the sign-in: %w", err)
		}
		if refused {
			diag.Printf("the sign-in has ended: %s", Redact(err.Error(), c.server))
			renewed = grant{}
		}
		if refusal.badClient() {
			delete(r.Clients, before.Issuer)
		}
		c.unproven.Store(&attempt{token: renewed.Bearer})
		after, r.Grant = renewed, renewed
		return nil
	})
	if err == nil || after == before || after.Bearer == "" {
		return after, err
	}
	diag.Printf("the refreshed sign-in is kept in memory until it can be stored: %v", err)
	unsaved := &unsavedGrant{after, before.Bearer}
	if earlier := c.store.unsaved.Load(); earlier != nil {
		unsaved.replaces = earlier.replaces
	}
	c.store.unsaved.Store(unsaved)
	return after, nil
}

// redeemRefresh asks the issuer of g for new tokens. RFC 6749 makes the scope
// optional. Entra ID may need it (typescript-sdk#2718), and some others refuse it.
func (c *Client) redeemRefresh(ctx context.Context, g grant) (grant, error) {
	if c.Flow == ClientCredentials {
		return c.redeem(ctx, g, scopeParams(g))
	}
	params := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}}
	if scope := cmp.Or(g.Granted, g.Scope); scope != "" {
		params.Set("scope", scope)
	}
	renewed, err := c.redeem(ctx, g, params)
	refusal, refused := errors.AsType[denied](err)
	if refused && params.Has("scope") && (refusal.code == "invalid_scope" || refusal.code == "invalid_request") {
		params.Del("scope")
		renewed, err = c.redeem(ctx, g, params)
	}
	renewed.Reusable = renewed.Refresh == g.Refresh
	return renewed, err
}
