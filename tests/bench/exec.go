package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func init() {
	sections["exec"] = func() {
		for _, program := range []string{"jq", "rg", "curl", "git"} {
			if !installed(program) {
				return
			}
		}
		execListing()
		work := filepath.Dir(write("work/empty", ""))
		execCalls("by default", "-dir", work)
		execCalls("with -write", "-dir", work, "-write", work)
	}
}

func list(commands ...string) string {
	return output(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, append([]string{"mcp-exec"}, commands...)...)
}

func execListing() {
	warm := func() { list("jq", "rg", "curl", "git") }
	cold := func() {
		check(os.RemoveAll(filepath.Join(scratch, ".cache")))
		warm()
	}
	row("list jq rg curl git, cold", timed(5, cold))
	row("list jq rg curl git, warm", timed(51, warm))
	for _, program := range []string{"git", "docker", "openssl", "npm", "pip"} {
		if !installed(program) {
			continue
		}
		first := timed(3, func() {
			check(os.RemoveAll(filepath.Join(scratch, ".cache")))
			list(program)
		})
		output("", "mcp-exec", "-doctor", program) // which reads all its help
		row("list "+program+", cold", first, "warm", timed(11, func() { list(program) }), "tokens (bytes/4)", len(list(program))/4)
	}

	// A PATH with all that is needed, but for mandoc.
	path, links := os.Getenv("PATH"), filepath.Join(scratch, "without-mandoc")
	check(os.Mkdir(links, 0o700))
	for _, program := range []string{"mcp-exec", "jq", "rg", "curl", "git", "man", "nroff", "groff", "troff", "grotty", "tbl", "preconv", "col", "sh"} {
		if found, err := exec.LookPath(program); err == nil {
			check(os.Symlink(found, filepath.Join(links, program)))
		}
	}
	check(os.Setenv("PATH", links))
	defer os.Setenv("PATH", path)
	if installed("man") {
		row("list jq rg curl git, cold, with man for mandoc", timed(3, cold))
	}
}

func execCalls(how string, flags ...string) {
	cmd := exec.Command("mcp-exec", append(flags, "head")...)
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	defer func() {
		in.Close()
		check(cmd.Wait())
	}()
	call := func(tool, arguments, want string) func() {
		return func() {
			must(fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", tool, arguments))
			if line := must(out.ReadString('\n')); !strings.Contains(line, want) {
				check(fmt.Errorf("%s gave %.300s", tool, line))
			}
		}
	}
	compare := func(name string, n int, ours func(), argv ...string) {
		direct := func() {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Stdout = io.Discard // through a pipe, as ours is
			check(cmd.Run())
		}
		// They take turns, so that a busy moment falls on both alike.
		more := median(n, func() time.Duration { return timed(1, ours) - timed(1, direct) })
		row(name+", "+how, timed(n, ours), "more than directly by", more)
	}
	compare("a call that prints 10 bytes", 201, call("head", `{"bytes":10,"file":["/dev/zero"]}`, `"exit_code":0`), "head", "-c", "10", "/dev/zero")
	compare("a call that prints 1 GB", 3, call("head", `{"bytes":1000000000,"file":["/dev/zero"]}`, `"truncated":true`), "head", "-c", "1000000000", "/dev/zero")
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)); err == nil {
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		row("peak memory after that", strings.Fields(rest)[0]+" kB")
	}
}
