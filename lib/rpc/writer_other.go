//go:build !unix

package rpc

import "io"

func tryWriter(io.Writer) func([]byte) int { return nil }
