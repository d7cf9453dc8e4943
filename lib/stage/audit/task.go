package audit

// A server may answer a call with a task, which the client then polls. The call's
// entry stays open until a message shows how the task ended. Both designs of tasks
// are read: that of MCP 2025-11-25, and the extension of 2026-07-28.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// maxTasks bounds the open entries. A further task is recorded at once, as unfinished.
const maxTasks = 10_000

type tasks struct {
	open     map[string]*Entry // by the id of the task
	requests rpc.Calls[string] // the client's requests about one of them, with its id
}

// beginTask keeps e open if reply is a task, and reports whether it is.
func (r *Recorder) beginTask(e *Entry, reply *rpc.Message) bool {
	task := reply.Member("task")
	if raw.String(reply.Member("resultType")) == "task" {
		task = reply.Result
	}
	e.Task = strings.Clone(raw.String(task, "taskId"))
	if e.Task == "" {
		return false
	}
	if len(r.tasks.open) >= maxTasks || r.tasks.open[e.Task] != nil {
		r.record(e, unfinished)
		return true
	}
	if r.tasks.open == nil {
		r.tasks.open = map[string]*Entry{}
	}
	r.tasks.open[e.Task] = e
	r.Log.keep(e)
	r.noteStatus(task)
	return true
}

func (t *tasks) noteRequest(m *rpc.Message) {
	t.requests.Take(m.Cancels())
	if len(t.open) > 0 && m.Kind == rpc.Request && strings.HasPrefix(m.Method, "tasks/") {
		_ = t.requests.Add(m, raw.String(m.Member("taskId"))) // a repeated id is the front's to refuse
	}
}

// observeTasks looks for the end of a task in a server's message.
func (r *Recorder) observeTasks(m *rpc.Message) {
	if m.Kind != rpc.Response {
		if strings.HasPrefix(m.Method, "notifications/tasks") {
			r.noteStatus(m.Params)
		}
		return
	}
	call, open := r.tasks.requests.Take(m.ID)
	if !open {
		return
	}
	switch e := r.tasks.open[call.Value]; {
	case call.Request.Method == "tasks/list":
		for task := range raw.Items(m.Member("tasks")) {
			r.noteStatus(task)
		}
	case e == nil:
	case call.Request.Method == "tasks/result":
		r.endTask(e, e.readResult(m.Member, m.Error))
	case call.Request.Method == "tasks/cancel" && m.Error == "" && m.Member("status") == "":
		e.Outcome = Cancelled // the new era only acknowledges, and a later poll may tell otherwise
	default:
		r.noteStatus(m.Result)
	}
}

// noteStatus ends the entry of a task, given as JSON text, if its status is a final one.
func (r *Recorder) noteStatus(task string) {
	e := r.tasks.open[raw.String(task, "taskId")]
	if e == nil {
		return
	}
	switch raw.String(task, "status") {
	case "completed":
		result := raw.Get(task, "result")
		r.endTask(e, e.readResult(func(key string) string { return raw.Get(result, key) }, ""))
	case "failed":
		r.endTask(e, Failed)
	case "cancelled":
		r.endTask(e, Cancelled)
	}
}

func (r *Recorder) endTask(e *Entry, outcome string) {
	delete(r.tasks.open, e.Task)
	r.record(e, outcome)
}

// abandonTasks records the tasks that outlast the conversation, oldest first.
func (r *Recorder) abandonTasks() {
	byTime := func(a, b *Entry) int { return a.Time.Compare(b.Time) }
	for _, e := range slices.SortedFunc(maps.Values(r.tasks.open), byTime) {
		r.endTask(e, cmp.Or(e.Outcome, unfinished))
	}
}
