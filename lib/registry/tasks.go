package registry

// A task is a call that is answered with a handle, and whose result is fetched
// later. It keeps its server's id. Tasks are durable (SEP-2663), so each leaves an
// empty file by which a later registry finds its server.

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

const (
	tasksExtension = "io.modelcontextprotocol/tasks"
	// taskChanged comes on a listen that names the task.
	taskChanged = "notifications/tasks"
)

// taskList is the list of 2025-11-25. The new era has none.
var taskList = mcp.List{Method: "tasks/list", Member: "tasks", Key: "taskId"}

func (c *catalog) offersTasks() bool {
	return c.offers("tasks") || c.offers("extensions", tasksExtension)
}

// taskOf returns the id of the task that a call was answered with, in either era, or "".
func taskOf(reply *rpc.Message) string {
	return cmp.Or(raw.String(reply.Member("taskId")), raw.String(reply.Member("task"), "taskId"))
}

func (r *Registry) taskFile(m *member, task string) string {
	path, _ := state.CachePath(taskFolder, digest(r.lineage[0]+"\n"+m.name+"\n"+task))
	return path
}

// noteTask records that the run has a task. The lock must be held.
func (n *run) noteTask(task string) {
	if n.tasks[task] {
		return
	}
	n.tasks[strings.Clone(task)] = true
	path := n.registry.taskFile(n.member, task)
	n.registry.mu.After(func() {
		if err := state.WriteFile(path, nil); err != nil {
			diag.Printf("a task of %s will not be found after a restart: %v", n.member.name, err)
		}
	})
}

// taskOwner returns the member that has a task. The lock must be held.
func (r *Registry) taskOwner(task string) (*member, error) {
	owners := r.membersWith(func(m *member) bool { return m.run != nil && m.run.tasks[task] })
	if len(owners) > 1 {
		return nil, rpc.Errorf(rpc.CodeInvalidParams, "both %s and %s have a task %.200q; deactivate_server stops one",
			owners[0].name, owners[1].name, task)
	}
	if len(owners) == 1 {
		return owners[0], nil
	}
	var owner *member
	var latest time.Time
	for _, m := range r.members {
		if info, err := os.Stat(r.taskFile(m, task)); err == nil && info.ModTime().After(latest) {
			owner, latest = m, info.ModTime()
		}
	}
	if owner != nil {
		return owner, nil
	}
	// The cache may have been removed.
	owners = r.membersWith(func(m *member) bool { return m.catalog.offersTasks() })
	if len(owners) == 1 {
		return owners[0], nil
	}
	return nil, rpc.Errorf(rpc.CodeInvalidParams, "unknown task %.200q", task)
}

func (r *Registry) membersWith(test func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return !test(m) })
}

func (r *Registry) routeTask(m *rpc.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	task := raw.String(m.Member("taskId"))
	if owner, err := r.taskOwner(task); err == nil {
		return r.forward(owner, m)
	}
	go func() { // on a cold cache, we have yet to learn which members have tasks
		r.awaitList(r.ctx, m, mcp.Tools)
		r.mu.Lock()
		defer r.mu.Unlock()
		owner, err := r.taskOwner(task)
		if err == nil {
			err = r.forward(owner, m)
		}
		if err != nil {
			r.mu.Post(r.client, m.Fail(err))
		}
	}()
	return nil
}

// listTasks answers tasks/list with the tasks of all members that can list theirs.
func (r *Registry) listTasks(request *rpc.Message) {
	if err := mcp.CheckOnePage(request); err != nil {
		r.client.Send(request.Fail(err))
		return
	}
	r.awaitList(r.ctx, request, mcp.Tools)
	r.mu.Lock()
	members := r.membersWith(func(m *member) bool { return m.catalog.offers("tasks", "list") && m.choice != deactivated })
	r.mu.Unlock()
	tasks := make([][]string, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() { tasks[i] = r.tasksOf(request, m) })
	}
	all.Wait()
	r.client.Send(mcp.AnswerList(request, taskList, slices.Concat(tasks...), ""))
}

func (r *Registry) tasksOf(request *rpc.Message, m *member) []string {
	ctx, cancel := context.WithTimeout(r.ctx, shellWait)
	defer cancel()
	run, err := r.await(ctx, request, m, mcp.Tools)
	var tasks []string
	if err == nil {
		tasks, err = mcp.FetchList(ctx, run.Peer, taskList, "")
	}
	if err != nil {
		diag.Debugf("the tasks of %s are not listed: %v", m.name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, task := range tasks {
		run.noteTask(raw.String(task, taskList.Key))
	}
	return tasks
}
