//go:build !linux

package rpc

func enlargePipe(any) {}

func prefault([]byte) {}
