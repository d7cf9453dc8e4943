//go:build !linux

package guard

// A watcher exists only on Linux. Elsewhere the index compares the stamps of folders.
type watcher struct{}

func newWatcher() *watcher              { return nil }
func (*watcher) add(string) bool        { return false }
func (*watcher) drain(func(event)) bool { return true }
func (*watcher) await(func())           {}
func (*watcher) close()                 {}
