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
	"sync"
	"time"

	"mcpipe/lib/internal/proc"
	"mcpipe/lib/sandbox/ward"
)

// KeepFlag is the flag by which the program is asked to run [Engine.Keep].
const KeepFlag = "keep"

const (
	// sweepDelay keeps the sweep from competing with the server's start.
	sweepDelay = time.Second
	// patience is how long a keeper tries to remove its container, and looks
	// out for one that the engine may still be creating.
	patience = 30 * time.Second
)

// A keeper is the process that runs [Engine.Keep], as its owner sees it.
type keeper struct {
	lifeline io.WriteCloser
	report   io.Reader
	cmd      *exec.Cmd
}

func startKeeper(engine Engine, name string) (*keeper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	k := &keeper{cmd: exec.Command(self, "-engine", engine.Program, "-engine-timeout", engine.Timeout.String(), "-"+KeepFlag, name)}
	proc.Detach(k.cmd)
	if k.lifeline, err = k.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if k.report, err = k.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return k, k.cmd.Start()
}

// news is what the lifeline carries, as JSON.
type news struct {
	// Settled says that the container has been created, or never will be.
	Settled bool
	// Ward, in other news, is what to sweep if the lifeline ends now.
	Ward *ward.Handover
}

func (k *keeper) tell(n news) { _ = json.NewEncoder(k.lifeline).Encode(n) }

func (k *keeper) settle() { k.tell(news{Settled: true}) }

// listen returns the sum of the news, once the lifeline has ended.
func listen(lifeline io.Reader) (sum news) {
	for in := json.NewDecoder(lifeline); ; {
		var n news
		switch {
		case in.Decode(&n) != nil:
			return sum
		case n.Settled:
			sum.Settled = true
		default:
			sum.Ward = n.Ward
		}
	}
}

// abandon has the container removed, and does not wait for that.
func (k *keeper) abandon() { k.lifeline.Close() }

// release has the container removed, and returns when it is gone.
func (k *keeper) release() error {
	k.abandon()
	fault, _ := io.ReadAll(k.report)
	go k.cmd.Wait() //nolint:errcheck // it may keep a look-out for longer than we live
	if len(fault) > 0 {
		return errors.New(string(fault))
	}
	return nil
}

// Keep is the keeper's whole life: it removes the container name once lifeline
// ends, which happens however its owner dies. It closes report when the
// container is gone, or has written there why it is not. Meanwhile it sweeps.
//
// If the owner was cut off before it settled, the engine may yet finish creating
// the container, after a removal has found nothing.
func (e Engine) Keep(name string, lifeline io.Reader, report io.WriteCloser) {
	sweep := sync.OnceFunc(e.sweep)
	time.AfterFunc(sweepDelay, sweep)
	last := listen(lifeline)
	deadline := time.Now().Add(patience)

	found, err := e.discard(name, deadline)
	last.Ward.Sweep()
	if err != nil {
		fmt.Fprint(report, err)
	} else {
		sweep()
	}
	report.Close()

	settled := last.Settled || found
	for pause := 50 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 2*time.Second) {
		if _, hung := errors.AsType[*hungError](err); settled && !hung {
			return
		}
		time.Sleep(pause)
		found, err = e.discard(name, deadline)
		settled = settled || found
	}
}

// discard removes a container, waits until it is gone, and reports whether it was there.
func (e Engine) discard(name string, deadline time.Time) (found bool, err error) {
	var refusal error
	for ; ; found = true {
		names, err := e.owned()
		if err != nil || !slices.Contains(names, name) {
			return found, err
		}
		if time.Now().After(deadline) {
			return true, cmp.Or(refusal, fmt.Errorf("%s still lists %s", e, name))
		}
		if refusal = e.remove(name); refusal != nil || found {
			time.Sleep(50 * time.Millisecond) // most likely the engine is removing it too
		}
	}
}
