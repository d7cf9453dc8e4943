package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry"
	"mcpipe/lib/stage/fold"
)

// Servers prints the servers.
func (s *Shell) Servers(ctx context.Context) error {
	var all registry.Servers
	if err := s.ask(ctx, fold.ListServers, "{}", &all); err != nil {
		return err
	}
	servers := slices.Concat(all.Active, all.Available, all.Skipped)
	rows := [][]string{{"SERVER", "HEALTH", "TOOLS", "LISTED", "DESCRIPTION"}}
	for i, server := range servers {
		listed := "no"
		if i < len(all.Active) {
			listed = "yes"
		}
		rows = append(rows, []string{
			server.Name, string(server.Health), strconv.Itoa(server.ToolCount), listed,
			cmp.Or(server.Reason, server.Description),
		})
	}
	return s.print(all, withRunsColumn(rows, servers), true)
}

// withRunsColumn adds a column before the last, if any server is confined or shared.
func withRunsColumn(rows [][]string, servers []registry.Server) [][]string {
	cells := []string{"RUNS"}
	for _, server := range servers {
		var how []string
		if server.Confined {
			how = append(how, "confined")
		}
		if server.Shared {
			how = append(how, "shared")
		}
		cells = append(cells, strings.Join(how, ","))
	}
	if strings.Join(cells[1:], "") != "" {
		for i, row := range rows {
			rows[i] = slices.Insert(row, len(row)-1, cmp.Or(cells[i], "-"))
		}
	}
	return rows
}

// Tools prints the tools that one server has now.
func (s *Shell) Tools(ctx context.Context, server string) error {
	entries, err := s.list(ctx, server, mcp.Tools)
	if err != nil {
		return err
	}
	var briefs []fold.Brief
	definitions := []string{}
	for _, e := range entries {
		briefs = append(briefs, fold.Tool{Name: raw.String(e.Definition, "name"), Definition: e.Definition}.Brief())
		definitions = append(definitions, e.Definition)
	}
	return s.print(listOf(mcp.Tools, definitions), toolRows(briefs), true)
}

func listOf(list mcp.List, definitions []string) json.RawMessage {
	return json.RawMessage(raw.Object(list.Member, raw.Array(definitions...)))
}

// Search prints the tools that fit query. To find none is a failure.
func (s *Shell) Search(ctx context.Context, query string, limit int) error {
	ownNames := map[string]string{}
	if s.only != "" {
		entries, err := s.list(ctx, s.only, mcp.Tools)
		if err != nil {
			return err
		}
		for _, e := range entries {
			ownNames[e.Name] = e.Own
		}
	}
	var found fold.Found
	arguments := raw.Object("query", raw.Quote(query), "limit", strconv.Itoa(limit))
	if err := s.ask(ctx, fold.SearchTools, arguments, &found); err != nil {
		return err
	}
	for i, tool := range found.Tools {
		found.Tools[i].Name = cmp.Or(ownNames[tool.Name], tool.Name)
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
	rows := [][]string{{"TOOL", "PARAMETERS", "SUMMARY"}}
	for _, tool := range tools {
		rows = append(rows, []string{tool.Name, synopsis(tool.Parameters, tool.More > 0), tool.Summary})
	}
	return rows
}

// synopsis names the required parameters, and the first few others.
func synopsis(parameters []fold.Parameter, hasMore bool) string {
	const maxOptional = 2
	var required, optional []string
	for _, p := range parameters {
		if p.Required {
			required = append(required, p.Name)
		} else {
			optional = append(optional, "["+p.Name+"]")
		}
	}
	if len(optional) > maxOptional || hasMore {
		optional = append(optional[:min(len(optional), maxOptional)], "…")
	}
	return strings.Join(append(required, optional...), " ")
}

// Describe prints a tool's whole description, and each of its parameters.
func (s *Shell) Describe(ctx context.Context, name string) error {
	tool, err := s.find(ctx, mcp.Tools, name)
	if err != nil {
		return err
	}
	schema := raw.Get(tool.Definition, "inputSchema")
	required := slices.Collect(raw.Items(raw.Get(schema, "required")))
	rows := [][]string{{"PARAMETER", "TYPE", "REQUIRED", "DESCRIPTION"}}
	for key, property := range raw.Members(raw.Get(schema, "properties")) {
		needed := "no"
		if slices.Contains(required, raw.Quote(key)) {
			needed = "yes"
		}
		rows = append(rows, []string{key, typeName(property), needed, aboutParameter(property)})
	}
	if !s.JSON {
		heading := printable(raw.String(tool.Definition, "name")) + "\n"
		for line := range strings.Lines(strings.TrimSpace(raw.String(tool.Definition, "description"))) {
			heading += "  " + strings.TrimRight(printable(line), " ") + "\n"
		}
		if len(rows) > 1 {
			heading += "\n"
		}
		if _, err := fmt.Fprint(s.To, heading); err != nil {
			return err
		}
	}
	return s.print(json.RawMessage(tool.Definition), rows, false)
}

func typeName(schema string) string {
	name := cmp.Or(strings.Join(fold.Types(schema), "|"), "any")
	if items := fold.Types(raw.Get(schema, "items")); name == "array" && items != nil {
		return "array of " + strings.Join(items, "|")
	}
	return name
}

func aboutParameter(schema string) string {
	words := strings.Fields(raw.String(schema, "description"))
	if choices := raw.Get(schema, "enum"); choices != "" {
		words = append(words, "(one of "+choices+")")
	}
	if value := raw.Get(schema, "default"); value != "" {
		words = append(words, "(default "+value+")")
	}
	return strings.Join(words, " ")
}

// Names prints the names of the servers, tools, prompts or resources, one a line.
// It reads only the cache, so it is quick enough for completion.
func (s *Shell) Names(kind string) error {
	list, known := mcp.ListOf(kind + "/list")
	if !known && kind != "servers" {
		return fmt.Errorf("%w %q: the kinds are servers, tools, prompts and resources", ErrArguments, kind)
	}
	names, entries := s.registry.Cached(list)
	if known {
		names = nil
	}
	for _, e := range entries {
		if list.Key == "name" {
			names = append(names, e.Server+"."+e.Own)
		} else {
			names = append(names, e.Own)
		}
	}
	var lines strings.Builder
	for _, name := range names {
		lines.WriteString(printable(name) + "\n")
	}
	_, err := fmt.Fprint(s.To, lines.String())
	return err
}
