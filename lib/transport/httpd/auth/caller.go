// Package auth finds out who bears a token. The token is either in a file of
// the operator's ([Tokens]) or signed by an OAuth issuer ([Issuer]).
//
// Both give a [Grant], which names a [Caller]. Start there.
package auth

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"mcpipe/lib/internal/state"
)

// A Caller is a person or program that uses the server.
type Caller struct {
	// ID tells callers apart. It is the Name if there is one, and "" if the
	// server takes no tokens.
	ID string
	// Name is safe as one element of a path. A token need not have one.
	Name string
	// Groups are names of the same kind, sorted and joined by commas.
	Groups string
	// IsOperator is set for the user who runs the server. Only that caller gets
	// the sign-ins and caches that the user's other programs have.
	IsOperator bool
}

// A Grant is what a valid token gives. It is immutable.
type Grant struct {
	Caller
	Expires time.Time     // zero for never
	Revoked chan struct{} // closed when the token is withdrawn; nil if it cannot be
}

// The variables that tell a server who calls it.
const (
	userVariable   = "MCP_USER"
	groupsVariable = "MCP_GROUPS"
)

// Environ returns the environment for the caller's servers, given our own.
func (c Caller) Environ(own []string) []string {
	if c.ID == "" {
		return own
	}
	env := slices.DeleteFunc(slices.Clone(own), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == userVariable || name == groupsVariable
	})
	if c.Name != "" {
		env = append(env, userVariable+"="+c.Name, groupsVariable+"="+c.Groups)
	}
	if !c.IsOperator {
		env = append(env, state.CallerVariable+"="+c.ID)
	}
	return env
}

// escapeName makes any text safe as one element of a path, and as an argument.
// It writes other bytes as %XX, so two texts never get the same name.
func escapeName(text string) string {
	var name strings.Builder
	for i, r := range text {
		allowed := "_@+=|.-"
		if i == 0 {
			allowed = "_@+=|"
		}
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(allowed, r) {
			name.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&name, "%%%02X", b)
		}
	}
	return name.String()
}
