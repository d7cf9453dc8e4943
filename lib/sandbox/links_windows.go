package sandbox

import "os"

// linkCount returns how many names a file has, which matters only to a backend.
func linkCount(os.FileInfo) int { return 1 }
