package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"mcpipe/lib/internal/diag"
)

// waitPoll is how often a process looks whether another's sign-in is done.
const waitPoll = 100 * time.Millisecond

// signIn gets a new grant and stores it. If another process is at that already,
// it waits for a token other than old.
func (c *Client) signIn(ctx context.Context, p *plan, old string) (grant, error) {
	path, err := c.store.path()
	if err != nil {
		return grant{}, err
	}
	turn, err := newLock(path + ".signin")
	if err != nil {
		return grant{}, err
	}
	defer turn.Close()
	if c.Pasted != nil && c.Flow == Browser {
		go c.forwardPasted(ctx)
	}
	for shown := ""; ; {
		ours, err := turn.TryLock()
		if err != nil {
			return grant{}, err
		}
		r, err := c.store.load()
		switch {
		case err != nil || r.Grant.replaces(old):
			return r.Grant, err
		case shown != "" && r.Pending.URL == shown && r.Pending.Denial != "":
			return grant{}, denied{code: r.Pending.Denial}
		case ours:
			return c.obtain(ctx, p)
		case r.Pending.open() && r.Pending.URL != shown:
			shown = r.Pending.URL
			c.invite(shown, p.login)
		}
		select {
		case <-time.After(waitPoll):
		case <-ctx.Done():
			return grant{}, context.Cause(ctx)
		}
	}
}

// obtain runs the flow, and once more if the issuer has forgotten a client that
// we registered in the past.
func (c *Client) obtain(ctx context.Context, p *plan) (grant, error) {
	before, err := c.store.load()
	if err != nil {
		return grant{}, err
	}
	g := grant{Issuer: p.Issuer, TokenURL: p.TokenEndpoint, Resource: p.resource, Scope: p.scope}
	switch c.Flow {
	case Browser:
		g, err = c.browserFlow(ctx, p, g)
	case Device:
		g, err = c.deviceFlow(ctx, p, g)
	case ClientCredentials:
		g.Client, _ = c.given(p)
		g, err = c.redeem(ctx, g, scopeParams(g))
	}
	if err == nil && c.Flow != Browser { // which saves before it tells the browser
		err = c.save(ctx, g)
	}
	refusal, refused := errors.AsType[denied](err)
	if !refused {
		return g, err
	}
	again := refusal.badClient() && g.Client.ID != "" && g.Client.ID == before.Clients[p.Issuer].ID
	if err := c.store.update(ctx, func(r *record) error {
		if r.Pending.Denial = refusal.code; again {
			r.Pending = pending{}
		}
		if refusal.badClient() {
			delete(r.Clients, p.Issuer)
		}
		return nil
	}); err != nil {
		return grant{}, err
	}
	if again {
		return c.obtain(ctx, p)
	}
	return grant{}, refusal
}

func (c *Client) save(ctx context.Context, g grant) error {
	return c.store.update(context.WithoutCancel(ctx), func(r *record) error {
		r.Grant, r.Pending = g, pending{}
		return nil
	})
}

func (c *Client) deviceFlow(ctx context.Context, p *plan, g grant) (grant, error) {
	if p.DeviceEndpoint == "" {
		return g, fmt.Errorf("the authorization server %q does not offer the device flow; leave out -device-code", p.Issuer)
	}
	var err error
	if g.Client, err = c.identify(ctx, p, ""); err != nil {
		return g, err
	}
	config := c.endpoint(g)
	config.Endpoint.DeviceAuthURL = p.DeviceEndpoint
	asked := c.askFor(g)
	if config.ClientSecret != "" {
		asked.Set("client_secret", config.ClientSecret)
	}
	code, err := config.DeviceAuth(c.withWeb(ctx), options(asked)...)
	if err != nil {
		return g, explain(err)
	}
	diag.Alert("to sign in to %s, open %s and enter the code %s", DisplayURL(c.server),
		printable(cmp.Or(code.VerificationURIComplete, code.VerificationURI)), printable(code.UserCode))
	token, err := config.DeviceAccessToken(c.withWeb(ctx), code, options(url.Values{"resource": asked["resource"]})...)
	return c.take(g, token, err)
}

// askFor returns the parameters that say what g is to be good for.
func (c *Client) askFor(g grant) url.Values {
	params := scopeParams(g)
	if g.Resource != "" {
		params.Set("resource", g.Resource)
	}
	maps.Copy(params, c.Params)
	return params
}

func options(params url.Values) []oauth2.AuthCodeOption {
	var all []oauth2.AuthCodeOption
	for name, values := range params {
		for _, value := range values {
			all = append(all, oauth2.SetAuthURLParam(name, value))
		}
	}
	return all
}
