package sandbox

import "os"

// Home returns the folder that commands have as their HOME.
func (s *Sandbox) Home() string { return s.private.home }

// CreateOutput returns a new file that later commands can read under the same
// path. It is removed by Close.
func (s *Sandbox) CreateOutput(name string) (*os.File, error) {
	return os.CreateTemp(s.private.home, name+"-")
}
