package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func init() {
	sections["team"] = func() {
		issuer, token := startIssuer()
		defer issuer.Close()
		plain := startGateway(false, "--", "yardstick", "server")
		defer plain.stop()
		team := startGateway(false, "-issuer", issuer.URL, "-resource", teamResource, "-log", filepath.Join(scratch, "log"),
			"-session-key", write("key", strings.Repeat("k", 64)), "--", "yardstick", "server")
		defer team.stop()
		bearer := []string{"Authorization", "Bearer " + token}
		inPlain, inTeam := plain.session(), append(team.session(bearer...), bearer...)
		plainMB, teamMB := plain.residentKB()/1e3, team.residentKB()/1e3

		// The two take turns, so that both meet the same load on the machine.
		var plainRate, teamRate float64
		const rounds = 9
		ratio := median(rounds, func() float64 {
			a := callRate(func() { plain.call(echoCall, inPlain...) })
			b := callRate(func() { team.call(echoCall, inTeam...) })
			plainRate, teamRate = plainRate+a/rounds, teamRate+b/rounds
			return b / a
		})
		row("mcp-http", "calls/s", "ratio", "MB with one idle session")
		row("plain", plainRate, 1.0, plainMB)
		row("JWTs, sealed sessions, metrics and the log", teamRate, ratio, teamMB)
	}
}

const teamResource = "https://mcp.example.com/mcp"

// startIssuer returns an OAuth issuer, and a token of the usual size that it has signed.
func startIssuer() (*httptest.Server, string) {
	encode := base64.RawURLEncoding.EncodeToString
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`,
			r.Host, encode(public))
	}))
	claims := fmt.Sprintf(`{"iss":%q,"aud":%q,"sub":"ada","exp":%d,"jti":"%0350d"}`,
		issuer.URL, teamResource, time.Now().Add(time.Hour).Unix(), 1)
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(claims))
	return issuer, signed + "." + encode(ed25519.Sign(private, []byte(signed)))
}

func (g *gateway) residentKB() float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", g.cmd.Process.Pid)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)) * 1.024
}
