//go:build !linux

package netmark

// Set does nothing on this system.
func Set() error { return nil }
