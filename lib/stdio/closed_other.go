//go:build !unix

package stdio

import "io"

// Here a closed output shows at the next write.
func onClosed(io.Writer, func()) {}
