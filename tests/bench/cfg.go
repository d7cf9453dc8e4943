package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

func init() { sections["cfg"] = benchCfg }

// benchCfg edits a .claude.json of 20 MB, beside the least that a safe edit
// can cost: two copies of the file, each flushed to disk.
func benchCfg() {
	var text strings.Builder
	text.WriteString("{\n  \"projects\": {\n")
	for i := 0; text.Len() < 20e6; i++ {
		fmt.Fprintf(&text, "    \"/home/me/p%d\": {\n      \"history\": [{\"display\": \"fix \\\"it\\\" // now\", \"pasted\": {}}],\n      \"cost\": 0.25\n    },\n", i)
	}
	text.WriteString("    \"/\": {}\n  }\n}\n")
	path := write(".claude.json", text.String())
	check(os.Unsetenv("CLAUDE_CONFIG_DIR"))

	floor := timed(5, func() {
		for _, name := range []string{"copy", "backup"} {
			file := must(os.Open(write(name, string(must(os.ReadFile(path))))))
			check(file.Sync())
			check(file.Close())
		}
	})
	row("20 MB .claude.json", "time", "of two copies")
	row("two flushed copies", floor, 1.0)
	measure := func(what, before, command string) {
		took := median(5, func() time.Duration {
			write(".claude.json", text.String())
			if before != "" {
				output("", strings.Fields(before)...)
			}
			return timed(1, func() { output("", strings.Fields(command)...) })
		})
		row(what, took, float64(took)/float64(floor))
	}
	const install = "mcp-cfg install -client claude -- mcp-cfg serve"
	measure("install", "", install)
	measure("remove", install, "mcp-cfg remove -client claude mcp-cfg")
	measure("list", "", "mcp-cfg list -client claude")
}
