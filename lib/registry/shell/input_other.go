//go:build !unix

package shell

import "os"

// mayHaveData takes any pipe to have some.
func mayHaveData(*os.File, os.FileInfo) bool { return true }
