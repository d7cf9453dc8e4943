package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() {
	sections["sandbox"] = func() {
		if _, err := os.Stat("/proc/self/smaps_rollup"); err != nil || !installed("git") {
			row("the sandbox is measured on Linux only")
			return
		}
		small, large := project("small", 1), project("large", 2000)
		sandboxCall("default", small)
		sandboxCall("-write", small, "-write", ".")
		sandboxCall("-write, 200,000 files", large, "-write", ".")
		sandboxPeers(small)
		sandboxHandshake(large)
		sandboxIdle(small)
		sandboxCrowd(small)
	}
}

// project makes a checkout with a secret, a client's file, and folders of 100 files each.
func project(name string, folders int) string {
	dir := filepath.Dir(write(name+"/.env", "KEY=1\n"))
	write(name+"/.mcp.json", "{}\n")
	for i := range folders {
		first := write(fmt.Sprintf("%s/src/%d/%d/0", name, i/50, i%50), "")
		for j := 1; j < 100; j++ {
			check(os.Link(first, filepath.Join(filepath.Dir(first), strconv.Itoa(j))))
		}
	}
	output("", "git", "init", "-q", dir)
	return dir
}

// A sandboxed is a running mcp-exec.
type sandboxed struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
	id  int
}

func startSandboxed(dir string, args ...string) *sandboxed {
	s := &sandboxed{cmd: exec.Command("mcp-exec", args...)}
	s.cmd.Dir = dir
	s.in, s.out = must(s.cmd.StdinPipe()), bufio.NewReader(must(s.cmd.StdoutPipe()))
	check(s.cmd.Start())
	s.send("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"b","version":"1"}}`)
	s.await("serverInfo")
	return s
}

func (s *sandboxed) send(method, params string) {
	s.id++
	must(fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", s.id, method, params))
}

func (s *sandboxed) call(tool, arguments string) {
	s.send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func (s *sandboxed) await(want string) {
	if line := must(s.out.ReadString('\n')); !strings.Contains(line, want) {
		check(fmt.Errorf("want %s in %.300s", want, line))
	}
}

func (s *sandboxed) close() {
	s.in.Close()
	check(s.cmd.Wait())
}

// own returns the resident megabytes and the processor time of the server and its supervisors.
func (s *sandboxed) own() (megabytes float64, cpu time.Duration) {
	pids := []string{strconv.Itoa(s.cmd.Process.Pid)}
	for _, list := range must(filepath.Glob("/proc/" + pids[0] + "/task/*/children")) {
		children, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(children))...)
	}
	for _, pid := range pids {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			megabytes += must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
		}
		for _, file := range must(filepath.Glob("/proc/" + pid + "/task/*/schedstat")) {
			if text, err := os.ReadFile(file); err == nil {
				cpu += time.Duration(must(strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)))
			}
		}
	}
	return megabytes, cpu
}

var bareHead = []string{"head", "-c", "10", "/dev/zero"}

func runIn(dir string, argv ...string) func() {
	return func() {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Stdout = dir, io.Discard // through a pipe, as ours is
		check(cmd.Run())
	}
}

// overBare returns what a way to run head adds. The two take turns, so that a busy moment falls on both alike.
func overBare(n int, dir string, confined func()) time.Duration {
	bare := runIn(dir, bareHead...)
	return median(n, func() time.Duration { return timed(1, confined) - timed(1, bare) })
}

func sandboxCall(how, dir string, flags ...string) {
	s := startSandboxed(dir, append(flags, "head")...)
	defer s.close()
	call := func() {
		s.call("head", `{"bytes":10,"file":["/dev/zero"]}`)
		s.await(`"exit_code":0`)
	}
	first := timed(1, call)
	row("a call over the bare command, "+how, overBare(501, dir, call), "target 1.5 ms; the first call", first)
}

func sandboxPeers(dir string) {
	write(".srt-settings.json", `{"network":{"allowedDomains":[],"deniedDomains":[]},`+
		`"filesystem":{"denyRead":[],"allowWrite":["."],"denyWrite":[]}}`)
	for _, peer := range [][]string{{"srt", "--"}, {"codex", "sandbox", "-P", ":workspace", "--"}} {
		argv := slices.Concat(peer, bareHead)
		if installed(peer[0]) && installed("bwrap") {
			row("a call over the bare command, "+peer[0], overBare(7, dir, runIn(dir, argv...)))
		}
	}
}

func sandboxHandshake(dir string) {
	took := median(21, func() time.Duration {
		start := time.Now()
		defer startSandboxed(dir, "-workspace", ".").close()
		return time.Since(start)
	})
	row("the handshake with 200,000 files", took, "target 20 ms")
}

func sandboxIdle(dir string) {
	const wait = 3 * time.Second
	s := startSandboxed(dir, "-workspace", ".")
	defer s.close()
	for range 64 {
		s.call("start_process", `{"command":"exec sleep 600","wait":0}`)
		s.await(`"running":true`)
	}
	_, before := s.own()
	time.Sleep(wait)
	megabytes, after := s.own()
	row("64 idle background processes, % of a core", 100*float64(after-before)/float64(wait), "target 1")
	row("64 idle background processes, MB of ours", megabytes, "target 40")
}

func sandboxCrowd(dir string) {
	s := startSandboxed(dir, "-workspace", ".")
	defer s.close()
	for range 100 {
		s.call("run_command", `{"command":"exec sleep 2"}`)
	}
	for range 100 {
		s.await(`"exit_code":0`)
	}
	megabytes, _ := s.own()
	row("100 calls at once, peak MB of ours", megabytes, "target 60")
}
