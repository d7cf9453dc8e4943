package auth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"mcpipe/lib/raw"
)

// IssuerOptions say which access tokens are ours.
type IssuerOptions struct {
	URL      string   // of the issuer, as its tokens spell it
	Resource string   // our own address, as clients know it
	Audience string   // what tokens call us, if not Resource
	Scopes   []string // all of which a token must have
}

// An Issuer checks the JWTs of one OAuth authorization server (RFC 9068). It is
// safe for concurrent use.
type Issuer struct {
	IssuerOptions
	keys        *keyCache
	metadataURL *url.URL

	// A signature costs more to check than a call does to serve, so each is checked once.
	verified      sync.Map // of each token to its *verification
	verifiedCount atomic.Int64
}

// A verification holds for as long as the keys that it was made with.
type verification struct {
	Grant
	keys *keySet
}

const (
	maxVerified = 10_000
	// clockSkew is how far the issuer's clock may be ahead of ours.
	clockSkew = time.Minute
	// maxName leaves room for a suffix in a file name of 255 bytes.
	maxName = 200
)

// algorithms are all that have public keys. With a shared secret, anyone who can check a token can forge one.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var (
	// ErrScope is the refusal of a good token that lacks a scope.
	ErrScope = errors.New("the token lacks a scope")
	// ErrNoKeys means that a token could not be judged.
	ErrNoKeys = errors.New("the issuer's keys cannot be fetched")
)

// NewIssuer returns an Issuer. It fetches nothing yet.
func NewIssuer(options IssuerOptions) (*Issuer, error) {
	issuer, err := parseSecureURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("-issuer: %w", err)
	}
	resource, err := url.Parse(options.Resource)
	if err != nil || resource.Scheme != "https" && resource.Scheme != "http" || resource.Host == "" ||
		strings.ContainsAny(options.Resource, `?#" `) {
		return nil, fmt.Errorf("-resource: %q is not a URL such as https://mcp.example.com/mcp", options.Resource)
	}
	options.Scopes = strings.Fields(strings.Join(options.Scopes, " "))
	return &Issuer{
		IssuerOptions: options,
		keys:          newKeyCache(issuer),
		metadataURL:   wellKnown(resource, MetadataPath),
	}, nil
}

// MetadataPath is where the metadata of a resource with no path is.
const MetadataPath = "/.well-known/oauth-protected-resource"

// MetadataURL returns where clients find [Issuer.Metadata].
func (i *Issuer) MetadataURL() *url.URL { return i.metadataURL }

// Metadata returns the JSON that tells a client where to sign in (RFC 9728).
func (i *Issuer) Metadata() string {
	return raw.Marshal(struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{i.Resource, []string{i.URL}, i.Scopes, []string{"header"}})
}

// Ready returns nil once the issuer's keys have been fetched. It tries to fetch them if need be.
func (i *Issuer) Ready(ctx context.Context) error {
	if i.keys.current() != nil {
		return nil
	}
	_, err := i.keys.refresh(ctx)
	return err
}

// Verify returns the grant of a token. With [ErrScope] it returns the grant too.
func (i *Issuer) Verify(ctx context.Context, token string) (*Grant, error) {
	if found, ok := i.verified.Load(token); ok {
		if v := found.(*verification); v.keys == i.keys.current() && time.Now().Before(v.Expires) {
			return &v.Grant, nil
		}
	}
	claims, keys, err := i.checkSignature(ctx, token)
	if err != nil {
		return nil, err
	}
	if err := i.checkClaims(claims); err != nil {
		return nil, err
	}
	v := &verification{Grant{Caller: claims.caller(), Expires: claims.Expiry.Time()}, keys}
	granted := strings.Fields(strings.Join(slices.Concat(claims.Scope, claims.Scp), " "))
	for _, scope := range i.Scopes {
		if !slices.Contains(granted, scope) {
			return &v.Grant, fmt.Errorf("%w: sign in again with %s", ErrScope, scope)
		}
	}
	if i.verifiedCount.Add(1)%maxVerified == 0 {
		i.verified.Clear()
	}
	i.verified.Store(token, v)
	return &v.Grant, nil
}

// claims are those of an access token.
type claims struct {
	jwt.Claims
	Scope  stringList `json:"scope"`
	Scp    stringList `json:"scp"` // as Entra ID and Okta call it
	Groups stringList `json:"groups"`
}

// A stringList is a claim that issuers give as one string or as a list. Other values count for nothing.
type stringList []string

func (l *stringList) UnmarshalJSON(text []byte) error {
	list := string(text)
	if !strings.HasPrefix(list, "[") {
		list = raw.Array(list)
	}
	for item := range raw.Items(list) {
		if value := raw.String(item); value != "" {
			*l = append(*l, value)
		}
	}
	return nil
}

func (c *claims) caller() Caller {
	var groups []string
	for _, group := range c.Groups {
		groups = append(groups, escapeName(group))
	}
	slices.Sort(groups)
	name := escapeName(c.Subject)
	return Caller{ID: name, Name: name, Groups: strings.Join(groups, ",")}
}

// checkSignature returns the claims of a token that the issuer has signed, and the keys that showed it.
func (i *Issuer) checkSignature(ctx context.Context, token string) (*claims, *keySet, error) {
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil {
		return nil, nil, errors.New("the token is not a JWT that is signed with a public key")
	}
	keys := i.keys.current()
	if !keys.verifies(parsed) {
		keys, err = i.keys.refresh(ctx) // the issuer may have a new key
		switch {
		case keys.verifies(parsed):
		case err != nil:
			return nil, nil, ErrNoKeys // the cause is for the operator to see
		default:
			return nil, nil, errors.New("the token is not signed by the issuer")
		}
	}
	var c claims
	if err := parsed.UnsafeClaimsWithoutVerification(&c); err != nil { // it has just been verified
		return nil, nil, fmt.Errorf("the token's claims cannot be read: %w", err)
	}
	return &c, keys, nil
}

func (i *Issuer) checkClaims(c *claims) error {
	// Clients that parse the resource as a URL add a slash to one that has no path.
	bare := strings.TrimSuffix(i.Resource, "/")
	audiences := jwt.Audience{bare, bare + "/"}
	if i.Audience != "" {
		audiences = jwt.Audience{i.Audience}
	}
	err := c.ValidateWithLeeway(jwt.Expected{Issuer: i.URL, AnyAudience: audiences}, clockSkew)
	switch {
	case errors.Is(err, jwt.ErrInvalidIssuer):
		return fmt.Errorf("the token's issuer is %.200q, not %s", c.Issuer, i.URL)
	case errors.Is(err, jwt.ErrInvalidAudience):
		return fmt.Errorf("the token's audience is %.200q, not %s", strings.Join(c.Audience, " "), audiences[0])
	case !time.Now().Before(c.Expiry.Time()):
		return errors.New("the token has expired, or does not say when it will")
	case err != nil:
		return errors.New("the token is not valid yet")
	case c.Subject == "" || len(escapeName(c.Subject)) > maxName:
		return fmt.Errorf("the token must have a subject of at most %d bytes", maxName)
	}
	return nil
}
