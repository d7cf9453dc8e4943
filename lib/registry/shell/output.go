package shell

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"mcpipe/lib/raw"
)

// An Output says where and how a command prints.
type Output struct {
	To     io.Writer
	Errors io.Writer // gets the stderr of a command that a tool ran
	JSON   bool
	Width  int    // of the terminal, or 0 if To is none
	Save   string // the file for a result, or "-" for To; see [Output.printResult]
}

func (o Output) isTerminal() bool { return o.Width > 0 }

// print writes v as JSON, or else a table, whose first row is its heading.
// With clip, a line is cut at the terminal's edge.
func (o Output) print(v any, rows [][]string, clip bool) error {
	if o.JSON {
		_, err := fmt.Fprintln(o.To, raw.Marshal(v))
		return err
	}
	if len(rows) < 2 {
		return nil
	}
	var aligned, table bytes.Buffer
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
	for line := range strings.Lines(aligned.String()) {
		runes := []rune(strings.TrimRight(line, " \n"))
		if clip && o.Width > 0 && len(runes) > o.Width {
			runes = append(runes[:o.Width-1], '…')
		}
		fmt.Fprintln(&table, string(runes))
	}
	_, err := table.WriteTo(o.To)
	return err
}

// printable keeps what others wrote from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
}
