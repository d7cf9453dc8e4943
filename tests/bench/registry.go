package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() {
	sections["registry"] = func() {
		row("servers", "tools", "-fold", "list", "tokens", "MB", "children", "first search", "later searches", "MB then")
		var lists []string
		for _, servers := range []int{100, 1000} {
			list := manyServers(servers)
			lists = append(lists, list)
			for _, mode := range []string{"auto", "all", "none"} {
				measureCatalog(list, servers, mode)
			}
		}
		row()
		row("command", "100 servers", "1000 servers")
		for _, command := range []string{"list", "list s7", "search read a file", "call s7.tool_3 a=1", "doctor"} {
			cells, runs := []any{command}, 3
			if command == "doctor" {
				runs = 1
			}
			for _, list := range lists {
				cells = append(cells, timed(runs, func() { output("", append([]string{"mcp-registry", "-config", list}, strings.Fields(command)...)...) }))
			}
			row(cells...)
		}
	}
}

const toolsEach = 50

// cannedServer answers each request with the members of a result that a file holds.
const cannedServer = `all=$(cat "$1")
while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*tools/list*) printf '{"jsonrpc":"2.0","id":%s,"result":{%s}}\n' "$id" "$all" ;;
	*'"id"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"capabilities":{"tools":{}},"content":[]}}\n' "$id"
	esac
done`

// prose gives sentences whose words are as unevenly common as those of a language.
type prose struct{ *rand.Zipf }

func newProse() prose { return prose{rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 20000)} }

func (p prose) words(n int) string {
	common := strings.Fields("the a of to file and get list in for read create search name with path data by user page")
	words := make([]string, n)
	for i := range words {
		if rank := p.Uint64(); int(rank) < len(common) {
			words[i] = common[rank]
		} else {
			words[i] = "w" + strconv.FormatUint(rank*7919, 36) + "s"
		}
	}
	return strings.Join(words, " ")
}

// manyServers writes a list whose tools are of the usual size, about 850 bytes, and caches it.
func manyServers(n int) string {
	text, server := newProse(), write("canned.sh", cannedServer)
	var entries []string
	for s := range n {
		var tools []string
		for t := range toolsEach {
			var properties []string
			for _, name := range []string{"a", "b", "c", "d"} {
				properties = append(properties, fmt.Sprintf(`%q:{"type":"string","description":%q}`, name, text.words(10)))
			}
			tools = append(tools, fmt.Sprintf(`{"name":"tool_%d","description":"%s. More %s.","inputSchema":{"type":"object","properties":{%s},"required":["a"]},`+
				`"annotations":{"readOnlyHint":true,"openWorldHint":false}}`, t, text.words(10), text.words(25), strings.Join(properties, ",")))
		}
		canned := write(fmt.Sprintf("canned/%d", s), `"tools":[`+strings.Join(tools, ",")+"]\n")
		entries = append(entries, fmt.Sprintf(`"s%d":{"command":["sh",%q,%q]}`, s, server, canned))
	}
	list := write(fmt.Sprintf("list%d.json", n), `{"imports":[],"mcpServers":{`+strings.Join(entries, ",")+`}}`)
	output("", "mcp-registry", "doctor", "-config", list)
	return list
}

// A conversation is a running registry.
type conversation struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func converse(args ...string) conversation {
	cmd := exec.Command("mcp-registry", args...)
	c := conversation{cmd, must(cmd.StdinPipe()), bufio.NewReaderSize(must(cmd.StdoutPipe()), 1<<20)}
	check(cmd.Start())
	c.ask("initialize",
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, "serverInfo")
	must(fmt.Fprintln(c.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return c
}

func (c conversation) ask(method, params, want string) string {
	must(fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params))
	reply := must(c.out.ReadString('\n'))
	for strings.Contains(reply[:min(len(reply), 100)], `"notifications/`) {
		reply = must(c.out.ReadString('\n'))
	}
	if !strings.Contains(reply, want) {
		check(fmt.Errorf("%s gave %.300s", method, reply))
	}
	return reply
}

func (c conversation) end() {
	c.in.Close()
	check(c.cmd.Wait())
}

func (c conversation) megabytes() float64 {
	statm := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", c.cmd.Process.Pid))))
	return must(strconv.ParseFloat(strings.Fields(statm)[1], 64)) * float64(os.Getpagesize()) / 1e6
}

func (c conversation) children() (n int) {
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", c.cmd.Process.Pid))) {
		n += len(strings.Fields(string(must(os.ReadFile(list)))))
	}
	return n
}

func measureCatalog(list string, servers int, mode string) {
	text := newProse()
	search := func(c conversation) time.Duration {
		return timed(1, func() {
			c.ask("tools/call", `{"name":"search_tools","arguments":{"query":"read `+text.words(7)+`"}}`, `"summary"`)
		})
	}
	var (
		listed            string
		children          int
		before, after     float64
		first, subsequent []time.Duration
	)
	start := median(rounds, func() time.Duration {
		began := time.Now()
		c := converse("-config", list, "-fold", mode)
		defer c.end()
		listed = c.ask("tools/list", "{}", "call_tool")
		took := time.Since(began)
		before, children = max(before, c.megabytes()), max(children, c.children())
		first = append(first, search(c))
		subsequent = append(subsequent, median(21, func() time.Duration { return search(c) }))
		after = max(after, c.megabytes())
		return took
	})
	middle := func(all []time.Duration) time.Duration {
		return slices.Sorted(slices.Values(all))[len(all)/2]
	}
	row(servers, servers*toolsEach, mode, start, len(listed)/4, before, children, middle(first), middle(subsequent), after)
}
