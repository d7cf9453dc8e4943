package guard

import (
	"bytes"
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// A watcher reports changes to the entries of folders, through inotify(7).
// A nil watcher watches nothing. The Guard's mutex protects it.
type watcher struct {
	file   *os.File
	fd     int
	dirs   map[int32]string // by watch descriptor
	buffer []byte
}

// newWatcher returns nil if the user has no inotify instance left.
func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	return &watcher{os.NewFile(uintptr(fd), "inotify"), fd, map[int32]string{}, make([]byte, 16<<10)}
}

// add watches dir, and reports whether it could.
func (w *watcher) add(dir string) bool {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
	if w == nil {
		return false
	}
	wd, err := unix.InotifyAddWatch(w.fd, dir, events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err == nil {
		w.dirs[int32(wd)] = dir
	}
	return err == nil
}

// drain passes on each event that is waiting. It reports false if some were lost.
func (w *watcher) drain(visit func(event)) (complete bool) {
	complete = true
	for w != nil {
		n, _ := unix.Read(w.fd, w.buffer)
		if n <= 0 {
			break
		}
		for rest := w.buffer[:n]; len(rest) > 0; { // each is a struct inotify_event, and a name
			wd, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			rest = rest[end:]
			switch {
			case mask&unix.IN_Q_OVERFLOW != 0:
				complete = false
			case mask&unix.IN_IGNORED != 0:
				delete(w.dirs, wd)
			default:
				visit(event{w.dirs[wd], string(name), mask&unix.IN_ISDIR != 0})
			}
		}
	}
	return complete
}

// await calls ready whenever events may be waiting, until the watcher is closed.
func (w *watcher) await(ready func()) {
	conn, err := w.file.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(uintptr) bool {
		ready()
		return false
	})
}

// close returns at once. The kernel takes some milliseconds to drop the watches.
func (w *watcher) close() {
	if w != nil {
		go w.file.Close()
	}
}
