package oauth

import (
	"net/url"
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
		if got := client.steadyPort(); got != want {
			t.Errorf("%+v: the port is %d, want %d", config, got, want)
		}
	}
}
