package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcpipe/lib/origin"
	"mcpipe/lib/raw"
)

const (
	requestTimeout = 30 * time.Second
	documentLimit  = 1 << 20
	maxRedirects   = 10
)

// A plan is where to sign in, and what to ask for.
type plan struct {
	oauthex.AuthServerMeta
	deviceURL       string
	resource, scope string
	guessed         bool // there is no metadata, so the endpoints are the customary ones
	login           bool // the user has asked for this sign-in, and is at the terminal
}

// discover makes the plan, from the server's metadata and then its issuer's.
func (c *Client) discover(ctx context.Context, challenge Challenge) (*plan, error) {
	p := &plan{resource: c.Resource, scope: cmp.Or(c.Scope, challenge.Scope)}
	if c.TokenEndpoint != "" {
		p.Issuer, p.TokenEndpoint = c.TokenEndpoint, c.TokenEndpoint
		return p, nil
	}
	about, err := c.resourceMetadata(ctx, challenge.MetadataURL)
	if err != nil {
		return nil, err
	}
	if !c.NoResource {
		p.resource = cmp.Or(c.Resource, about.Resource, origin.Display(c.server))
	}
	p.scope = cmp.Or(p.scope, strings.Join(about.ScopesSupported, " "))
	if err := c.findIssuer(ctx, p, about.AuthorizationServers); err != nil {
		return nil, err
	}
	if c.Scope == "" && p.scope != "" && c.Flow != ClientCredentials && slices.Contains(p.ScopesSupported, "offline_access") {
		p.scope = joinScopes(p.scope, "offline_access")
	}
	if c.UseIDToken {
		p.scope = joinScopes(p.scope, "openid")
	}
	return p, nil
}

// resourceMetadata returns what the server publishes of itself, which may be
// nothing. The SDK's reader is not used, as it admits no parent as the resource.
func (c *Client) resourceMetadata(ctx context.Context, named string) (oauthex.ProtectedResourceMetadata, error) {
	var failure error // which matters only if no other place has it
	root := c.serverOrigin() + "/.well-known/oauth-protected-resource"
	for _, address := range slices.Compact([]string{named, root + strings.TrimSuffix(c.server.EscapedPath(), "/"), root}) {
		if address == "" {
			continue
		}
		var about oauthex.ProtectedResourceMetadata
		switch document, err := c.fetch(ctx, address); {
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("reading the server's OAuth metadata: %w", err))
		case json.Unmarshal(document, &about) != nil || about.Resource == "":
		case !c.partOf(about.Resource) && c.Resource == "":
			return about, fmt.Errorf("the server's OAuth metadata is for another resource, %q; if that is right, name it with -resource", about.Resource)
		default:
			return about, nil
		}
	}
	return oauthex.ProtectedResourceMetadata{}, failure
}

func (c *Client) serverOrigin() string { return c.server.Scheme + "://" + c.server.Host }

// partOf reports whether the server is this resource, or lies below it.
func (c *Client) partOf(resource string) bool {
	u, err := url.Parse(resource)
	return err == nil && origin.Same(u, c.server) && strings.HasPrefix(c.server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// fetch returns the document at address, or nil if there is none.
func (c *Client) fetch(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := c.web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, fmt.Errorf("%s answered %d", origin.Display(request.URL), response.StatusCode)
	case response.StatusCode != http.StatusOK:
		return nil, nil
	}
	return io.ReadAll(io.LimitReader(response.Body, documentLimit))
}

// findIssuer fills in p from the metadata of the authorization server. A server
// that names none is its own, as in revision 2025-03-26.
func (c *Client) findIssuer(ctx context.Context, p *plan, named []string) error {
	issuer := cmp.Or(c.Issuer, cmp.Or(named...), c.serverOrigin())
	documents := &documents{Client: c}
	meta, err := auth.GetAuthServerMetadata(ctx, issuer, &http.Client{Transport: documents})
	switch {
	case err != nil:
		return fmt.Errorf("reading the metadata of the authorization server %q: %w", issuer, err)
	case meta != nil:
		p.AuthServerMeta, p.deviceURL = *meta, raw.String(documents.last, "device_authorization_endpoint")
	case issuer == c.serverOrigin():
		p.guessed = true
		p.AuthServerMeta = oauthex.AuthServerMeta{
			Issuer: issuer, CodeChallengeMethodsSupported: []string{"S256"},
			AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token", RegistrationEndpoint: issuer + "/register",
		}
	default:
		return fmt.Errorf("the authorization server %q publishes no metadata", issuer)
	}
	return nil
}

// documents serves the SDK's search for an issuer's metadata. It takes a page
// that is not JSON for none, as sites that answer every path need, and keeps the
// last document for the members that the SDK does not read.
type documents struct {
	*Client
	last string
}

func (d *documents) RoundTrip(request *http.Request) (*http.Response, error) {
	document, err := d.fetch(request.Context(), request.URL.String())
	if err != nil {
		return nil, err
	}
	if !json.Valid(document) || raw.Get(string(document), "issuer") == "" {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	}
	d.last = string(document)
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(document)),
	}, nil
}

// A guard lets through only requests to addresses that [Client.permit] allows.
type guard struct {
	client *Client
	next   http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	// With -allow-http the server's own metadata is as exposed as the server is.
	if request.Method != http.MethodGet || !origin.Same(request.URL, g.client.server) {
		if err := g.client.permit(request.URL); err != nil {
			return nil, err
		}
	}
	return g.next.RoundTrip(request)
}

// permit keeps credentials off plain http, and a distant server from aiming us
// at the services of this machine.
func (c *Client) permit(u *url.URL) error {
	switch {
	case !origin.Private(u):
		return fmt.Errorf("a sign-in needs https, which %s is not", origin.Display(u))
	case !origin.Loopback(u) || origin.Loopback(c.server):
		return nil
	}
	if chosen, err := url.Parse(cmp.Or(c.Issuer, c.TokenEndpoint)); err == nil && origin.Same(u, chosen) {
		return nil
	}
	return fmt.Errorf("a distant server may not send its sign-in to %s; if that is right, name it with -authorization-server", origin.Display(u))
}

func checkRedirect(request *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case len(via) >= maxRedirects:
		return errors.New("too many redirects")
	case first.Method != http.MethodGet && (request.Method != first.Method || !origin.Same(request.URL, first.URL)):
		return errors.New("credentials do not follow this redirect")
	}
	return nil
}
