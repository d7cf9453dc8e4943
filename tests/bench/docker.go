package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func init() {
	sections["docker"] = benchDocker
	sections["workspace"] = benchWorkspace
}

const initializeParams = `{"protocolVersion":"2025-11-25","capabilities":{}}`

func dial(argv ...string) conversation {
	cmd := exec.Command(argv[0], argv[1:]...)
	c := conversation{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	c.ask("initialize", initializeParams, "serverInfo")
	return c
}

// inTurn returns the median of n results of each measure. They take turns, so that all meet the same load.
func inTurn(n int, measures ...func() time.Duration) []time.Duration {
	results := make([][]time.Duration, len(measures))
	for range n {
		for i, measure := range measures {
			results[i] = append(results[i], measure())
		}
	}
	var medians []time.Duration
	for _, times := range results {
		medians = append(medians, slices.Sorted(slices.Values(times))[n/2])
	}
	return medians
}

// benchDocker times the first reply of a server in an image that is already there.
func benchDocker() {
	if exec.Command("docker", "version").Run() != nil {
		row("docker", "no engine answers; .ci/with-docker starts one")
		return
	}
	image := fmt.Sprint("localhost/mcpipe-bench:", os.Getpid())
	output("", "sh", "-c", `tar -C "$0" -c mcp-cfg | docker import - "$1"`, filepath.Join(root, "bin"), image)
	defer output("", "docker", "rmi", "--force", image)
	firstReply := func(argv ...string) func() time.Duration {
		return func() time.Duration {
			start := time.Now()
			defer dial(append(argv, "/mcp-cfg", "serve")...).end()
			return time.Since(start)
		}
	}
	took := inTurn(41, firstReply("docker", "run", "-i", "--rm", image), firstReply("mcp-docker", "-image", image, "--"))
	row("first reply", "time", "of plain docker")
	row("docker run -i --rm", took[0], 1.0)
	row("mcp-docker", took[1], float64(took[1])/float64(took[0]))
}

// benchWorkspace searches Go's own source, with queries that match so seldom that all of it is read.
func benchWorkspace() {
	if !installed("rg") {
		return
	}
	tree := filepath.Join(strings.TrimSpace(output("", "go", "env", "GOROOT")), "src")
	c := dial("mcp-exec", "-workspace", tree)
	defer c.end()
	row("search of Go's source", "lines", "search_files", "rg", "of rg")
	for _, query := range []string{`ErrShortWrite`, `(?i)heisenberg|deadlocked`, `func \w+Palette\w*\(`, `\d{4}-\d{2}-\d{2}Z`, `\b[A-F]\d{12}[a-z]\b`} {
		var reply, lines string
		call := fmt.Sprintf(`{"name":"search_files","arguments":{"query":%q}}`, query)
		took := inTurn(5,
			func() time.Duration { return timed(1, func() { reply = c.ask("tools/call", call, "matches") }) },
			func() time.Duration {
				return timed(1, func() {
					out, _ := exec.Command("rg", "--hidden", "--line-number", query, tree).Output() // no match is status 1
					lines = string(out)
				})
			})
		found := strings.Count(reply, `"line":`)
		if want := strings.Count(lines, "\n"); found != want {
			check(fmt.Errorf("%s: search_files found %d lines and rg %d", query, found, want))
		}
		row(query, found, took[0], took[1], float64(took[0])/float64(took[1]))
	}
}
