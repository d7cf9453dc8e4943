package sse

import (
	"testing"

	"golang.org/x/sys/unix"

	h "mcpipe/tests/harness"
)

// A limit of 0 on the size of files stands for a full disk.
func TestAFullDiskLosesNoRefreshToken(t *testing.T) {
	w := newWorld(t)
	s := w.signIn()
	limit := func(bytes uint64) {
		err := unix.Prlimit(s.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil)
		if err != nil {
			t.Error(err)
		}
	}
	limit(0)
	w.revoke()
	wantError(t, s.Ask(echo), "could not be stored")
	w.wantHits(t, "refresh_token", 0)

	// Now the disk fills up in the middle of a refresh.
	limit(unix.RLIM_INFINITY)
	_, before := w.record()
	w.change(func() {
		w.override = func(v visit) bool {
			if v.URL.Path == "/token" {
				limit(0)
			}
			return false
		}
	})
	wantEcho(t, s)
	w.change(func() { w.override = nil })
	limit(unix.RLIM_INFINITY)
	h.Eventually(t, "the sign-in was stored", func() bool {
		wantEcho(t, s)
		_, now := w.record()
		return now.Get("data.grant.refresh").Str != before.Get("data.grant.refresh").Str
	})
	w.revoke()
	wantAnswer(t, w.bridge())
	w.wantHits(t, "refresh_token", 2)
}
