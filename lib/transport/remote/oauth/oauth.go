// Package oauth signs in to a remote server, and keeps its tokens fresh.
//
// All processes of a user share one sign-in for each server, through a file. One
// lock guards that file, and with it each refresh. Another is held by the process
// that is waiting for the user.
//
// Start with [Client.Token] and [Client.Renew]. discover.go finds the issuer, and
// signin.go runs one of the flows.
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
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/rpc"
)

const (
	// signInTimeout is how long the user has to finish a sign-in.
	signInTimeout = 10 * time.Minute
	// refreshPause is the time between tries to refresh a token that is due.
	refreshPause = 5 * time.Second
	// holdFor is how long a token is used before the store is read again, for a
	// login or a logout that has happened meanwhile.
	holdFor = time.Second
)

// A Client holds the tokens for one server. It is safe for concurrent use.
type Client struct {
	Config
	server    *url.URL
	transport http.RoundTripper
	web       *http.Client
	store     *store

	// caller names the user if they are not at this machine, as behind mcp-http.
	caller       string
	instructions atomic.Pointer[string] // for a caller, while a device sign-in waits

	held     atomic.Pointer[held] // nil until the store is read
	holding  sync.Mutex           // for reading the store into held
	renewals singleflight.Group

	// unproven is set from when we get a token until the server accepts it, so
	// that a server which refuses all tokens cannot make us go round in circles.
	unproven atomic.Pointer[attempt]
}

// held is the token in use.
type held struct {
	grant
	until time.Time // when to look at the store again
}

// An attempt is the outcome of a refresh or a sign-in.
type attempt struct {
	token    string
	signedIn bool
	failure  error // of a sign-in that the user or the issuer turned down
}

// New checks config and returns a Client for server, whose own requests go
// through transport. It reads and sends nothing yet.
func New(server *url.URL, config Config, transport http.RoundTripper) (*Client, error) {
	config.BindHost = strings.Trim(cmp.Or(config.BindHost, DefaultBindHost), "[]")
	if config.Host == "" && config.BindHost == "::1" {
		config.Host = config.BindHost
	}
	config.Host = strings.Trim(cmp.Or(config.Host, DefaultHost), "[]")
	config.CallbackPath = cmp.Or(config.CallbackPath, DefaultCallbackPath)
	if err := config.check(); err != nil {
		return nil, err
	}
	return newClient(server, config, transport), nil
}

func newClient(server *url.URL, config Config, transport http.RoundTripper) *Client {
	c := &Client{Config: config, server: server, transport: transport, caller: os.Getenv(state.CallerVariable)}
	c.store = &store{server: server, variant: config.variant()}
	c.web = &http.Client{Transport: guard{c, transport}, CheckRedirect: checkRedirect, Timeout: requestTimeout}
	return c
}

// Token returns the token to send, refreshed if that is due, or "" if there is none.
func (c *Client) Token(ctx context.Context) string {
	switch h := c.held.Load(); {
	case h.current():
		return h.Bearer
	case h == nil || h.expired():
		c.holding.Lock()
	case !c.holding.TryLock(): // another request is refreshing it, and it is still good
		return h.Bearer
	}
	defer c.holding.Unlock()
	if h := c.held.Load(); h.current() {
		return h.Bearer
	}
	c.store.saveUnsaved(ctx)
	g, err := c.store.grant()
	if err == nil && g.due() && c.refreshable(g) {
		g, err = c.refresh(ctx, g.Bearer)
	}
	if err != nil { // the server will say whether it matters
		diag.Debugf("getting a stored token: %s", Redact(err.Error(), c.server))
		if h := c.held.Load(); h != nil && g.Bearer == "" {
			g = h.grant
		}
	}
	return c.hold(g)
}

func (h *held) current() bool { return h != nil && time.Now().Before(h.until) }

func (c *Client) hold(g grant) string {
	wait := holdFor
	if g.due() {
		wait = refreshPause
	} else if !g.RenewAt.IsZero() {
		wait = min(wait, time.Until(g.RenewAt))
	}
	// Round leaves only the wall clock, on which the token's own times are.
	c.held.Store(&held{g, time.Now().Add(wait).Round(0)})
	return g.Bearer
}

// Accepted takes note that the server did not refuse token.
func (c *Client) Accepted(token string) {
	if a := c.unproven.Load(); a != nil && a.failure == nil && a.token == token {
		c.unproven.CompareAndSwap(a, nil)
	}
}

// Renew gets a token in place of one that was refused, which may be "". It
// asks the user only if attended. Requests that are refused together share the work.
func (c *Client) Renew(ctx context.Context, refused string, challenge Challenge, attended bool) error {
	hasNoBrowser := c.caller != "" && c.Flow == Browser
	attended = attended && !c.Unattended && !hasNoBrowser || c.Flow == ClientCredentials
	done := c.renewals.DoChan(fmt.Sprint(attended, refused), func() (any, error) {
		// It outlasts the request, so that the user's next try finds it done.
		ctx, cancel := context.WithTimeoutCause(context.Background(), max(signInTimeout, c.Timeout), errTooSlow)
		defer cancel()
		g, err := c.renew(ctx, refused, challenge, attended)
		if err == nil {
			c.hold(g)
		}
		return nil, err
	})
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	expired := time.After(timeout)
	for {
		select {
		case result := <-done:
			return c.Hint(result.Err)
		case <-time.After(waitPoll):
			if instructions := c.instructions.Load(); instructions != nil {
				return signInRequired(*instructions + ", and then try again")
			}
		case <-expired:
			unfinished := fmt.Sprintf("the sign-in is not finished after %v; finish it and try again", timeout)
			return c.Hint(signInRequired(unfinished))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

var (
	errTooSlow  = errors.New("the sign-in was not finished in time")
	errNoSignIn = signInRequired("the server wants a sign-in")
	errRefused  = errors.New("the server refuses the token from its own sign-in")
	errNoOAuth  = errors.New("the server offers no OAuth sign-in; " +
		"give its token in a header, such as -header 'Authorization: Bearer ${TOKEN}'")
)

// signInRequired returns an error that a program can tell from the server's failure.
func signInRequired(message string) error {
	return &rpc.Error{Code: rpc.CodeInternal, Message: message, Data: `{"reason":"sign_in_required"}`}
}

// renew takes the cheapest way that is left: another process's token, a refresh, a sign-in.
func (c *Client) renew(ctx context.Context, refused string, challenge Challenge, attended bool) (grant, error) {
	g, err := c.store.grant()
	if err != nil || g.replaces(refused) {
		return g, err
	}
	last := cmp.Or(c.unproven.Load(), &attempt{})
	fresh := last.token == refused && refused != ""
	refreshable := c.refreshable(g) && !fresh && !challenge.StepUp
	switch {
	case refreshable:
	case last.failure != nil:
		return g, last.failure
	case fresh && last.signedIn && !challenge.StepUp:
		return g, errRefused
	case !attended:
		return g, errNoSignIn
	}
	p, err := c.discover(ctx, challenge)
	if refreshable && (err != nil || p.Issuer == g.Issuer) {
		renewed, err := c.refresh(ctx, g.Bearer)
		if err != nil || renewed.Bearer != "" {
			return renewed, err
		}
	}
	switch {
	case err != nil:
		return g, err
	case !attended:
		return g, errNoSignIn
	}
	if challenge.StepUp {
		wanted := cmp.Or(challenge.Scope, p.scope) // a refusal need not name one
		if g.Bearer != "" && covers(g.Scope, wanted) {
			return g, fmt.Errorf("the server wants more than the sign-in was granted, "+
				"though it asked for the scope %.200q", g.Scope)
		}
		p.scope = joinScopes(g.Scope, p.scope, wanted)
	}
	g, err = c.signIn(ctx, p, g.Bearer)
	if err == nil || errors.As(err, new(denied)) && c.Flow != ClientCredentials {
		c.unproven.Store(&attempt{token: g.Bearer, signedIn: true, failure: err})
	}
	return g, err
}

// Hint returns err, if not nil, with the way to sign in from a terminal.
func (c *Client) Hint(err error) error {
	if err == nil || c.Flow == ClientCredentials || errors.Is(err, errNoOAuth) || errors.As(err, new(otherIssuer)) {
		return err
	}
	if c.caller != "" {
		return fmt.Errorf("%w; ask the operator to run %s, or to give the server -device-code", err, c.loginCommand())
	}
	return fmt.Errorf("%w; to sign in from a terminal, run %s", err, c.loginCommand())
}

func (c *Client) loginCommand() string {
	command := "mcp-sse login " + DisplayURL(c.server)
	if c.caller != "" {
		command = state.CallerVariable + `="` + c.caller + `" ` + command
	}
	command = "'" + command + "'"
	var same []string
	if strings.Contains(DisplayURL(c.server), Hidden) {
		same = append(same, "full URL")
	}
	if c.server.RawQuery != "" {
		same = append(same, "query")
	}
	if c.store.variant != "" {
		same = append(same, "headers and OAuth options")
	}
	if same == nil {
		return command
	}
	return command + " with the same " + strings.Join(same, ", ")
}

// Login signs in anew, and must not run beside other methods.
// Challenged says whether the server gave the challenge.
func (c *Client) Login(ctx context.Context, challenge Challenge, challenged bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(c.Timeout, signInTimeout), errTooSlow)
	defer cancel()
	c.caller = "" // the operator is at the terminal, on the caller's behalf
	p, err := c.discover(ctx, challenge)
	if err != nil {
		return err
	}
	if p.guessed && !challenged {
		return fmt.Errorf("%s asks for no sign-in and publishes no OAuth metadata", DisplayURL(c.server))
	}
	g, err := c.store.grant()
	if err != nil {
		return err
	}
	p.login = true
	g, err = c.signIn(ctx, p, g.Bearer)
	if err == nil {
		c.hold(g)
	}
	return err
}
