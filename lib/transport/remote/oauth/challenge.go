package oauth

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// A Challenge is what a server says in refusing a request for want of a token.
type Challenge struct {
	MetadataURL string
	Scope       string
	// StepUp is set if the token is good, but lacks Scope.
	StepUp bool
}

// ChallengeOf reports whether another token might change a response, and what it says of that.
func ChallengeOf(response *http.Response) (Challenge, bool) {
	forbidden := response.StatusCode == http.StatusForbidden
	if !forbidden && response.StatusCode != http.StatusUnauthorized {
		return Challenge{}, false
	}
	params := bearerParams(strings.Join(response.Header.Values("WWW-Authenticate"), ", "))
	stepUp := params["error"] == "insufficient_scope"
	challenge := Challenge{MetadataURL: params["resource_metadata"], Scope: params["scope"], StepUp: stepUp}
	return challenge, stepUp || !forbidden
}

// challengePart matches a scheme, or a parameter with its quoted or bare value.
var challengePart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([^\s,;="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)
})

var quotedPair = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\/`, `/`)

// bearerParams returns the parameters of the Bearer challenges in a header. RFC
// 9110 wants commas between them, and quotes around a URL. Servers leave out both.
func bearerParams(header string) map[string]string {
	params, inBearer := map[string]string{}, false
	for _, part := range challengePart().FindAllStringSubmatch(header, -1) {
		name, isScheme := strings.ToLower(part[1]), part[2] == ""
		switch {
		case isScheme:
			inBearer = name == "bearer"
		case inBearer && params[name] == "":
			params[name] = quotedPair.Replace(part[3]) + part[4]
		}
	}
	return params
}
