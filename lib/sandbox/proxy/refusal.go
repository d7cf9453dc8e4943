package proxy

import (
	"fmt"
	"slices"
	"strings"
)

// A Refusal is a connection that the allow-list did not let through.
type Refusal struct {
	Host Host // the name and the port that were asked for
	// Private says that a wildcard covers the name, but that its address is not public.
	Private bool
}

// Allow returns the value of -host that would let the connection through.
func (r Refusal) Allow() string {
	if slices.Contains(webPorts, r.Host.Port) {
		return r.Host.Name
	}
	return r.Host.String()
}

const (
	refusalPrefix = "refused host "
	privateReason = " (its address is private)"
)

// Error returns the line that is logged, such as
//
//	refused host example.com:443; -host example.com allows it
func (r Refusal) Error() string {
	reason := ""
	if r.Private {
		reason = privateReason
	}
	return fmt.Sprintf("%s%s%s; -host %s allows it", refusalPrefix, r.Host, reason, r.Allow())
}

// ParseRefusal finds a Refusal in a line of a confined server's standard error.
func ParseRefusal(line string) (Refusal, bool) {
	_, rest, _ := strings.Cut(line, refusalPrefix)
	rest, _, found := strings.Cut(rest, "; -host ")
	name, private := strings.CutSuffix(rest, privateReason)
	host, err := ParseHost(name)
	return Refusal{Host: host, Private: private}, found && err == nil
}
