package sandbox

import "os"

// owned is true because each user has a temporary folder of their own.
func owned(os.FileInfo) bool { return true }
