package app

import (
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

// version is set by the linker.
var version string

// Version returns the release that this program was built from.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return "unknown"
}

func (p *Program) help(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	forms, lead := p.Usage, "Usage:"
	if len(forms) == 0 {
		forms = []string{"[OPTION]..."}
	}
	for _, form := range forms {
		fmt.Fprintln(w, lead, p.Name, form)
		lead = "   or:"
	}
	fmt.Fprintf(w, "\n%s\n", p.Summary)
	if len(p.Commands) > 0 {
		fmt.Fprintln(w, "\nCommands:")
	}
	for _, sub := range p.Commands {
		fmt.Fprintf(w, "  %s\t%s\n", sub.Name, sub.Summary)
	}
	fmt.Fprintln(w, "\nOptions:")
	for _, flag := range p.Flags {
		if visible, ok := flag.(cli.VisibleFlag); !ok || visible.IsVisible() {
			fmt.Fprintln(w, helpRow(flag.(cli.DocGenerationFlag)))
		}
	}
	program, _, _ := strings.Cut(p.Name, " ")
	fmt.Fprintf(w, "\nThe manual: man %s\n", program)
	return w.Flush()
}

func helpRow(flag cli.DocGenerationFlag) string {
	names, usage := "-"+strings.Join(flag.Names(), ", -"), flag.GetUsage()
	if flag.TakesValue() {
		names += " " + placeholder(flag)
		if text := strings.Trim(flag.GetDefaultText(), `"`); text != "" && text != "0" && text != "0s" {
			usage += " (default " + text + ")"
		}
	}
	return "  " + names + "\t" + strings.ReplaceAll(usage, "`", "")
}

// placeholder returns the word for a flag's value.
func placeholder(flag cli.DocGenerationFlag) string {
	if parts := strings.Split(flag.GetUsage(), "`"); len(parts) >= 3 {
		return parts[1]
	}
	return "VALUE"
}
