package oauth

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestWhereASignInMayLead(t *testing.T) {
	for _, c := range []struct {
		server, issuer, target string
		allowed                bool
	}{
		{"https://mcp.test/a", "", "https://login.test/token", true},
		{"https://mcp.test/a", "", "http://login.test/token", false},
		{"https://mcp.test/a", "", "http://localhost:8080/token", false},
		{"https://mcp.test/a", "", "https://[::ffff:127.0.0.1]/token", false},
		{"https://mcp.test/a", "http://localhost:8080/realm", "http://localhost:8080/token", true},
		{"https://mcp.test/a", "http://localhost:8080/realm", "http://localhost:9090/token", false},
		{"https://mcp.test/a", "", "https://10.0.0.2/token", false},
		{"https://mcp.test/a", "", "https://[fe80::1]/token", false},
		{"https://mcp.test/a", "", "https://[::ffff:100.64.0.1]/token", false},
		{"https://mcp.test/a", "https://10.0.0.2/realm", "https://10.0.0.2/token", true},
		{"https://10.0.0.1/a", "", "https://10.0.0.2/token", true},
		{"https://10.0.0.1/a", "", "http://localhost:8080/token", false},
		{"http://127.0.0.1:1/a", "", "http://localhost:8080/token", true},
	} {
		server, _ := url.Parse(c.server)
		target, _ := url.Parse(c.target)
		client := &Client{Config: Config{Issuer: c.issuer}, server: server}
		if err := client.permit(target); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestResourceIsTheServerOrAParent(t *testing.T) {
	client := &Client{server: &url.URL{Scheme: "https", Host: "mcp.test", Path: "/team/mcp"}}
	for resource, want := range map[string]bool{
		"https://mcp.test/team/mcp": true, "https://MCP.test:443/team/": true, "https://mcp.test": true,
		"https://mcp.test/te": false, "https://mcp.test/team/mcp/x": false, "http://mcp.test/team/mcp": false, "https://other.test/team/mcp": false,
	} {
		if client.partOf(resource) != want {
			t.Errorf("%s: want %t", resource, want)
		}
	}
}

// The numbers are those that mcp-remote 0.18.3 comes to.
func TestSteadyPortIsThatOfMCPRemote(t *testing.T) {
	for want, config := range map[int]Config{
		16454: {},
		17573: {Resource: "https://r.test", Params: url.Values{"audience": {"api"}}, Header: map[string][]string{"x-tenant": {"a&b"}, "X-Key": {"k"}}},
	} {
		client := &Client{Config: config, server: &url.URL{Scheme: "https", Host: "mcp.test", Path: "/a"}}
		if got := client.stablePort(); got != want {
			t.Errorf("%+v: the port is %d, want %d", config, got, want)
		}
	}
}

// pages is a web of documents by URL. One that is a number is that status.
type pages map[string]string

func (p pages) RoundTrip(request *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	page := cmp.Or(p[request.URL.String()], "404")
	if status, err := strconv.Atoi(page); err == nil {
		w.WriteHeader(status)
	}
	_, _ = w.WriteString(page)
	return w.Result(), nil
}

func TestDiscovery(t *testing.T) {
	const (
		server, issuer = "https://10.0.0.1", "https://10.0.0.2/realm"
		about          = server + "/.well-known/oauth-protected-resource"
		names          = `{"resource":"` + server + `","authorization_servers":["` + issuer + `"]}`
		first          = "https://10.0.0.2/.well-known/oauth-authorization-server/realm"
		second         = "https://10.0.0.2/.well-known/openid-configuration/realm"
		third          = issuer + "/.well-known/openid-configuration"
	)
	metadata := func(token string) string { return `{"issuer":"` + issuer + `","token_endpoint":"` + token + `"}` }
	padded := func(size int) string { return strings.Repeat(" ", size-len(metadata("a"))) + metadata("a") }
	for name, c := range map[string]struct {
		web  pages
		want string // the token endpoint, or part of the error
	}{
		"the first place":    {pages{about: names, first: metadata("a"), second: metadata("b"), third: metadata("c")}, "endpoint a"},
		"the second":         {pages{about: names, first: "[]", second: metadata("b"), third: metadata("c")}, "endpoint b"},
		"past a large page":  {pages{about: names, first: strings.Repeat("<p>", documentLimit), third: metadata("c")}, "endpoint c"},
		"nothing published":  {pages{}, "endpoint " + server + "/token"},
		"another issuer":     {pages{about: names, first: `{"issuer":"https://10.0.0.2"}`, third: metadata("c")}, "-authorization-server"},
		"two are not mixed":  {pages{about: names, first: `{"registration_endpoint":"x"}`, second: metadata("b")}, "endpoint b."},
		"a wrongShape check": {pages{about: names, first: `{"issuer":"` + issuer + `","authorization_response_iss_parameter_supported":"true"}`}, "iss_parameter"},
		"too many requests":  {pages{about: "429"}, "try again later"},
		"under the limit":    {pages{about: names, first: padded(documentLimit - 1)}, "endpoint a"},
		"over the limit":     {pages{about: names, first: padded(documentLimit + 1)}, "limit of 1 MiB"},
	} {
		u, _ := url.Parse(server + "/mcp")
		client, _ := New(u, Config{}, c.web)
		p, err := client.discover(t.Context(), Challenge{})
		got := fmt.Sprint(err)
		if err == nil {
			got = "endpoint " + p.TokenEndpoint + p.RegistrationEndpoint + "."
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.300s, want %s", name, got, c.want)
		}
	}
}

func TestBrokenRegistrationIsNotQuoted(t *testing.T) {
	const endpoint = "https://login.test/register"
	client, _ := New(&url.URL{Scheme: "https", Host: "mcp.test"}, Config{}, pages{endpoint: `{"client_secret":"SECRET","client_id":[]}`})
	p := &plan{}
	p.RegistrationEndpoint = endpoint
	if _, err := client.register(t.Context(), p, ""); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
