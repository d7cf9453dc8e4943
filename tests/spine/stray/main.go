// Stray is a stdio server that strays from the protocol in the ways that its arguments name.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func strays(way string) bool { return slices.Contains(os.Args[1:], way) }

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		m := gjson.Parse(lines.Text())
		switch {
		case m.Get("id").Exists():
			say(`"id":` + idFor(m) + `,` + answer(m))
		case strays("acknowledges"):
			say(`"result":{}`)
		case strays("refuses-notifications"):
			say(`"id":null,"error":{"code":-32601,"message":"Method not found"}`)
		}
	}
}

func idFor(m gjson.Result) string {
	switch id := m.Get("id"); {
	case m.Get("params.name").Str == "fail":
		return "null"
	case strays("int32"):
		return fmt.Sprint(int32(id.Int()))
	case strays("quotes"):
		return `"` + id.String() + `"`
	default:
		return id.Raw
	}
}

func answer(m gjson.Result) string {
	if strays("noisy") {
		fmt.Fprintln(os.Stderr, strings.Repeat("a line of the log\n", 100_000))
		fmt.Println(strings.Repeat("x", 100_000))
	}
	switch method := m.Get("method").Str; {
	case strays("needs-params") && !m.Get("params").IsObject():
		return `"error":{"code":-32602,"message":"invalid"}`
	case method == "initialize":
		return `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
	case method == "tools/list":
		more := ""
		if strays("repeats-cursor") {
			more = `,"nextCursor":"again"`
		}
		const schema = `"inputSchema":{"type":"object"}`
		return `"result":{"tools":[{"name":"greet",` + schema + `},{"name":"fail",` + schema + `}]` + more + `}`
	case m.Get("params.name").Str == "fail":
		return `"error":{"code":-32603,"message":"the tool broke"}`
	case method == "tools/call":
		return `"result":{"content":[{"type":"text","text":"hello"}]}`
	}
	return `"error":{"code":-32601,"message":"unknown method"}`
}

func say(members string) {
	text := []byte(`{"jsonrpc":"2.0",` + members + `}`)
	if strays("indents") {
		var indented bytes.Buffer
		_ = json.Indent(&indented, text, "", "  ")
		text = indented.Bytes()
	}
	fmt.Printf("%s\n", text)
}
