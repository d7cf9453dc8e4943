package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/term"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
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
	if c.Pasted != nil && c.Flow == Browser {
		go c.forwardPasted(ctx)
	}
	defer c.instructions.Store(nil)
	for shown := ""; ; {
		unlock, err := state.TryLock(path + ".signin")
		if err != nil {
			return grant{}, err
		}
		if unlock != nil {
			defer unlock() // every case below returns once we have it
		}
		r, err := c.store.load()
		switch {
		case err != nil || r.Grant.replaces(old):
			return r.Grant, err
		case shown != "" && r.Pending.URL == shown && r.Pending.Denial != "":
			return grant{}, denied{code: r.Pending.Denial}
		case unlock != nil:
			return c.obtain(ctx, p)
		case r.Pending.open() && r.Pending.URL != shown:
			shown = r.Pending.URL
			c.prompt(r.Pending, p.login)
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
		r.Pending.Denial = refusal.code
		if again {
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

// prompt tells the user how to finish a pending sign-in, and opens a tab if asked to.
func (c *Client) prompt(wait pending, openTab bool) {
	server := DisplayURL(c.server)
	if wait.DeviceCode != "" {
		instructions := fmt.Sprintf("to sign in to %s, open %s and enter the code %s",
			server, printable(wait.URL), printable(wait.UserCode))
		if c.caller != "" {
			c.instructions.Store(&instructions)
		} else {
			diag.Alert("%s", instructions)
		}
		return
	}
	address := wait.URL
	// The address names the server in full. A log gets one that leads there from this machine.
	mayHoldSecret := strings.Contains(server, Hidden) || strings.Contains(address, url.QueryEscape("?"))
	if mayHoldSecret && !term.IsTerminal(int(os.Stderr.Fd())) {
		address = wait.Listener + "?" + startParam + "=" + wait.State
	}
	diag.Alert("to sign in to %s, open %s", server, address)
	if openTab {
		if err := openBrowser(wait.URL); err != nil {
			diag.Printf("no browser was opened: %v", err)
		}
	}
	if c.Pasted != nil {
		diag.Printf("if the browser is on another machine, paste here the address that it ends at")
	} else {
		diag.Printf("if the client stops waiting, run %s", c.loginCommand())
	}
}

// askFor returns the parameters that say what g is to be good for.
func (c *Client) askFor(g grant) url.Values {
	params := scopeParams(g)
	if g.Resource != "" {
		params.Set("resource", g.Resource)
	}
	maps.Copy(params, c.Params)
	if params.Get("prompt") == "" { // the user's way to have none
		params.Del("prompt")
	}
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
