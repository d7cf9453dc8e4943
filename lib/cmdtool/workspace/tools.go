package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/toolserver"
)

func (w *Workspace) tools() []toolserver.Tool {
	var (
		reads   = mcp.Annotations{ReadOnly: true}
		adds    = mcp.Annotations{}
		changes = mcp.Annotations{Destructive: true}
		runs    = mcp.Annotations{Destructive: true, OpenWorld: !w.box.Enforced().Offline}
	)
	return []toolserver.Tool{
		tool("run_command", runs, w.runCommand,
			"Run a shell command and wait for it. Returns its exit code and output; "+
				"the middle of long output is cut. "+
				"Whatever it leaves in the background is killed: use start_process for that."),
		tool("start_process", runs, w.startProcess,
			"Start a shell command that goes on running, such as a server, a watcher or a REPL. "+
				"Returns its id and first output."),
		tool("read_process_output", reads, w.readProcessOutput,
			"Return what a started process has printed since the last time, and whether it still runs."),
		tool("write_process_input", runs, w.writeProcessInput,
			"Send input to a started process, and return what it prints next."),
		tool("kill_process", changes, w.killProcess,
			"End a started process and all that it has started, and return its last output."),
		tool("read_text_file", reads, w.readTextFile,
			"Read a text file, or some of its lines. A long file comes in parts."),
		tool("write_file", changes, w.writeFile,
			"Create a file or replace all of it. Missing folders are created."),
		tool("edit_file", changes, w.editFile,
			"Replace exact pieces of text in a file, and return a diff. Either all edits are made, in order, or none."),
		tool("create_directory", adds, w.createDirectory,
			"Create a folder and any missing folders above it."),
		tool("list_directory", reads, w.listDirectory,
			"List all that one folder holds, with types and sizes."),
		tool("directory_tree", reads, w.directoryTree,
			"Show the files and folders below a folder as an indented tree, without what .gitignore excludes."),
		tool("search_files", reads, w.searchFiles,
			"Find files by name (pattern), lines by content (query), or both. "+
				"Skips binary files and what .gitignore excludes."),
		tool("move_file", changes, w.moveFile,
			"Move or rename a file or folder. Fails if the destination exists."),
		tool("get_file_info", reads, w.getFileInfo,
			"Return the type, size, permissions and time of last change of a file or folder."),
	}
}

// An answer is a tool's result: as JSON for a program, and as String for a model.
type answer interface{ fmt.Stringer }

// A fallible answer may report a failure, as that of a command does.
type fallible interface{ failed() bool }

// A request is one call of a tool.
type request struct {
	context.Context
	*toolserver.Call
}

// tool makes a tool of a function, whose arguments' struct gives the schema.
func tool[Args any, Answer answer](
	name string, hints mcp.Annotations, do func(request, Args) (Answer, error), description string,
) toolserver.Tool {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err)
	}
	dropNull(schema)
	return toolserver.Tool{
		Tool: mcp.Tool{
			Name: name, Description: description, InputSchema: []byte(raw.Marshal(schema)), Annotations: &hints,
		},
		Run: func(ctx context.Context, call *toolserver.Call) (mcp.ToolResult, error) {
			var args Args
			if err := call.Decode(&args); err != nil {
				return mcp.ToolResult{}, err
			}
			if err := checkRequired(schema, call.Arguments); err != nil {
				return mcp.ToolResult{}, err
			}
			result, err := do(request{ctx, call}, args)
			if err != nil {
				return mcp.ToolResult{}, withoutSyscall(err)
			}
			f, mayFail := any(result).(fallible)
			content := []mcp.Content{mcp.Text(result.String())}
			return mcp.ToolResult{Content: content, Structured: result, IsError: mayFail && f.failed()}, nil
		},
	}
}

// dropNull leaves each property one type, which is all that some clients take.
func dropNull(schema *jsonschema.Schema) {
	for _, property := range schema.Properties {
		if n := len(property.Types); n > 0 {
			property.Type, property.Types = property.Types[n-1], nil
		}
	}
}

// checkRequired keeps a forgotten argument from being taken for empty text.
func checkRequired(schema *jsonschema.Schema, object string) error {
	for _, name := range schema.Required {
		value := raw.Get(object, name)
		if value == "" || value == "null" {
			return fmt.Errorf("the argument %q is required", name)
		}
		if items := schema.Properties[name].Items; items != nil {
			for item := range raw.Items(value) {
				if err := checkRequired(items, item); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// withNotes appends each remark that is not empty to text, in brackets on a line of its own.
func withNotes(text string, remarks ...string) string {
	for _, remark := range remarks {
		if remark == "" {
			continue
		}
		if text != "" && text[len(text)-1] != '\n' {
			text += "\n"
		}
		text += "[" + remark + "]"
	}
	return text
}

// joinNotes joins the remarks that are not empty.
func joinNotes(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), "; ")
}
