package clients

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// An Inheritance says how much of its own environment a client passes to a server.
type Inheritance string

// The inheritances, from the widest.
const (
	InheritAll       Inheritance = "all"
	InheritNonSecret Inheritance = "non-secret" // as Gemini CLI does
	InheritMinimal   Inheritance = "minimal"    // as Codex does
)

// Inheritances lists every inheritance, from the widest.
var Inheritances = []Inheritance{InheritAll, InheritNonSecret, InheritMinimal}

// Passes reports whether a server gets this variable without naming it.
func (i Inheritance) Passes(name, value string) bool {
	switch i {
	case InheritMinimal:
		return slices.Contains(minimalEnv, strings.ToUpper(name))
	case InheritNonSecret:
		return InheritMinimal.Passes(name, value) || !secretVariable().MatchString(name+"="+value)
	}
	return true
}

// Withholds reports whether the client keeps some of its environment from a server that does not name it.
func (c *Client) Withholds() bool { return c.Inherits != "" && c.Inherits != InheritAll }

// minimalEnv has the variables that any program may need, on Unix and then on Windows.
var minimalEnv = strings.Fields(`HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ __CF_USER_TEXT_ENCODING
	PATHEXT COMSPEC SYSTEMROOT SYSTEMDRIVE WINDIR USERNAME USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH
	PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 PROGRAMDATA LOCALAPPDATA APPDATA TEMP TMP`)

// secretVariable matches NAME=VALUE if the name is that of a secret, or the
// value is a private key or a URL with a password.
var secretVariable = sync.OnceValue(func() *regexp.Regexp {
	const (
		word  = `^[^=]*(?:TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT)`
		whole = `^(?:(?:AZURE_)?CLIENT_ID|DB_URI|DATABASE_URL|CONNECTION_STRING|SLACK_WEBHOOK_URL)=`
		value = `://[^:/\s]+:[^@\s]+@|PRIVATE KEY-----`
	)
	return regexp.MustCompile(`(?i)` + word + `|` + whole + `|` + value)
})
