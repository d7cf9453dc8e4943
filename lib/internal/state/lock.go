package state

import (
	"context"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockPoll is how often a waiting process tries a lock again.
const lockPoll = 10 * time.Millisecond

// Lock waits for an exclusive lock on the file at path, or until ctx ends. It makes
// the file and its folders. The system releases the lock if the process dies.
//
// The file must be there for locking alone: on Windows a locked file cannot be read.
// Leave it in place afterwards, since another process may have it open.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return lock(path, func(l *flock.Flock) (bool, error) { return l.TryLockContext(ctx, lockPoll) })
}

// TryLock is [Lock] without the wait. If the lock is taken, both results are nil.
func TryLock(path string) (unlock func(), err error) { return lock(path, (*flock.Flock).TryLock) }

func lock(path string, acquire func(*flock.Flock) (bool, error)) (func(), error) {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	l := flock.New(path, flock.SetPermissions(0o600))
	locked, err := acquire(l)
	if !locked {
		return nil, err
	}
	return func() { _ = l.Unlock() }, nil
}
