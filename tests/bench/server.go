package main

// The section "server" races a confined server against the same server bare, and under srt.
func init() {
	sections["server"] = func() {
		all := []contender{
			overStdio("bare", "yardstick", "server"),
			overStdio("mcp-exec -server", "mcp-exec", "-server", "--", "yardstick", "server"),
			overStdio("with -host", "mcp-exec", "-server", "-host", "example.com", "--", "yardstick", "server"),
		}
		if installed("srt") && installed("socat") {
			settings := write("srt.json", `{"network":{"allowedDomains":["example.com"],"deniedDomains":[]},
				"filesystem":{"denyRead":[],"allowWrite":[],"denyWrite":[]}}`)
			all = append(all, overStdio("srt", "srt", "--settings", settings, "yardstick", "server"))
		}
		readings := race(0, all...)
		row()
		check(table.Flush())
		row("over the bare server", "ms to start", "MB", "calls/s against it")
		bare := readings[0]
		for i, r := range readings[1:] {
			row(all[i+1].name, r.Start-bare.Start, r.Idle-bare.Idle, r.Calls/bare.Calls)
		}
		row("target", 10.0, 10.0, 0.95)
	}
}
