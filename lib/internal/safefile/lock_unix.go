//go:build unix

package safefile

import (
	"context"
	"os"

	"github.com/gofrs/flock"
)

// lock locks the folder itself.
func lock(folder string) (unlock func()) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	l := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	_, _ = l.TryLockContext(ctx, lockPoll)
	return func() { _ = l.Unlock() }
}
