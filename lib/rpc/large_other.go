//go:build !linux

package rpc

func widen(any) {}

func prefault([]byte) {}
