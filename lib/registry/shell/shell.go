// Package shell is the registry as commands: list, search, call, doctor and trust.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry"
	"mcpipe/lib/stage/fold"
)

// A Shell is a client of a registry, for one command.
type Shell struct {
	Output
	registry *registry.Registry
	session  *mcp.Session
}

// Run gives command a Shell, and stops all servers before it returns.
func Run(ctx context.Context, options registry.Options, out Output, command func(*Shell) error) error {
	r, err := registry.New(options)
	if err != nil {
		return err
	}
	session, err := mcp.Dial(ctx, r.Open, options.Info, nil)
	if err != nil {
		return err
	}
	defer func() { session.End(context.Cause(ctx)) }()
	return command(&Shell{out, r, session})
}

func (s *Shell) call(ctx context.Context, tool, arguments string) (result string, err error) {
	return s.session.Call(ctx, mcp.CallTool, raw.Object("name", raw.Quote(tool), "arguments", arguments))
}

// ask calls one of the registry's own tools.
func (s *Shell) ask(ctx context.Context, tool, arguments string, answer any) error {
	result, err := s.call(ctx, tool, arguments)
	if err != nil {
		return err
	}
	if failed(result) {
		return errors.New(strings.TrimSpace(text(result)))
	}
	return json.Unmarshal([]byte(raw.Get(result, "structuredContent")), answer)
}

func failed(result string) bool { return raw.Get(result, "isError") == "true" }

// Servers prints the servers.
func (s *Shell) Servers(ctx context.Context) error {
	var all registry.Servers
	if err := s.ask(ctx, fold.ListServers, "{}", &all); err != nil {
		return err
	}
	rows := [][]string{{"SERVER", "HEALTH", "TOOLS", "LISTED", "DESCRIPTION"}}
	for i, server := range slices.Concat(all.Active, all.Available, all.Skipped) {
		listed := "no"
		if i < len(all.Active) {
			listed = "yes"
		}
		rows = append(rows, []string{server.Name, string(server.Health), strconv.Itoa(server.ToolCount), listed, cmp.Or(server.Reason, server.Description)})
	}
	return s.print(all, rows, true)
}

// Tools prints the tools of one server.
func (s *Shell) Tools(ctx context.Context, server string) error {
	tools, err := s.registry.Tools(ctx, server)
	if err != nil {
		return err
	}
	var briefs []fold.Brief
	definitions := []string{}
	for _, tool := range tools {
		briefs, definitions = append(briefs, tool.Brief()), append(definitions, tool.Definition)
	}
	return s.print(json.RawMessage(raw.Object("tools", raw.Array(definitions...))), toolRows(briefs), true)
}

// Search prints the tools that fit query. To find none is a failure.
func (s *Shell) Search(ctx context.Context, query string, limit int) error {
	var found fold.Found
	if err := s.ask(ctx, fold.SearchTools, raw.Object("query", raw.Quote(query), "limit", strconv.Itoa(limit)), &found); err != nil {
		return err
	}
	if found.NotSearched != nil {
		diag.Printf("the tools of %s are not known; 'mcp-registry doctor' says why", strings.Join(found.NotSearched, ", "))
	}
	if err := s.print(found, toolRows(found.Tools), true); err != nil || len(found.Tools) > 0 {
		return err
	}
	return fmt.Errorf("none of %d tools fits; try other words", found.Total)
}

func toolRows(tools []fold.Brief) [][]string {
	const maxOptional = 2
	rows := [][]string{{"TOOL", "PARAMETERS", "SUMMARY"}}
	for _, tool := range tools {
		var required, optional []string
		for _, p := range tool.Parameters {
			if p.Required {
				required = append(required, p.Name)
			} else {
				optional = append(optional, "["+p.Name+"]")
			}
		}
		if len(optional) > maxOptional || tool.More > 0 {
			optional = append(optional[:min(len(optional), maxOptional)], "…")
		}
		rows = append(rows, []string{tool.Name, strings.Join(append(required, optional...), " "), tool.Summary})
	}
	return rows
}

// Call runs a tool with KEY=VALUE words, or else with the JSON object that
// input holds, if that is not nil. It prints the result, and fails if that says so.
func (s *Shell) Call(ctx context.Context, name string, words []string, input io.Reader) error {
	tool, err := s.registry.Find(ctx, name)
	if err != nil {
		return err
	}
	arguments, err := typed(raw.Get(tool.Definition, "inputSchema"), words)
	if len(words) == 0 && input != nil {
		arguments, err = readArguments(input)
	}
	if err != nil {
		return err
	}
	result, err := s.call(ctx, tool.Name, arguments)
	switch {
	case err != nil:
		return err
	case s.JSON:
		_, err = fmt.Fprintln(s.To, result)
	case !failed(result):
		_, err = io.WriteString(s.To, text(result))
	}
	if err == nil && failed(result) {
		return fmt.Errorf("%s failed: %s", name, strings.TrimSpace(text(result)))
	}
	return err
}

// text returns a tool's result as lines.
func text(result string) string {
	var lines strings.Builder
	for block := range raw.Items(raw.Get(result, "content")) {
		line := cmp.Or(raw.String(block, "text"), raw.String(block, "resource", "text"), raw.String(block, "uri"))
		if kind := raw.String(block, "type"); line == "" && kind != "text" {
			line = "[" + cmp.Or(raw.String(block, "mimeType"), kind) + "; -json prints it]"
		}
		lines.WriteString(strings.TrimSuffix(line, "\n"))
		lines.WriteByte('\n')
	}
	if structured := raw.Get(result, "structuredContent"); lines.Len() == 0 && structured != "" {
		return structured + "\n"
	}
	return lines.String()
}

// Doctor starts every server and prints how it went. It fails if any did.
func (s *Shell) Doctor(ctx context.Context) error {
	d, err := s.registry.Diagnose(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"SERVER", "HEALTH", "START", "TOOLS", "TOKENS", "CAUSE"}}
	for _, c := range d.Servers {
		row := []string{c.Name, string(c.Health), "-", "-", "-", c.Reason + " (" + c.Source + ")"}
		if c.Reason == "" {
			row = []string{c.Name, string(c.Health), fmt.Sprintf("%d ms", c.Millis), strconv.Itoa(c.ToolCount), strconv.Itoa(c.Tokens), ""}
		}
		rows = append(rows, row)
	}
	if err := s.print(d, rows, false); err != nil || d.Healthy {
		return err
	}
	return errors.New("not every server works")
}
