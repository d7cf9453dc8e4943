package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
)

// revokeTimeout bounds the wait for one issuer, which a logout does not depend on.
const revokeTimeout = 10 * time.Second

// Logout deletes the records of all variants of the server, and reports whether
// there was one. It has their tokens revoked where it can, and warns where not.
func (c *Client) Logout(ctx context.Context) (bool, error) {
	paths, err := recordFiles(c.store.prefix())
	for _, path := range paths {
		g, err := removeRecord(ctx, path)
		if err != nil {
			return false, err
		}
		if g.Bearer == "" {
			continue
		}
		if err := c.revoke(ctx, g); err != nil {
			diag.Printf("the tokens were not revoked, and are good until they expire: %s",
				Redact(err.Error(), c.server))
		}
	}
	return len(paths) > 0, err
}

// removeRecord returns the grant that a record had. Its lock file stays, since
// another process may have that open.
func removeRecord(ctx context.Context, path string) (grant, error) {
	unlock, err := state.Lock(ctx, path+".lock")
	if err != nil {
		return grant{}, err
	}
	defer unlock()
	r, _ := state.Load[record](path, storeFormat) // a damaged one goes too
	return r.Grant, os.Remove(path)
}

// revoke tells the issuer of g that its tokens are no longer wanted (RFC 7009).
func (c *Client) revoke(ctx context.Context, g grant) error {
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	// The issuer was trusted at the sign-in, whatever options this run has.
	config := Config{Issuer: g.Issuer}
	if g.Client.ID == c.ClientID {
		config.ClientSecret = c.ClientSecret
	}
	signedIn := newClient(c.server, config, c.transport)
	var issuer issuerMetadata
	if err := signedIn.readIssuer(ctx, g.Issuer, &issuer); err != nil {
		return err
	}
	if issuer.RevocationEndpoint == "" {
		return errors.New("the authorization server offers no revocation")
	}
	// The first token decides: many issuers revoke an access token only with its refresh token.
	if g.Refresh == "" {
		return signedIn.revokeToken(ctx, g, issuer.RevocationEndpoint, "access_token", g.Bearer)
	}
	err := signedIn.revokeToken(ctx, g, issuer.RevocationEndpoint, "refresh_token", g.Refresh)
	_ = signedIn.revokeToken(ctx, g, issuer.RevocationEndpoint, "access_token", g.Bearer)
	return err
}

func (c *Client) revokeToken(ctx context.Context, g grant, endpoint, kind, token string) error {
	form := url.Values{"token": {token}, "token_type_hint": {kind}}
	secret := cmp.Or(g.Client.Secret, c.ClientSecret)
	basic := g.Client.AuthMethod == authBasic && secret != ""
	if !basic {
		form.Set("client_id", g.Client.ID)
	}
	if !basic && secret != "" && g.Client.AuthMethod != authNone {
		form.Set("client_secret", secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if basic {
		request.SetBasicAuth(url.QueryEscape(g.Client.ID), url.QueryEscape(secret)) // RFC 6749, section 2.3.1
	}
	response, err := c.web.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	switch {
	case response.StatusCode/100 == 2:
		return nil
	case secret == "" && g.Client.AuthMethod != authNone:
		return errors.New("that needs the client's secret; give logout the same -static-oauth-client-info as login")
	}
	return fmt.Errorf("the authorization server answered %d", response.StatusCode)
}
