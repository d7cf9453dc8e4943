package cmdtool

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"mcpipe/lib/raw"
)

// WriteList writes the tools as one line, a tools/list response with each
// tool's mapping, after [Set.Discover].
func (s *Set) WriteList(out io.Writer) error {
	var tools []string
	for _, t := range s.tools() {
		saved := t.Save()
		saved.Name = t.name
		tools = append(tools, raw.Marshal(saved))
	}
	result := raw.Object("tools", raw.Array(tools...))
	_, err := fmt.Fprintln(out, raw.Object("jsonrpc", `"2.0"`, "id", "1", "result", result))
	return err
}

// WriteModels writes the model of each command as a line of JSON.
func (s *Set) WriteModels(out io.Writer) error {
	for _, t := range s.tools() {
		if _, err := fmt.Fprintln(out, raw.Marshal(t.help.Model)); err != nil {
			return err
		}
	}
	return nil
}

// WriteTable writes the tools for a person to read, on a terminal of this width.
func (s *Set) WriteTable(out io.Writer, width int) error {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, t := range s.tools() {
		fmt.Fprintf(w, "%s (%s confidence)  %s\n", t.name, t.Confidence, t.Description)
		for _, p := range t.Listed() {
			fmt.Fprintf(w, "  %s\t%.16s\t%.24s\t%s\n", p.Name, p.Kind(), strings.Join(p.Flags, " "), p.Description)
		}
		fmt.Fprintln(w)
	}
	w.Flush()
	for line := range strings.Lines(table.String()) {
		if _, err := fmt.Fprintf(out, "%.*s\n", width, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}
