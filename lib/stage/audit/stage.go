package audit

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
	"mcpipe/lib/stage/limit"
)

// A Recorder makes an entry for each call, prompt and read of one conversation,
// and writes it before the client has its answer. With a nil Log it does nothing.
type Recorder struct {
	Log *Log
	// Server names the server. If it is "", the server's own name for itself is
	// used, and Program until that is known.
	Server, Program string
	// Verdict returns what the rules say of a request now: [Allow], [Ask] or [Deny].
	// The response has the last word, since later stages may refuse it too.
	Verdict func(*rpc.Message, access.Target) (verdict, rule string)

	link  *rpc.Link
	calls rpc.Calls[*Entry]

	mu      sync.Mutex // guards the entries too
	ownName string
	tasks   tasks
}

// Stage returns the stage, which belongs in front of those that judge.
func (r *Recorder) Stage() fold.Inner {
	if r.Log == nil {
		return fold.Inner{}
	}
	return fold.NewInner(func(next rpc.End) rpc.End {
		end := rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			r.link = link
			return r
		})
		return func(client rpc.Conn) (rpc.Conn, error) {
			return end(rpc.Funcs{OnSend: client.Send, OnClose: func(cause error) {
				r.close(cause)
				client.Close(cause)
			}})
		}
	})
}

func (r *Recorder) close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, call := range r.calls.Close(cause) {
		r.record(call.Value, Failed)
	}
	r.abandonTasks()
}

// FromClient is for [rpc.Intercept].
func (r *Recorder) FromClient(m *rpc.Message) {
	if err := r.admit(m); err != nil {
		diag.Printf("%v", err)
		access.Refuse(r.link, m, err)
		return
	}
	r.link.Server.Send(m)
}

var errNotification = errors.New("a call that is sent as a notification has no outcome to record; give it an id")

// admit opens the entry of a request, and refuses one whose entry would be missing or might be false.
func (r *Recorder) admit(m *rpc.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !m.Ambiguous && !access.Runs(m) {
		r.noteCancellation(m)
		r.tasks.noteRequest(m)
		return nil
	}
	e := r.newEntry(m)
	target, err := access.TargetOf(m)
	if err == nil && m.Kind != rpc.Request {
		err = errNotification
	}
	if err != nil {
		e.Verdict, e.Rule = Deny, err.Error()
		r.record(e, "")
		return err
	}
	e.Verdict, e.Rule = r.Verdict(m, target)
	if err := r.Log.Begin(e); err != nil {
		return err
	}
	err = r.calls.Add(m, e)
	if err != nil {
		r.record(e, Failed)
	}
	return err
}

func (r *Recorder) noteCancellation(m *rpc.Message) {
	call, open := r.calls.Take(m.Cancels())
	switch {
	case !open:
	case limit.IsTimeout(m):
		r.record(call.Value, TimedOut)
	default:
		r.record(call.Value, Cancelled)
	}
}

func entryFor(request *rpc.Message) *Entry {
	e := &Entry{Time: time.Now(), Arguments: ArgumentNames(request.Member("arguments"))}
	name := strings.Clone(raw.String(request.Member("name")))
	switch mcp.PlainMethod(request.Method) {
	case mcp.ReadResource:
		e.Resource = raw.String(request.Member("uri"))
	case mcp.GetPrompt:
		e.Prompt = name
	default:
		e.Tool = cmp.Or(access.Subcommand(request), name)
	}
	return e
}

func (r *Recorder) newEntry(request *rpc.Message) *Entry {
	e := entryFor(request)
	e.Server = r.serverOf(e)
	return e
}

// serverOf returns the name of an entry's server. Behind a registry, the tool's name tells it.
func (r *Recorder) serverOf(e *Entry) string {
	server := cmp.Or(r.Server, r.ownName, r.Program)
	if member, _, found := strings.Cut(e.Tool+e.Prompt, "__"); found && server == "mcp-registry" {
		return member
	}
	return server
}

// Who can approve a request.
const (
	ByCheck = "check"
	ByUser  = "user"
)

// Approved notes that a later stage lets a request go on, on the word of a program or of the user.
func (r *Recorder) Approved(request *rpc.Message, by string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call, open := r.calls.Get(request.ID)
	if !open {
		return
	}
	e := call.Value
	e.Approval = strings.TrimPrefix(e.Approval+","+by, ",")
	if by == ByUser {
		e.Verdict = Allow
	}
	r.Log.keep(e)
}

// Refused records a request that was refused before it reached the stage.
func (r *Recorder) Refused(request *rpc.Message, rule string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.newEntry(request)
	e.Verdict, e.Rule = Deny, rule
	r.record(e, "")
}

// Refuse records a request for a server that was refused before it reached any stage.
func (l *Log) Refuse(server string, request *rpc.Message, cause error) {
	(&Recorder{Log: l, Server: server}).Refused(request, cause.Error())
}

// FromServer is for [rpc.Intercept].
func (r *Recorder) FromServer(m *rpc.Message) {
	r.observe(m)
	r.link.Client.Send(m)
}

func (r *Recorder) observe(m *rpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Kind != rpc.Response {
		r.observeTasks(m)
		return
	}
	if r.ownName == "" {
		info := cmp.Or(m.Member("serverInfo"), raw.Get(m.Member("_meta"), mcp.KeyServerInfo))
		r.ownName = strings.Clone(raw.String(info, "name"))
	}
	if call, open := r.calls.Take(m.ID); open {
		r.answered(call.Value, m)
	} else {
		r.observeTasks(m)
	}
}

func (r *Recorder) answered(e *Entry, reply *rpc.Message) {
	e.Server = r.serverOf(e)
	outcome := e.readResult(reply.Member, reply.Error)
	switch rule := access.DeniedBy(reply); {
	case rule != "":
		e.Verdict, e.Rule = Deny, rule
	case e.Verdict == Deny, e.Verdict == Ask && outcome != needsInput && reply.Error == "":
		e.Verdict, e.Rule = Allow, "" // the rules were edited before they met it
	}
	if e.Tool == "" || !r.beginTask(e, reply) {
		r.record(e, outcome)
	}
}

// readResult returns the outcome of a call, and notes what a command's result tells.
// Member looks into the result, and failure is the JSON text of an error, or "".
func (e *Entry) readResult(member func(key string) string, failure string) string {
	structured := member("structuredContent")
	timedOut := raw.Get(failure, "data", "timed_out") == "true"
	for key, value := range raw.Members(structured) {
		switch key {
		case "timed_out":
			timedOut = value == "true"
		case "exit_code":
			if exit, err := strconv.Atoi(value); err == nil {
				e.Exit = &exit
			}
		case "refused_hosts":
			for host := range raw.Items(value) {
				if len(e.RefusedHosts) < maxName {
					e.RefusedHosts = append(e.RefusedHosts, clip(raw.String(host)))
				}
			}
		}
	}
	switch {
	case timedOut:
		return TimedOut
	case failure != "", member("isError") == "true":
		return Failed
	case raw.String(member("resultType")) == needsInput:
		return needsInput
	}
	return OK
}

func (r *Recorder) record(e *Entry, outcome string) {
	if e.Verdict != Deny {
		e.Outcome = outcome
	}
	if err := r.Log.Write(*e); err != nil {
		diag.Printf("%v", err)
	}
}
