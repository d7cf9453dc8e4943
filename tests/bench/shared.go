package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func init() {
	sections["shared"] = func() {
		defer output("", "mcp-registry", "stop")
		measureWarmCall()
		row()
		row("ten clients on three Node servers", "processes", "MB (PSS)")
		for _, shared := range []bool{false, true} {
			measureTenClients(shared)
		}
	}
	sections["cold"] = func() {
		row("servers on a cold cache", "until all are listed", "for each")
		for _, servers := range []int{200, 2000} {
			took := coldStart(servers)
			row(servers, took, took/time.Duration(servers))
		}
	}
}

func measureWarmCall() {
	list := write("kept.json", `{"imports":[],"mcpServers":{
		"memory":{"command":"mcp-server-memory","lifecycle":"keep-alive"},
		"plain":{"command":"mcp-server-memory"}}}`)
	row("a call of the memory server from the shell", "takes")
	for _, server := range []string{"plain", "memory"} {
		call := func() { output("", "mcp-registry", "call", "-config", list, server+".read_graph") }
		call()
		row(map[string]string{"plain": "started for the call", "memory": "kept alive"}[server], timed(21, call))
	}
	output("", "mcp-registry", "stop")
}

func measureTenClients(shared bool) {
	list := write("three.json", fmt.Sprintf(`{"imports":[],"mcpServers":{
		"memory":{"command":"mcp-server-memory","shared":%t},
		"fs":{"command":"mcp-server-filesystem .","shared":%[1]t},
		"everything":{"command":"mcp-server-everything","shared":%[1]t}}}`, shared))
	for range 10 {
		c := converse("-config", list)
		defer c.end()
		for _, tool := range []string{"memory__read_graph", "fs__list_allowed_directories", "everything__get-tiny-image"} {
			c.ask("tools/call", `{"name":"`+tool+`","arguments":{}}`, `"content"`)
		}
	}
	processes, megabytes := memoryOfOurHome()
	row(map[bool]string{false: "each its own", true: "shared"}[shared], processes, megabytes)
}

// memoryOfOurHome sums the processes that have our HOME. Daemons are not our descendants.
func memoryOfOurHome() (processes int, megabytes float64) {
	for _, folder := range must(filepath.Glob("/proc/[0-9]*")) {
		environment, _ := os.ReadFile(folder + "/environ")
		rollup, _ := os.ReadFile(folder + "/smaps_rollup")
		_, pss, ok := strings.Cut(string(rollup), "\nPss:")
		if ok && strings.Contains(string(environment), "HOME="+scratch+"\x00") {
			processes++
			megabytes += must(strconv.ParseFloat(strings.Fields(pss)[0], 64)) * 1024 / 1e6
		}
	}
	return processes, megabytes
}

// coldStart returns how long a client waits until it can search all servers.
func coldStart(servers int) time.Duration {
	server, tools := write("canned.sh", cannedServer), write("cold-tools", `"tools":[{"name":"t","inputSchema":{"type":"object"}}]`)
	var entries []string
	for s := range servers {
		entries = append(entries, fmt.Sprintf(`"c%d-%d":{"command":["sh",%q,%q]}`, servers, s, server, tools))
	}
	list := write("cold.json", `{"imports":[],"mcpServers":{`+strings.Join(entries, ",")+`}}`)
	began := time.Now()
	c := converse("-config", list)
	defer c.end()
	c.ask("tools/list", "{}", "call_tool")
	for strings.Contains(c.ask("tools/call", `{"name":"search_tools","arguments":{"query":""}}`, "total"), "not_searched") {
		time.Sleep(100 * time.Millisecond)
	}
	return time.Since(began)
}
