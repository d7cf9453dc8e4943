//go:build unix

package state

// Restrict closes a new file or folder to other users. On Unix its mode has done that already.
func Restrict(string) error { return nil }
