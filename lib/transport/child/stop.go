package child

import (
	"os"
	"time"
)

// graceVariable tells the next program how long each step of stopping its own
// child may take. It is less than our own, so that a chain ends from the inside out.
const graceVariable = "MCPIPE_GRACE"

func grace() time.Duration {
	if d, err := time.ParseDuration(os.Getenv(graceVariable)); err == nil && d > 0 {
		return d
	}
	return 1500 * time.Millisecond
}

func innerGrace() time.Duration { return grace() * 2 / 3 }

// stop takes the steps that the protocol asks for: close stdin, TERM, KILL.
// It returns when the group is gone, and reports whether the process needed a
// signal, and the cause if there was one for hurrying.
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
	case <-time.After(grace()):
		signalled = true
	}
	p.group.End(grace())
	<-p.exited
	if cause == nil && len(p.hurry) > 0 {
		cause = <-p.hurry
	}
	return signalled, cause
}
