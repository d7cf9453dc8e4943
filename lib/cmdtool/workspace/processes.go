package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/raw"
	"mcpipe/lib/sandbox"
)

const (
	// maxProcesses bounds those that are remembered. A new one replaces one that has ended.
	maxProcesses = 64
	// How long a call waits for any output, and for output that it names.
	defaultWait, defaultWaitFor = time.Second, 30 * time.Second
)

// processes is the table of what start_process has started.
type processes struct {
	mu     sync.Mutex
	all    []*process // oldest first
	lastID int
	closed bool
}

func (t *processes) start(box *sandbox.Sandbox, args shellArgs) (*process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errors.New("the workspace is closed")
	}
	if len(t.all) == maxProcesses {
		i := slices.IndexFunc(t.all, func(p *process) bool { return !p.running() })
		if i < 0 {
			const format = "%d processes are running, which is the limit; end one with kill_process"
			return nil, fmt.Errorf(format, maxProcesses)
		}
		t.all = slices.Delete(t.all, i, i+1)
	}
	p, err := startProcess(box, args)
	if err != nil {
		return nil, err
	}
	t.lastID++
	p.id = t.lastID
	t.all = append(t.all, p)
	return p, nil
}

func (t *processes) find(id int) (*process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.all {
		if p.id == id {
			return p, nil
		}
	}
	return nil, fmt.Errorf("there is no process %d; use an id that start_process returned", id)
}

func (t *processes) killAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, p := range t.all {
		if p.running() {
			p.Kill()
		}
	}
	for _, p := range t.all {
		<-p.ended
	}
}

func (t *processes) list(context.Context) (string, error) {
	type row struct {
		status
		Command string `json:"command"`
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := []row{}
	for _, p := range t.all {
		rows = append(rows, row{p.status(), clip(p.args.Command, maxOutput/maxProcesses)})
	}
	return raw.Marshal(rows), nil
}

type status struct {
	ID       int    `json:"id"`
	Running  bool   `json:"running"`
	ExitCode *int   `json:"exit_code,omitempty"`
	Note     string `json:"note,omitempty"`
}

func (p *process) status() status {
	if p.running() {
		return status{ID: p.id, Running: true}
	}
	ended := status{ID: p.id, ExitCode: &p.exit.Code, Note: p.exit.Note}
	if p.exit.Limit != "" {
		ended.Note = joinNotes("stopped at its limit of "+p.exit.Limit, ended.Note)
	}
	return ended
}

// A report is the answer of each tool for processes.
type report struct {
	status
	Output  string `json:"output"`
	Dropped int    `json:"dropped_bytes,omitempty"`
	More    bool   `json:"more_output,omitempty"`
}

func (r report) String() string {
	text, state := r.Output, fmt.Sprintf("process %d is running", r.ID)
	if r.Dropped > 0 {
		text = fmt.Sprintf("[%d bytes of earlier output were dropped]\n%s", r.Dropped, text)
	}
	if !r.Running {
		state = fmt.Sprintf("process %d has ended with exit code %d", r.ID, *r.ExitCode)
	}
	if r.More {
		state += "; read_process_output has more"
	}
	return withNotes(text, state, r.Note)
}

type idArgs struct {
	ID int `json:"id" jsonschema:"As start_process returned it."`
}

type waitArgs struct {
	WaitFor string   `json:"waitFor,omitempty" jsonschema:"Wait until the new output holds this text."`
	Wait    *float64 `json:"wait,omitempty" jsonschema:"Seconds to wait for output: 1, or 30 with waitFor."`
}

// next waits as the arguments say, and takes the new output.
func (a waitArgs) next(r request, p *process) (report, error) {
	wait := defaultWait
	if a.WaitFor != "" {
		wait = defaultWaitFor
	}
	ctx, cancel := context.WithTimeout(r, seconds(a.Wait, wait))
	defer cancel()
	p.await(ctx, a.WaitFor)
	if r.Err() != nil {
		return report{}, r.Err() // nobody would get the output
	}
	return p.take(), nil
}

type startArgs struct {
	shellArgs
	waitArgs
}

func (w *Workspace) startProcess(r request, args startArgs) (report, error) {
	p, err := w.processes.start(w.box, args.shellArgs)
	if err != nil {
		return report{}, err
	}
	return args.next(r, p)
}

type outputArgs struct {
	idArgs
	waitArgs
}

func (w *Workspace) readProcessOutput(r request, args outputArgs) (report, error) {
	p, err := w.processes.find(args.ID)
	if err != nil {
		return report{}, err
	}
	return args.next(r, p)
}

type inputArgs struct {
	idArgs
	Input string `json:"input" jsonschema:"Sent as it is: end a line with a line feed. On a pty, U+0003 is Ctrl-C."`
	Close bool   `json:"close,omitempty" jsonschema:"Then end its input."`
	waitArgs
}

func (w *Workspace) writeProcessInput(r request, args inputArgs) (report, error) {
	p, err := w.processes.find(args.ID)
	if err != nil {
		return report{}, err
	}
	if !p.running() {
		return report{}, fmt.Errorf("process %d has ended with exit code %d", p.id, p.exit.Code)
	}
	if err := p.send(args.Input, args.Close); err != nil {
		return report{}, err
	}
	return args.next(r, p)
}

func (w *Workspace) killProcess(_ request, args idArgs) (report, error) {
	p, err := w.processes.find(args.ID)
	if err != nil {
		return report{}, err
	}
	p.stop()
	return p.take(), nil
}
