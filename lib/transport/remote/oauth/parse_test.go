package oauth

import (
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChallengesAsServersWriteThem(t *testing.T) {
	want := map[string]string{"scope": "a b", "resource_metadata": "https://a.test/m?x=1"}
	for _, header := range []string{
		`Bearer scope="a b", resource_metadata="https://a.test/m?x=1"`,
		`bearer scope="a b" resource_metadata="https://a.test/m?x=1"`,
		`Bearer Scope = "a b"; resource_metadata=https://a.test/m?x=1`,
		`Bearer, scope="a b",resource_metadata="https:\/\/a.test\/m?x=1",`,
		`Basic realm="Bearer scope=\"c\"", Negotiate abc==, Bearer scope="a b", resource_metadata="https://a.test/m?x=1", DPoP algs="x"`,
	} {
		if got := bearerParams(header); !maps.Equal(got, want) {
			t.Errorf("%s: %q", header, got)
		}
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(`a", scope="b\`)
	f.Fuzz(func(t *testing.T, realm string) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(realm)
		got := bearerParams(`Bearer realm="` + quoted + `" scope="s"`)
		if got["realm"] != realm || got["scope"] != "s" || len(got) != 2 {
			t.Errorf("%q", got)
		}
	})
}

func TestDisplayURL(t *testing.T) {
	for address, want := range map[string]string{
		"https://u:p@api.githubcopilot.com:8443/v1/mcp/?key=k#f": "https://api.githubcopilot.com:8443/v1/mcp/",
		"https://a.test/api/mcp/s/word/mcp;key=k":                "https://a.test/api/mcp/***/***/***",
		"https://eo1k3j9x7q2m5w8z.a.test/sse":                    "https://***.a.test/sse",
	} {
		u, _ := url.Parse(address)
		if got := DisplayURL(u); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOverwriteLeavesJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	if err := os.WriteFile(path, []byte("[1,2,3]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"[1]", "[1,2,3,4,5,6,7,8,9]", "[]"} {
		err := overwrite(path, text, 4)
		got, _ := os.ReadFile(path)
		if err != nil || !json.Valid(got) || !strings.HasPrefix(string(got), text+"     ") {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
