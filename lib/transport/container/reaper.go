package container

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/proc"
	"mcpipe/lib/sandbox/guard"
)

// ReapFlag is the flag by which the program is asked to run [Engine.Reap].
const ReapFlag = "reap"

const (
	// orphanDelay keeps the search for orphans from competing with the server's start.
	orphanDelay = time.Second
	// reapTimeout is how long a reaper tries to remove its container, or waits
	// for one that the engine may still be creating.
	reapTimeout = 30 * time.Second
)

// A reaper is a detached copy of this program that runs [Engine.Reap].
type reaper struct {
	input  io.WriteCloser
	report io.Reader
	cmd    *exec.Cmd
}

func startReaper(engine Engine, name string) (*reaper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "-engine", engine.Program, "-engine-timeout", engine.Timeout.String(), "-"+ReapFlag, name)
	proc.Detach(cmd)
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	report, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &reaper{input, report, cmd}, nil
}

// A reaperMessage is what the owner writes to its reaper, as JSON.
type reaperMessage struct {
	CreationOver bool
	// Otherwise these are the arguments of atWork. They are packed, since a JSON string must be UTF-8.
	Writable, Present, Absent []byte
}

// send ignores errors, which come only after remove.
func (r *reaper) send(m reaperMessage) { _ = json.NewEncoder(r.input).Encode(m) }

// atWork tells the reaper that a call is open, or with no folders that none is.
// If we are killed during a call, the reaper does the guard's check in our place.
func (r *reaper) atWork(writable []string, before guard.Snapshot) {
	r.send(reaperMessage{
		Writable: fspath.Pack(writable), Present: fspath.Pack(before.Present), Absent: fspath.Pack(before.Absent),
	})
}

// creationOver tells the reaper that the container has been created, or never will be.
func (r *reaper) creationOver() { r.send(reaperMessage{CreationOver: true}) }

// remove has the container removed.
func (r *reaper) remove() { r.input.Close() }

// wait returns when the container is gone, or with the reason why it is not.
func (r *reaper) wait() error {
	fault, _ := io.ReadAll(r.report)
	go r.cmd.Wait() //nolint:errcheck // it may go on for longer than we live
	if len(fault) > 0 {
		return errors.New(string(fault))
	}
	return nil
}

// Reap removes the container name and its sidecar once input ends, which happens
// however their owner dies. It closes report when they are gone, or after writing
// there why they are not. It also removes the containers of other dead owners.
//
// If the owner died during the start, the engine may still create the container.
// Reap then goes on looking for it for a while.
func (e Engine) Reap(name string, input io.Reader, report io.WriteCloser) {
	removeOrphans := sync.OnceFunc(e.removeOrphans)
	time.AfterFunc(orphanDelay, removeOrphans)
	last := readMessages(input)
	deadline := time.Now().Add(reapTimeout)

	found, err := e.removeAndWait(name, deadline)
	if last.Writable != nil {
		before := guard.Snapshot{Present: fspath.Unpack(last.Present), Absent: fspath.Unpack(last.Absent)}
		guard.Recover(fspath.Unpack(last.Writable), before)
	}
	if err != nil {
		fmt.Fprint(report, err)
	} else {
		removeOrphans()
	}
	report.Close()

	created := last.CreationOver || found
	for pause := 50 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 2*time.Second) {
		if created && !isHung(err) {
			return
		}
		time.Sleep(pause)
		found, err = e.removeAndWait(name, deadline)
		created = created || found
	}
}

// readMessages returns the state that the owner's messages have left at the end of input.
func readMessages(input io.Reader) (last reaperMessage) {
	for in := json.NewDecoder(input); ; {
		var m reaperMessage
		switch {
		case in.Decode(&m) != nil:
			return last
		case m.CreationOver:
			last.CreationOver = true
		default:
			m.CreationOver = last.CreationOver
			last = m
		}
	}
}

// removeAndWait removes a container and its sidecar, and waits until they are gone.
// It reports whether the container was there.
func (e Engine) removeAndWait(name string, deadline time.Time) (found bool, err error) {
	var refusal error
	for try := 0; ; try++ {
		names, err := e.owned()
		names = slices.DeleteFunc(names, func(other string) bool { return !strings.HasPrefix(other, name) })
		if err != nil || len(names) == 0 {
			return found, err
		}
		found = found || slices.Contains(names, name)
		if time.Now().After(deadline) {
			return found, cmp.Or(refusal, fmt.Errorf("%s still lists %s", e, names[0]))
		}
		refusal = e.remove(names)
		if refusal != nil || try > 0 {
			time.Sleep(50 * time.Millisecond) // most likely the engine is removing it too
		}
	}
}
