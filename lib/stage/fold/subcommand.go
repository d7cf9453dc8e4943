package fold

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// CommandKey is how mcp-exec and the stages in front of it talk about
// subcommands. The tool git can run "git push" through its argv, and a rule on
// git_push must hold for that call too. The key has four uses:
//
//   - In a tool's _meta, it marks a tool whose argv may select a subcommand. The
//     value is true, or the mark of an [Unlisted] tool.
//   - In the _meta of tools/list, true asks for the unlisted tools too, and
//     [ListedOnly] asks for the others.
//   - As the only argument of a marked tool, it wraps a call's arguments. The
//     server runs nothing, and answers with a [Resolution] as text.
//   - In the _meta of a call, it holds the call's [Subcommands].
const CommandKey = "mcpipe/command"

// ListedOnly is the value of [CommandKey], as JSON text, that asks for the listed
// tools just as the full list defines them. A plain list does not wait for their
// help, so its definitions may lack properties.
const ListedOnly = `"listed"`

// ArgvDescription opens the description of the argv property of mcp-exec's tools.
const ArgvDescription = "Words after the command"

// A Resolution says which other tools a call stands for, by the server's own names.
type Resolution struct {
	Tool        string   `json:"tool"` // the one that was called
	Subcommands []string `json:"subcommands"`
}

// Subcommands returns the other tools that a call stands for, beside the one that
// it names. The last is the one that will run. The others lie on the way to it,
// or are what a doubtful word may mean. The call must pass under every name.
//
// An [Inner] stage can rely on the names: what a client puts there is overwritten.
func Subcommands(call *rpc.Message) []string {
	if !mentionsKey(call.Params) {
		return nil
	}
	var names []string
	for name := range raw.Items(raw.Get(call.Params, "_meta", CommandKey)) {
		names = append(names, raw.String(name))
	}
	return names
}

// IsCommand reports whether a definition has the mark of [CommandKey]. Such a tool
// may have subcommands, named after it with "_" and a word, that no list shows.
func IsCommand(definition string) bool { return commandMark(definition) != "" }

// Unlisted reports whether a definition is that of a subcommand which a client is
// to reach through its parent. Its mark is what its name adds to its parent's.
func Unlisted(definition string) bool { return strings.HasPrefix(commandMark(definition), `"`) }

func commandMark(definition string) string {
	if !mentionsKey(definition) {
		return ""
	}
	return raw.Get(definition, "_meta", CommandKey)
}

// wantsUnlisted reports whether a request for the list asks for the unlisted tools too.
func wantsUnlisted(list *rpc.Message) bool {
	return raw.Get(list.Params, "_meta", CommandKey) == "true"
}

// choosesTools reports whether a request for the list says which tools it wants.
func choosesTools(list *rpc.Message) bool {
	return wantsUnlisted(list) || raw.Get(list.Params, "_meta", CommandKey) == ListedOnly
}

// promoteOrphans returns a list in which no tool is unlisted whose parent is
// missing. Where rules have removed a parent, its subcommands take its place. If
// all that the rules have left is within space, in bytes, it is all listed.
func promoteOrphans(reply *rpc.Message, space int) *rpc.Message {
	if !mentionsKey(reply.Result) {
		return reply
	}
	names := map[string]bool{}
	for tool := range raw.Items(raw.Get(reply.Result, "tools")) {
		names[raw.String(tool, "name")] = true
	}
	return editTools(reply, func(tool string) string {
		parent, found := strings.CutSuffix(raw.String(tool, "name"), raw.String(commandMark(tool)))
		if !Unlisted(tool) || found && names[parent] && len(reply.Result) > space {
			return tool
		}
		return raw.Set(tool, "true", "_meta", CommandKey)
	})
}

// dropUnlisted returns a list as a client is to see it.
func dropUnlisted(reply *rpc.Message) *rpc.Message {
	if !mentionsKey(reply.Result) {
		return reply
	}
	return editTools(reply, func(tool string) string {
		if Unlisted(tool) {
			return ""
		}
		return tool
	})
}

func editTools(reply *rpc.Message, edit func(tool string) string) *rpc.Message {
	tools := raw.Get(reply.Result, "tools")
	edited := raw.Edit(tools, edit)
	if edited == tools {
		return reply
	}
	return reply.WithResult(raw.Set(reply.Result, edited, "tools"))
}

// A resolver stands before the [Inner] stages, and adds its [Subcommands] to each call.
type resolver struct {
	*rpc.Link
	below *unfolder // its Server is reached without passing the stages

	waiting rpc.Calls[struct{}]
	mu      sync.Mutex
	known   map[string]bool // for each tool that was looked up, whether it is a command
}

// resolving returns stages behind a resolver. They must lead to below.
func resolving(stages rpc.Stage, below *unfolder) rpc.Stage {
	if stages == nil {
		return nil
	}
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(stages.To(next), func(link *rpc.Link) rpc.Handler {
			return &resolver{Link: link, below: below, known: map[string]bool{}}
		})
	}
}

func (r *resolver) FromServer(m *rpc.Message) {
	if m.Method == mcp.ToolsChanged {
		r.mu.Lock()
		clear(r.known)
		r.mu.Unlock()
	}
	r.Client.Send(m)
}

func (r *resolver) FromClient(m *rpc.Message) {
	if isList(m) {
		r.Server.Forward(m, func(reply *rpc.Message) {
			r.Client.Send(promoteOrphans(reply, int(r.below.shortSize.Load())))
		})
		return
	}
	// A key may be spelt with escapes, so those need the closer look too.
	mayMatter := strings.Contains(m.Params, "argv") || mentionsKey(m.Params) || strings.Contains(m.Params, `\u00`)
	if !mayMatter || calledTool(m) == "" {
		r.waiting.Take(m.Cancels())
		r.Server.Send(m)
		return
	}
	if raw.Get(m.Params, "_meta", CommandKey) != "" {
		m = m.WithParams(raw.Set(m.Params, "[]", "_meta", CommandKey))
	}
	arguments := m.Member("arguments")
	if raw.Get(arguments, "argv") == "" && raw.Get(arguments, CommandKey) == "" {
		r.Server.Send(m)
		return
	}
	if err := r.waiting.Add(m, struct{}{}); err != nil {
		r.Client.Send(m.Fail(err))
		return
	}
	go func() {
		next, err := r.resolve(m)
		switch _, open := r.waiting.Take(m.ID); {
		case !open:
		case err != nil:
			r.Client.Send(m.Fail(err))
		case next.Kind == rpc.Response:
			r.Client.Send(next)
		default:
			r.Server.Send(next)
		}
	}()
}

// resolve returns a call as the stages are to see it. If the call is itself a
// question from a resolver further out, it returns the response.
func (r *resolver) resolve(call *rpc.Message) (*rpc.Message, error) {
	name, arguments := calledTool(call), call.Member("arguments")
	isCommand, err := r.isCommand(call)
	if err != nil || !isCommand {
		return call, err
	}
	if question := raw.Get(arguments, CommandKey); question != "" {
		answer, err := r.callTool(call, name, raw.Object(CommandKey, question))
		return mcp.Answer(call, raw.Marshal(mcp.ToolResult{Content: []mcp.Content{mcp.Text(answer)}})), err
	}
	answer, err := r.callTool(call, name, raw.Object(CommandKey, arguments))
	if err != nil {
		return nil, err
	}
	var found Resolution
	if json.Unmarshal([]byte(answer), &found) != nil || found.Tool == "" {
		return nil, fmt.Errorf("%s did not say which subcommand the call would run", name)
	}
	// A registry on the way has put its server's name first, and may have shortened the whole.
	prefix, whole := strings.CutSuffix(name, found.Tool)
	if !whole {
		prefix = serverPrefix(name)
	}
	names := make([]string, len(found.Subcommands))
	for i, sub := range found.Subcommands {
		names[i] = prefix + sub
	}
	return call.WithParams(raw.Set(call.Params, raw.Marshal(names), "_meta", CommandKey)), nil
}

// callTool makes a call of our own past the stages, and returns the text of its result.
func (r *resolver) callTool(like *rpc.Message, name, arguments string) (string, error) {
	params := raw.Set(raw.Set(mcp.ParamsLike(like), raw.Quote(name), "name"), arguments, "arguments")
	result, err := r.below.Server.Call(r.Ctx, mcp.CallTool, params)
	if err != nil {
		return "", err
	}
	for block := range raw.Items(raw.Get(result, "content")) {
		if raw.Get(result, "isError") == "true" {
			return "", errors.New(raw.String(block, "text"))
		}
		return raw.String(block, "text"), nil
	}
	return "", fmt.Errorf("%s gave an empty result", name)
}

// isCommand reports whether the tool that is called is one of mcp-exec's that may have subcommands.
func (r *resolver) isCommand(call *rpc.Message) (bool, error) {
	name := calledTool(call)
	r.mu.Lock()
	isCommand, known := r.known[name]
	r.mu.Unlock()
	if known {
		return isCommand, nil
	}
	tools, err := mcp.FetchList(r.Ctx, r.below.Server, mcp.Tools, mcp.ParamsLike(call))
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(tools, func(tool string) bool { return raw.String(tool, "name") == name })
	switch {
	case slices.ContainsFunc(tools, isFolding):
		// Unlike its list, a fold's describe_tool waits for a server that is still starting.
		definition, err := r.callTool(call, DescribeTool, raw.Object("name", raw.Quote(name)))
		if err != nil {
			return false, err
		}
		isCommand = IsCommand(definition)
	case at >= 0:
		isCommand = IsCommand(tools[at])
	default: // a name that the client made up is not kept
		return slices.ContainsFunc(tools, func(tool string) bool {
			return IsCommand(tool) && programOf(raw.String(tool, "name")) == programOf(name)
		}), nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known[strings.Clone(name)] = isCommand
	return isCommand, nil
}

// serverPrefix returns the "server__" that a registry has put before a name, or "".
func serverPrefix(name string) string {
	if at := strings.LastIndex(name, "__"); at >= 0 {
		return name[:at+len("__")]
	}
	return ""
}

// programOf returns the start that all the tools of one program share.
func programOf(name string) string {
	prefix := serverPrefix(name)
	program, _, _ := strings.Cut(name[len(prefix):], "_")
	return prefix + program
}
