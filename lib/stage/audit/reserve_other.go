//go:build !linux

package audit

import "os"

// Here a full disk shows at the first entry that does not fit.
func reserve(*os.File, os.FileInfo, int) error { return nil }
