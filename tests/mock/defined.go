package main

import (
	"flag"
	"os"

	"github.com/tidwall/gjson"
)

var definitions = flag.String("define", "", `a JSON file, read at each use, with "instructions", more "tools" `+
	`that mirror their calls, and "results" by method`)

// defined returns a member of the -define file. To edit that file is to upgrade the server.
func defined(key string) gjson.Result {
	if *definitions == "" {
		return gjson.Result{}
	}
	text, _ := os.ReadFile(*definitions)
	return gjson.GetBytes(text, key)
}

// answerAsDefined answers m, and reports true, if the -define file says how.
func answerAsDefined(m gjson.Result) bool {
	method := m.Get("method").Str
	if result := defined("results").Map()[method]; result.Exists() {
		reply(m, result.Raw[1:len(result.Raw)-1])
		return true
	}
	for _, tool := range defined("tools").Array() {
		if method == "tools/call" && tool.Get("name").Str == m.Get("params.name").Str {
			text(m, m.Get("params").Raw)
			return true
		}
	}
	return false
}

// greeting returns the members that a handshake's result shares with a probe's.
func greeting() string {
	instructions := `"A server for tests."`
	if given := defined("instructions"); given.Exists() {
		instructions = given.Raw
	}
	return capabilities + `,"instructions":` + instructions
}
