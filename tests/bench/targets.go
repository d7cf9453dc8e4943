package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The section "targets" races each relay against its baseline and the Node
// peers that are installed, and sums up against what the project aims for.
func init() {
	sections["targets"] = func() {
		var summary [][]any
		for _, p := range []path{filterPath(), registryPath(), connectPath(), servePath()} {
			summary = append(summary, p.measure()...)
			row()
		}
		check(table.Flush())
		peak, after := largeMessageMemory()
		summary = append(summary,
			[]any{"mcp-filter", "memory for a 32 MiB result, times its size", peak, "2"},
			[]any{"mcp-filter", "MB above idle 3 s later", after, "0"})
		row("program", "measure", "result", "target")
		for _, cells := range summary {
			row(cells...)
		}
	}
	sections["events"] = func() {
		url, stop := remoteServer("-sse")
		defer stop()
		race(0, overHTTP("no bridge", "yardstick", "serve", "-sse", "127.0.0.1:PORT"), overStdio("mcp-sse", "mcp-sse", url))
	}
}

// A path is one program with what it is measured against.
type path struct {
	baselines []contender // the first is no bridge, and the last the measure for calls
	ours      contender
	peers     []contender // named after their programs
	stop      func()

	calls, big, idle string // the targets
}

func (p path) measure() (summary [][]any) {
	if p.stop != nil {
		defer p.stop()
	}
	all := append(p.baselines, p.ours) //nolint:gocritic // p is a copy
	for _, peer := range p.peers {
		if os.Getenv(offline) == "" {
			row(peer.name, "needs a network namespace")
		} else if installed(peer.name) {
			all = append(all, peer)
		}
	}
	n := len(p.baselines)
	readings := race(n-1, all...)
	ours, note := readings[n], func(measure string, result float64, target string) {
		summary = append(summary, []any{p.ours.name, measure, result, target})
	}
	note("calls/s against "+all[n-1].name, ours.Calls/readings[n-1].Calls, p.calls)
	note("8 MiB result, time against no bridge", ours.Big/readings[0].Big, p.big)
	note("start to first list, ms over no bridge", ours.Start-readings[0].Start, "3")
	note("idle MB", ours.Idle, p.idle)
	for i := n + 1; i < len(all); i++ {
		note("calls/s against "+all[i].name, ours.Calls/readings[i].Calls, "8")
		note("idle memory against "+all[i].name, ours.Idle/readings[i].Idle, "0.1")
	}
	return summary
}

func stdioBaselines() []contender {
	return []contender{
		overStdio("no bridge", "yardstick", "server"),
		overStdio("cat each way", "sh", "-c", "cat | yardstick server | cat"),
	}
}

func filterCommand() []string {
	return []string{"mcp-filter", "-allow", write("tools.json", `{"echo":1,"bl*":1,"secret":0}`), "--", "yardstick", "server"}
}

func filterPath() path {
	return path{baselines: stdioBaselines(), ours: overStdio("mcp-filter", filterCommand()...), calls: "0.95", big: "1.5", idle: "7.2"}
}

func registryPath() path {
	list := write("one.json", `{"imports":[],"mcpServers":{"y":{"command":"yardstick server","lifecycle":"keep-alive"}}}`)
	prefixed := func(command ...string) contender {
		return contender{command[0], append([]string{"stdio", "-prefix", "y__", "--"}, command...)}
	}
	return path{
		baselines: stdioBaselines(), ours: prefixed("mcp-registry", "-config", list),
		peers: []contender{prefixed("mcporter", "--config", list, "serve")},
		calls: "0.90", big: "1.5", idle: "10.3",
	}
}

// freePort returns a port of loopback that nothing listens on.
func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// overHTTP is a contender that serves /mcp at the port for which its command has PORT.
func overHTTP(name string, command ...string) contender {
	port := freePort()
	args := []string{"http", "-url", "http://127.0.0.1:" + port + "/mcp", "--"}
	for _, word := range command {
		args = append(args, strings.ReplaceAll(word, "PORT", port))
	}
	return contender{name, args}
}

func httpBaseline() []contender {
	return []contender{overHTTP("no bridge", "yardstick", "serve", "127.0.0.1:PORT")}
}

func servePath() path {
	return path{
		baselines: httpBaseline(),
		ours:      overHTTP("mcp-http", "mcp-http", "-addr", "127.0.0.1:PORT", "--", "yardstick", "server"),
		peers: []contender{
			overHTTP("mcp-proxy", "mcp-proxy", "--host", "127.0.0.1", "--port", "PORT", "--", "yardstick", "server"),
			overHTTP("supergateway", "supergateway", "--stdio", "yardstick server", "--outputTransport", "streamableHttp",
				"--stateful", "--logLevel", "none", "--port", "PORT"),
		},
		calls: "0.72", big: "2.2", idle: "12.5",
	}
}

// remoteServer starts the yardstick's HTTP server, and returns once it listens.
func remoteServer(flags ...string) (url string, stop func()) {
	addr := "127.0.0.1:" + freePort()
	server := exec.Command("yardstick", append(append([]string{"serve"}, flags...), addr)...)
	check(server.Start())
	for range 5000 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			break
		}
		time.Sleep(time.Millisecond)
	}
	return "http://" + addr + "/mcp", func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
}

func connectPath() path {
	url, stop := remoteServer()
	return path{
		baselines: httpBaseline(), ours: overStdio("mcp-sse", "mcp-sse", url), stop: stop,
		peers: []contender{overStdio("mcp-remote", "mcp-remote", url, "--silent")},
		calls: "0.60", big: "1.8", idle: "9.8",
	}
}

// largeMessageMemory passes one large result through mcp-filter. It returns the
// growth at the peak, in sizes of the message, and in MB a little later.
func largeMessageMemory() (peak, after float64) {
	const size = 32 << 20
	command := filterCommand()
	cmd := exec.Command(command[0], command[1:]...)
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	defer cmd.Wait() //nolint:errcheck // the measurement is over
	defer in.Close()
	ask := func(bytes int) {
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"blob","arguments":{"bytes":%d}}}`+"\n", bytes)
		if line := must(out.ReadString('\n')); len(line) < bytes {
			check(fmt.Errorf("the result is cut: %.200s", line))
		}
	}
	memory := func(field string) float64 {
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))
		return 1024 * must(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64))
	}
	ask(1)
	idle := memory("VmRSS")
	ask(size)
	time.Sleep(3 * time.Second)
	return (memory("VmHWM") - idle) / size, (memory("VmRSS") - idle) / 1e6
}
