package oauth

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"mcpipe/lib/raw"
)

// A pending sign-in is one that waits for the user. It is stored, so that the
// tab still works after the client has given up and started us again.
type pending struct {
	URL      string    `json:"url"`
	State    string    `json:"state"`
	Verifier string    `json:"verifier"`
	Listener string    `json:"listener"` // the URL at which this machine reaches the callback
	Expiry   time.Time `json:"expiry"`
	Denial   string    `json:"denial,omitempty"` // why it failed, for the processes that wait for it

	// In the device flow, URL is where the user enters UserCode.
	Issuer     string `json:"issuer,omitempty"`
	DeviceCode string `json:"deviceCode,omitempty"`
	UserCode   string `json:"userCode,omitempty"`
	Interval   int64  `json:"interval,omitempty"`
}

func (p pending) open() bool { return p.Denial == "" && time.Now().Before(p.Expiry) }

func (c *Client) browserFlow(ctx context.Context, p *plan, g grant) (grant, error) {
	if !c.offersPKCE(p) {
		err := fmt.Errorf("the authorization server %q does not offer PKCE with S256, "+
			"without which a sign-in is not safe", p.Issuer)
		if p.CodeChallengeMethodsSupported == nil {
			err = fmt.Errorf("%w; if it does and only does not say so, "+
				"name a client with -static-oauth-client-info", err)
		}
		return g, err
	}
	page, err := webURL(p.AuthorizationEndpoint)
	if err == nil {
		err = c.permit(page)
	}
	if err != nil {
		return g, fmt.Errorf("the sign-in page: %w", err)
	}
	listener, err := c.listen(p)
	if err != nil {
		return g, err
	}
	defer listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	redirect := c.callbackURL(c.Host, port)
	g.Client, err = c.identify(ctx, p, redirect)
	if err != nil {
		return g, err
	}
	config := c.endpoint(g)
	config.Endpoint.AuthURL, config.RedirectURL = page.String(), redirect
	params := c.askFor(g)
	if p.needsConsent() && !c.Params.Has("prompt") {
		params.Set("prompt", "consent")
	}
	wait, err := c.begin(ctx, config, params, c.callbackURL(c.BindHost, port))
	if err != nil {
		return g, err
	}
	c.prompt(wait, true)
	err = c.awaitCallback(ctx, listener, wait, func(query url.Values) error {
		code, err := p.codeIn(query)
		if err != nil {
			return err
		}
		g, err = c.redeem(ctx, g, url.Values{
			"grant_type": {"authorization_code"}, "code": {code},
			"code_verifier": {wait.Verifier}, "redirect_uri": {redirect},
		})
		if err != nil {
			return err
		}
		return c.save(ctx, g)
	})
	return g, err
}

// offersPKCE reports whether the issuer checks a code challenge with S256. The spec
// says to refuse one that does not say so. But Entra ID and Cognito check it and
// say nothing (typescript-sdk#832), so an issuer that the user has registered with is believed.
func (c *Client) offersPKCE(p *plan) bool {
	methods := p.CodeChallengeMethodsSupported
	return slices.Contains(methods, "S256") || methods == nil && c.ClientID != ""
}

// needsConsent reports whether to ask for the consent page. OpenID Connect Core,
// section 11, ignores offline_access without it. Entra ID does not, and with it
// turns away the users whose administrator has consented for them (inspector#2068).
func (p *plan) needsConsent() bool {
	offered := p.PromptValues == nil || slices.Contains(p.PromptValues, "consent")
	return covers(p.scope, offlineAccess) && offered && p.EntraCloud == ""
}

func (c *Client) callbackURL(host, port string) string {
	return (&url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: c.CallbackPath}).String()
}

// begin stores a pending sign-in, or takes up one that asks for just the same.
func (c *Client) begin(
	ctx context.Context, config *oauth2.Config, params url.Values, listener string,
) (pending, error) {
	var wait pending
	address := func(p pending) string {
		return config.AuthCodeURL(p.State, append(options(params), oauth2.S256ChallengeOption(p.Verifier))...)
	}
	err := c.store.update(ctx, func(r *record) error {
		wait = r.Pending
		if !wait.open() || address(wait) != wait.URL {
			wait = pending{State: rand.Text(), Verifier: oauth2.GenerateVerifier()}
			wait.Expiry = time.Now().Add(signInTimeout)
		}
		wait.URL, wait.Listener = address(wait), listener
		r.Pending = wait
		return nil
	})
	return wait, err
}

// codeIn returns the code in the query of a callback. What another issuer may
// have written is not even quoted.
func (p *plan) codeIn(query url.Values) (string, error) {
	switch {
	case query.Has("iss") && query.Get("iss") != p.Issuer, // RFC 9207
		!query.Has("iss") && p.AuthorizationResponseIssParameterSupported:
		return "", denied{"wrong issuer", fmt.Sprintf("the answer does not show that it comes from %s", p.Issuer)}
	case query.Has("error") || query.Get("code") == "":
		return "", denied{cmp.Or(query.Get("error"), "no code"), query.Get("error_description")}
	}
	return query.Get("code"), nil
}

// listen binds the callback's port. It moves from a busy one only if we can
// register again with another.
func (c *Client) listen(p *plan) (net.Listener, error) {
	_, given := c.given(p)
	port := strconv.Itoa(cmp.Or(c.Port, c.stablePort()))
	if r, err := c.store.load(); err == nil && c.Port == 0 && !given {
		if registered, err := url.Parse(r.Clients[p.Issuer].Redirect); err == nil {
			port = cmp.Or(registered.Port(), port)
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(c.BindHost, port))
	if err != nil && c.Port == 0 && !given {
		listener, err = net.Listen("tcp", net.JoinHostPort(c.BindHost, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("waiting for the browser: %w; free that port, or name another after the URL", err)
	}
	return listener, nil
}

// stablePort is the port that mcp-remote takes for the same server, so that a
// redirect URI that was registered for it stays good.
func (c *Client) stablePort() int {
	parts := []string{c.server.String(), c.Resource, asObject(c.Params), asObject(c.Header), c.MetadataURL}
	if c.Issuer != "" {
		parts = append(parts, "authorization-server="+c.Issuer)
	}
	sum := md5.Sum([]byte(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "|")))
	return 3335 + int(binary.BigEndian.Uint16(sum[:]))%45816
}

// asObject returns the first value of each name as JSON, or "" if there are none.
func asObject(values map[string][]string) string {
	if len(values) == 0 {
		return ""
	}
	first := map[string]string{}
	for name, all := range values {
		first[name] = cmp.Or(all...)
	}
	return raw.Marshal(first)
}

// webURL reads an address that a browser will be sent to.
func webURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it is not an http or https URL")
	}
	return u, nil
}

// openBrowser starts the first program of $BROWSER that exists, or else the
// system's opener. No shell sees the address.
func openBrowser(address string) error {
	choices := filepath.SplitList(os.Getenv("BROWSER"))
	if len(choices) == 0 {
		openers := map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}
		choices = []string{cmp.Or(openers[runtime.GOOS], "xdg-open")}
	}
	var err error
	for _, choice := range choices {
		argv := []string{choice}
		if _, missing := exec.LookPath(choice); missing != nil && strings.TrimSpace(choice) != "" {
			argv = strings.Fields(choice)
		}
		if i := slices.Index(argv, "%s"); i > 0 {
			argv[i] = address
		} else {
			argv = append(argv, address)
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		err = cmd.Start()
		if err == nil {
			go func() { _ = cmd.Wait() }() // the browser is the user's, and may outlive us
			return nil
		}
	}
	return err
}
