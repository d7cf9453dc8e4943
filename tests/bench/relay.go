package main

import (
	"encoding/json"
	"slices"
)

// A reading is what the yardstick prints of one run.
type reading struct {
	Start   float64 `json:"start_ms"`
	Idle    float64 `json:"idle_mb"`
	Latency float64 `json:"p50_us"`
	Calls   float64 `json:"calls_per_s"`
	CPU     float64 `json:"cpu_us_per_call"`
	Big     float64 `json:"big_ms"`
}

// A contender is one way from the yardstick's client to its server.
type contender struct {
	name string
	args []string // of the yardstick
}

func overStdio(name string, command ...string) contender {
	return contender{name, append([]string{"stdio", "--"}, command...)}
}

// rounds is how often each contender runs. They take turns, so that a busy moment falls on all alike.
const rounds = 9

// race prints and returns the medians of each contender, with its rate of calls
// against that of contenders[callsBase] and its time for 8 MiB against the first's.
func race(callsBase int, contenders ...contender) []reading {
	all := make([][]reading, len(contenders))
	for range rounds {
		for i, c := range contenders {
			var r reading
			args := slices.Concat([]string{"yardstick", c.args[0], "-span", "300ms"}, c.args[1:])
			check(json.Unmarshal([]byte(output("", args...)), &r))
			all[i] = append(all[i], r)
		}
	}
	medians := make([]reading, len(all))
	for i, runs := range all {
		middle := func(field func(reading) float64) float64 {
			n := -1
			return median(len(runs), func() float64 { n++; return field(runs[n]) })
		}
		medians[i] = reading{
			middle(func(r reading) float64 { return r.Start }), middle(func(r reading) float64 { return r.Idle }),
			middle(func(r reading) float64 { return r.Latency }), middle(func(r reading) float64 { return r.Calls }),
			middle(func(r reading) float64 { return r.CPU }), middle(func(r reading) float64 { return r.Big }),
		}
	}
	row("", "start ms", "idle MB", "median µs", "calls/s", "ratio", "CPU µs a call", "8 MiB ms", "ratio")
	for i, r := range medians {
		row(contenders[i].name, r.Start, r.Idle, r.Latency, r.Calls, r.Calls/medians[callsBase].Calls,
			r.CPU, r.Big, r.Big/medians[0].Big)
	}
	return medians
}
