package shell

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/registry"
	"mcpipe/lib/registry/daemon"
)

// Doctor starts the named servers, or all, and prints how it went. It fails if any did.
func (s *Shell) Doctor(ctx context.Context, names []string) error {
	d, err := s.registry.Diagnose(ctx, names)
	if err != nil {
		return err
	}
	rows := [][]string{{"SERVER", "HEALTH", "START", "TOOLS", "TOKENS", "CAUSE"}}
	var servers []registry.Server
	var remarks []string
	for _, c := range d.Servers {
		rows = append(rows, checkupRow(c))
		servers = append(servers, c.Server)
		remarks = append(remarks, remarksOn(c)...)
	}
	if err := s.print(d, withRunsColumn(rows, servers), false); err != nil {
		return err
	}
	if remarks != nil && !s.JSON {
		if _, err := fmt.Fprintf(s.To, "\n%s\n", strings.Join(remarks, "\n")); err != nil {
			return err
		}
	}
	if !d.Healthy {
		return errors.New("not every server works")
	}
	return nil
}

func checkupRow(c registry.Checkup) []string {
	if c.Reason == "" {
		start := fmt.Sprintf("%d ms", c.Millis)
		return []string{c.Name, string(c.Health), start, strconv.Itoa(c.ToolCount), strconv.Itoa(c.Tokens), ""}
	}
	if c.Source != "" {
		c.Reason += " (" + c.Source + ")"
	}
	return []string{c.Name, string(c.Health), "-", "-", "-", c.Reason}
}

func remarksOn(c registry.Checkup) []string {
	remarks := append([]string{}, c.Refused...)
	if c.Withheld != nil {
		remarks = append(remarks, `withheld, since its "env" does not name them: `+strings.Join(c.Withheld, " "))
	}
	if c.Repairs != "" {
		remarks = append(remarks, c.Repairs)
	}
	for i, remark := range remarks {
		remarks[i] = printable(c.Name + ": " + remark)
	}
	return remarks
}

// Stop ends the named servers that run in the background, or all of them, and prints which it has ended.
func Stop(ctx context.Context, names []string, out Output) error {
	stopped, err := daemon.Stop(ctx, names)
	rows := [][]string{{"STOPPED"}}
	for _, name := range stopped {
		rows = append(rows, []string{name})
	}
	if len(stopped) == 0 && err == nil {
		diag.Printf("no such server runs in the background")
	}
	answer := struct {
		Stopped []string `json:"stopped"`
	}{stopped}
	return errors.Join(err, out.print(answer, rows, false))
}
