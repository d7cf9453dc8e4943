package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/oauth2"
)

const deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"

// deviceFlow is that of RFC 8628. It takes up a pending one, so that a code
// still works after the client has given up and started us again.
func (c *Client) deviceFlow(ctx context.Context, p *plan, g grant) (grant, error) {
	if p.DeviceEndpoint == "" {
		return g, fmt.Errorf("the authorization server %q does not offer the device flow; "+
			"leave out -device-code", p.Issuer)
	}
	r, err := c.store.load()
	if err == nil {
		g.Client, err = c.identify(ctx, p, "")
	}
	if err != nil {
		return g, err
	}
	wait := r.Pending
	if wait.open() && wait.DeviceCode != "" && wait.Issuer == p.Issuer {
		signedIn, err := c.redeem(ctx, g, url.Values{"grant_type": {deviceGrant}, "device_code": {wait.DeviceCode}})
		refusal, refused := errors.AsType[denied](err)
		if !refused {
			return signedIn, err
		}
		if refusal.code == "authorization_pending" || refusal.code == "slow_down" {
			return c.awaitDevice(ctx, g, wait)
		}
	}
	wait, err = c.beginDevice(ctx, p, g)
	if err != nil {
		return g, err
	}
	return c.awaitDevice(ctx, g, wait)
}

// beginDevice gets a code for the user to enter, and stores it.
func (c *Client) beginDevice(ctx context.Context, p *plan, g grant) (pending, error) {
	config, params := c.endpoint(g), c.askFor(g)
	config.Endpoint.DeviceAuthURL = p.DeviceEndpoint
	if config.ClientSecret != "" {
		params.Set("client_secret", config.ClientSecret)
	}
	code, err := config.DeviceAuth(c.withWeb(ctx), options(params)...)
	if err != nil {
		return pending{}, explain(err)
	}
	wait := pending{
		URL:    cmp.Or(code.VerificationURIComplete, code.VerificationURI),
		Expiry: cmp.Or(code.Expiry, time.Now().Add(signInTimeout)),
		Issuer: p.Issuer, DeviceCode: code.DeviceCode, UserCode: code.UserCode, Interval: code.Interval,
	}
	return wait, c.store.update(ctx, func(r *record) error {
		r.Pending = wait
		return nil
	})
}

func (c *Client) awaitDevice(ctx context.Context, g grant, wait pending) (grant, error) {
	c.prompt(wait, false)
	code := &oauth2.DeviceAuthResponse{DeviceCode: wait.DeviceCode, Expiry: wait.Expiry, Interval: wait.Interval}
	resource := options(url.Values{"resource": c.askFor(g)["resource"]})
	token, err := c.endpoint(g).DeviceAccessToken(c.withWeb(ctx), code, resource...)
	return c.take(g, token, err)
}
