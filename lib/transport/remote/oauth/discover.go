package oauth

import (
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

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// issuerMetadata is what an authorization server publishes of itself.
type issuerMetadata struct {
	oauthex.AuthServerMeta
	DeviceEndpoint string   `json:"device_authorization_endpoint"`
	PromptValues   []string `json:"prompt_values_supported"`
	EntraCloud     string   `json:"cloud_instance_name"` // only Microsoft Entra ID has it
}

// offlineAccess is the scope that asks for a refresh token.
const offlineAccess = "offline_access"

// A plan is where to sign in, and what to ask for.
type plan struct {
	issuerMetadata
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
		p.resource = cmp.Or(c.Resource, about.Resource, c.serverOrigin()+c.server.EscapedPath())
	}
	p.scope = cmp.Or(p.scope, strings.Join(about.ScopesSupported, " "))
	if err := c.findIssuer(ctx, p, about.AuthorizationServers); err != nil {
		return nil, err
	}
	if err := c.checkBinding(p.Issuer); err != nil {
		return nil, err
	}
	mayWiden := c.Scope == "" && p.scope != "" && c.Flow != ClientCredentials
	if mayWiden && slices.Contains(p.ScopesSupported, offlineAccess) {
		p.scope = joinScopes(p.scope, offlineAccess)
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
	addresses := []string{named, root + strings.TrimSuffix(c.server.EscapedPath(), "/"), root}
	for _, address := range slices.Compact(addresses) {
		if address == "" {
			continue
		}
		var about oauthex.ProtectedResourceMetadata
		switch err := c.fetch(ctx, address, &about); {
		case wrongShape(err):
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("reading the server's OAuth metadata: %w", err))
		case about.Resource == "":
		case !c.partOf(about.Resource) && c.Resource == "":
			return about, fmt.Errorf("the server's OAuth metadata is for another resource, %.200q; "+
				"if that is right, name it with -resource", about.Resource)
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
	return err == nil && SameOrigin(u, c.server) &&
		strings.HasPrefix(c.server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// fetch decodes the document at address, and leaves into as it is if there is
// none. Some sites answer every path with a page, which is none either.
func (c *Client) fetch(ctx context.Context, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := c.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case temporary(response.StatusCode):
		return fmt.Errorf("%s answered %d; try again later", DisplayURL(request.URL), response.StatusCode)
	case response.StatusCode != http.StatusOK:
		return nil
	}
	err = json.NewDecoder(response.Body).Decode(into)
	if errors.Is(err, io.EOF) || errors.As(err, new(*json.SyntaxError)) {
		return nil
	}
	return err
}

// wrongShape reports whether err is that of JSON of another shape than was wanted.
func wrongShape(err error) bool { return errors.As(err, new(*json.UnmarshalTypeError)) }

// temporary reports whether the same request may get another status later.
func temporary(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// findIssuer fills in p from the metadata of the authorization server. A server
// that names none is its own, as in revision 2025-03-26.
func (c *Client) findIssuer(ctx context.Context, p *plan, named []string) error {
	issuer := cmp.Or(c.Issuer, cmp.Or(named...), c.serverOrigin())
	switch err := c.readIssuer(ctx, issuer, &p.issuerMetadata); {
	case err != nil:
		return fmt.Errorf("reading the metadata of the authorization server %.200q: %w", issuer, err)
	case p.Issuer != "":
	case issuer == c.serverOrigin():
		p.guessed = true
		p.AuthServerMeta = oauthex.AuthServerMeta{
			Issuer: issuer, CodeChallengeMethodsSupported: []string{"S256"},
			AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token",
			RegistrationEndpoint: issuer + "/register",
		}
	default:
		return fmt.Errorf("the authorization server %.200q publishes no metadata", issuer)
	}
	return nil
}

// readIssuer leaves into with no Issuer if there is no metadata. The SDK's reader
// is not used, as it refuses an issuer that has only an address on a private network.
func (c *Client) readIssuer(ctx context.Context, issuer string, into *issuerMetadata) error {
	u, err := webURL(issuer)
	if err != nil {
		return err
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	root, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	for _, place := range slices.Compact([]string{oauth + path, openID + path, path + openID}) {
		var found issuerMetadata
		switch err := c.fetch(ctx, root+place, &found); {
		case found.Issuer == "" && (err == nil || wrongShape(err)):
		case err != nil: // a member that is left out may be one that asks for a check
			return err
		case strings.TrimSuffix(found.Issuer, "/") != strings.TrimSuffix(issuer, "/"):
			return fmt.Errorf("it is that of %.200q; if that is right, name it with -authorization-server",
				found.Issuer)
		default:
			*into = found
			return nil
		}
	}
	return nil
}
