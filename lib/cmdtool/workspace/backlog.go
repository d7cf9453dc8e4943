package workspace

// maxUnread is how much output waits to be read. Beyond it the oldest goes,
// since a server must not stall for want of a reader.
const maxUnread = 1 << 20

// A backlog is the output that has not been read. It uses little more memory than maxUnread.
type backlog struct {
	data    []byte
	start   int // where the unread part of data starts
	dropped int // bytes lost since the last read
}

func (b *backlog) unread() []byte { return b.data[b.start:] }

func (b *backlog) Write(p []byte) (int, error) {
	if b.start > maxUnread/8 {
		b.data, b.start = append(b.data[:0], b.unread()...), 0
	}
	b.data = append(b.data, p...)
	excess := max(0, len(b.unread())-maxUnread)
	b.start, b.dropped = b.start+excess, b.dropped+excess
	return len(p), nil
}

// take marks n bytes as read, and returns how many were lost before them.
func (b *backlog) take(n int) (dropped int) {
	dropped, b.dropped, b.start = b.dropped, 0, b.start+n
	return dropped
}
