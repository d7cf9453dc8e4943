package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// Call runs a tool with KEY=VALUE words, or else with the JSON object on the
// input. It prints the result, and fails if that says so. If the tool ran a
// command that failed, the error is a [Status].
func (s *Shell) Call(ctx context.Context, name string, words []string, in *Input) error {
	tool, err := s.find(ctx, mcp.Tools, name)
	if err != nil {
		return err
	}
	arguments, err := argumentsOf(raw.Get(tool.Definition, "inputSchema"), words, in)
	if err != nil {
		return err
	}
	defer in.warnIfUnread()
	result, err := s.call(ctx, tool.Name, arguments)
	if err != nil {
		return err
	}
	blocks := slices.Collect(raw.Items(raw.Get(result, "content")))
	if outcome, ok := commandOutcome(result); ok {
		return s.printCommand(result, blocks, outcome)
	}
	if !failed(result) {
		if structured := raw.Get(result, "structuredContent"); len(blocks) == 0 && structured != "" {
			blocks = []string{raw.Marshal(mcp.Text(structured))}
		}
		return s.printResult(result, blocks)
	}
	if s.JSON {
		_, err = fmt.Fprintln(s.To, result)
	}
	return cmp.Or(err, fmt.Errorf("%s failed: %s", name, strings.TrimSpace(textOf(result))))
}

// A Status is the exit status of a command that a tool ran. Its output has been printed.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// timedOut is the status of timeout(1).
const timedOut Status = 124

// An outcome is the structured result of a command that mcp-exec or mcp-docker ran.
type outcome struct {
	ExitCode *int    `json:"exit_code"`
	Stdout   *string `json:"stdout"`
	Stderr   string  `json:"stderr"`
	TimedOut bool    `json:"timed_out"`
	Hint     string  `json:"hint"`
	Note     string  `json:"note"`
}

func commandOutcome(result string) (o outcome, ok bool) {
	err := json.Unmarshal([]byte(raw.Get(result, "structuredContent")), &o)
	return o, err == nil && o.ExitCode != nil && o.Stdout != nil
}

// printCommand passes on what a command printed, each stream by itself, and returns its status.
func (s *Shell) printCommand(result string, blocks []string, o outcome) error {
	var err error
	switch binary := slices.IndexFunc(blocks, isBinary); {
	case s.JSON, s.Save != "" && binary >= 0:
		err = s.printResult(result, blocks)
	case binary >= 0 && !s.isTerminal(): // the text only stands in for these bytes
		err = s.writeBinary(blocks[binary])
	default:
		err = s.writeText(*o.Stdout)
	}
	if !s.JSON {
		_, _ = io.WriteString(s.Errors, o.Stderr)
		if remark := cmp.Or(o.Hint, o.Note); remark != "" {
			diag.Printf("%s", remark)
		}
	}
	switch code := *o.ExitCode; {
	case err != nil:
		return err
	case o.TimedOut:
		diag.Printf("the command timed out")
		return timedOut
	case 0 < code && code < 256:
		return Status(code)
	case code != 0 || failed(result):
		return Status(1)
	}
	return nil
}

// Read prints a resource.
func (s *Shell) Read(ctx context.Context, uri string) error {
	if s.only != "" { // so that its failure to start is the error
		if _, err := s.listAll(ctx, mcp.Resources); err != nil {
			return err
		}
	}
	result, err := s.session.Call(ctx, mcp.ReadResource, raw.Object("uri", raw.Quote(uri)))
	if err != nil {
		return err
	}
	var blocks []string
	for contents := range raw.Items(raw.Get(result, "contents")) {
		blocks = append(blocks, raw.Object("type", `"resource"`, "resource", contents))
	}
	switch {
	case s.JSON || len(blocks) != 1:
	case !isBinary(blocks[0]): // a file comes out byte for byte
		return s.writeText(raw.String(blocks[0], "resource", "text"))
	case s.Save == "" && !s.isTerminal():
		return s.writeBinary(blocks[0])
	}
	return s.printResult(result, blocks)
}

// Resources prints the resources and the templates of all servers.
func (s *Shell) Resources(ctx context.Context) error {
	all, rows := "{}", [][]string{{"URI", "NAME", "DESCRIPTION"}}
	for _, list := range []mcp.List{mcp.Resources, mcp.Templates} {
		definitions, err := s.listAll(ctx, list)
		if err != nil {
			return err
		}
		for _, d := range definitions {
			rows = append(rows, []string{raw.String(d, list.Key), raw.String(d, "name"), raw.String(d, "description")})
		}
		all = raw.Set(all, raw.Array(definitions...), list.Member)
	}
	return s.print(json.RawMessage(all), rows, true)
}

func (s *Shell) listAll(ctx context.Context, list mcp.List) ([]string, error) {
	if s.only == "" {
		return s.session.List(ctx, list)
	}
	entries, err := s.registry.List(ctx, s.only, list)
	var definitions []string
	for _, e := range entries {
		if list == mcp.Prompts {
			e.Definition = e.OwnDefinition()
		}
		definitions = append(definitions, e.Definition)
	}
	return definitions, err
}

// Prompts prints the prompts of all servers.
func (s *Shell) Prompts(ctx context.Context) error {
	definitions, err := s.listAll(ctx, mcp.Prompts)
	if err != nil {
		return err
	}
	rows := [][]string{{"PROMPT", "ARGUMENTS", "SUMMARY"}}
	for _, d := range definitions {
		rows = append(rows, []string{
			raw.String(d, "name"), synopsis(promptArguments(d), false), fold.Summary(raw.String(d, "description")),
		})
	}
	return s.print(listOf(mcp.Prompts, definitions), rows, true)
}

func promptArguments(definition string) []fold.Parameter {
	var arguments []fold.Parameter
	for a := range raw.Items(raw.Get(definition, "arguments")) {
		arguments = append(arguments, fold.Parameter{Name: raw.String(a, "name"), Required: raw.Get(a, "required") == "true"})
	}
	return arguments
}

// Prompt prints the messages of a prompt. If there are several, each comes after its role.
func (s *Shell) Prompt(ctx context.Context, name string, words []string, in *Input) error {
	prompt, err := s.find(ctx, mcp.Prompts, name)
	if err != nil {
		return err
	}
	// A prompt's arguments have no other type.
	arguments, err := typed(`{"additionalProperties":{"type":"string"}}`, words, in.readFile)
	if err != nil {
		return err
	}
	defer in.warnIfUnread()
	result, err := s.session.Call(ctx, mcp.GetPrompt, raw.Object("name", raw.Quote(prompt.Name), "arguments", arguments))
	if err != nil {
		return err
	}
	var blocks []string
	messages := slices.Collect(raw.Items(raw.Get(result, "messages")))
	for _, message := range messages {
		if len(messages) > 1 {
			blocks = append(blocks, raw.Marshal(mcp.Text("["+raw.String(message, "role")+"]")))
		}
		blocks = append(blocks, raw.Get(message, "content"))
	}
	return s.printResult(result, blocks)
}
