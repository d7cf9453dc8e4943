//go:build !amd64 && !arm64

package supervisor

import "errors"

var namingCalls []namingCall

// NamesFilter is never needed, since no sandbox starts.
func NamesFilter() []byte { return nil }

// NewFilter fails on this architecture.
func NewFilter(Policy) ([]byte, error) {
	return nil, errors.New("the seccomp filter is written for amd64 and arm64 only")
}
