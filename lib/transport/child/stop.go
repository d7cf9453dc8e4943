package child

import (
	"os"
	"time"
)

// graceVariable tells the next program how long each step of stopping its own
// child may take. It is less than our own, so that a chain ends from the inside out.
const graceVariable = "MCPIPE_GRACE"

// Grace returns how long each step of stopping a child may take.
func Grace() time.Duration {
	if d, err := time.ParseDuration(os.Getenv(graceVariable)); err == nil && d > 0 {
		return d
	}
	return 1500 * time.Millisecond
}

func innerGrace() time.Duration { return Grace() * 2 / 3 }

// stop takes the steps of the spec's "Lifecycle, Shutdown": close stdin, TERM, KILL.
// It returns when the group is gone. Signalled says that the process did not
// exit by itself, and cause is why it was stopped in a hurry, if it was.
func (p *process) stop() (signalled bool, cause error) {
	defer p.stdin.Close()
	go func() {
		_ = p.out.Wait()
		p.stdin.Close()
	}()
	select {
	case <-p.exited:
	case cause = <-p.hurry:
		signalled = true
	case <-time.After(Grace()):
		signalled = true
	}
	p.group.End(Grace())
	<-p.exited
	if cause == nil && len(p.hurry) > 0 {
		cause = <-p.hurry
	}
	return signalled, cause
}
