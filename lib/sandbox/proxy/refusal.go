package proxy

import (
	"fmt"
	"slices"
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

// Error returns the line that is logged, such as
//
//	refused host example.com:443; -host example.com allows it
func (r Refusal) Error() string {
	reason := ""
	if r.Private {
		reason = " (its address is private)"
	}
	return fmt.Sprintf("refused host %s%s; -host %s allows it", r.Host, reason, r.Allow())
}
