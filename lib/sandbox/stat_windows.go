package sandbox

import "os"

// linkCount returns how many names a file has, which matters only to a backend.
func linkCount(os.FileInfo) int { return 1 }

// owned is true because each user has a temporary folder of their own.
func owned(os.FileInfo) bool { return true }
