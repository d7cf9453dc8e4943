package main

import (
	"fmt"
	"slices"
	"strings"
)

func init() {
	sections["rules"] = manyRules
	sections["stages"] = func() {
		filter := func(name string, flags ...string) contender {
			return overStdio(name, slices.Concat([]string{"mcp-filter"}, flags, []string{"--", "yardstick", "server"})...)
		}
		pinAndAsk := []string{"-pin", write("pins.json", ""), "-ask", "delete_*"}
		race(0,
			filter("no options"),
			filter("-pin, and an -ask that does not match", pinAndAsk...),
			filter("-allow", "-allow", write("tools.json", `{"echo":1,"bl*":1,"secret":0}`)),
			filter("-audit", "-audit", write("calls.log", "")),
			filter("-check true", "-check", "true"))
	}
	sections["eras"] = translatedCalls
	sections["chain"] = func() {
		stage := []string{"mcp-filter", "-deny", "secret", "--"}
		race(0,
			overStdio("four cats each way", "sh", "-c", "cat | cat | cat | cat | yardstick server | cat | cat | cat | cat"),
			overStdio("one mcp-filter", append(stage, "yardstick", "server")...),
			overStdio("four mcp-filters", append(slices.Repeat(stage, 4), "yardstick", "server")...))
	}
}

// manyRules times a whole run that lists the tools once. A quarter of the rules
// each are names, and globs with their text at the start, the end and the middle.
func manyRules() {
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n"
	row("tools", "rules", "listed", "no rules", "with rules", "ratio")
	for _, count := range []int{1000, 10000} {
		var rules []string
		for i := range count {
			form := []string{`"filler_%d":1`, `"filler_%d*":1`, `"*_%d":1`, `"*ler_%d*":0`}[i%4]
			rules = append(rules, fmt.Sprintf(form, count+i))
		}
		file := write("rules.json", "{"+strings.Join(rules, ",")+"}")
		server := []string{"--", "yardstick", "server", "-tools", fmt.Sprint(5 * count)}
		listed := 0
		plain := timed(rounds, func() { output(list, append([]string{"mcp-filter"}, server...)...) })
		ruled := timed(rounds, func() {
			listed = strings.Count(output(list, append([]string{"mcp-filter", "-allow", file}, server...)...), `"name"`)
		})
		row(5*count, count, listed, plain, ruled, float64(ruled)/float64(plain))
	}
}

// translatedCalls pipes many calls through each pairing of eras.
func translatedCalls() {
	const count = 20000
	stream := func(capabilities string) string {
		var calls strings.Builder
		meta := ""
		if capabilities != "" {
			meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + capabilities + "}"
		}
		for id := range count {
			fmt.Fprintf(&calls, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"marker"}%s}}`+"\n", id, meta)
		}
		return calls.String()
	}
	rate := func(calls string, argv ...string) float64 {
		return count / timed(rounds, func() {
			if answers := strings.Count(output(calls, argv...), "marker"); answers != count {
				check(fmt.Errorf("%q answered %d calls of %d", argv, answers, count))
			}
		}).Seconds()
	}
	row("client", "server", "calls/s", "ratio to cat each way")
	for _, c := range []struct{ client, capabilities, server string }{
		{"old", "", "old"}, {"old", "", "new"}, {"new", "{}", "new"}, {"new", "{}", "old"}, {"new, can be asked", `{"roots":{}}`, "old"},
	} {
		server, native := "yardstick server", stream("")
		if c.server == "new" {
			server, native = server+" -modern", stream("{}")
		}
		calls := rate(stream(c.capabilities), strings.Fields("mcp-filter -- "+server)...)
		row(c.client, c.server, calls, calls/rate(native, "sh", "-c", "cat | "+server+" | cat"))
	}
}
