//go:build !amd64 && !arm64

package sandbox

import "errors"

func newFilter(bool, int) ([]byte, error) {
	return nil, errors.New("the seccomp filter is written for amd64 and arm64 only")
}
