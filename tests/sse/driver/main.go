// Driver is the stdio client that the conformance suite judges through mcp-sse.
// It knows nothing of HTTP, so all that the suite sees there is the bridge's work.
//
//	driver URL           play the scenario that the environment names
//	driver browse URL    be the browser: follow the redirects of a sign-in
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/raw"
)

const (
	info         = `{"name":"driver","version":"1"}`
	capabilities = `{"elicitation":{},"roots":{},"sampling":{}}`
)

var (
	version  = os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION")
	modern   = version >= "2026-07-28"
	scenario = gjson.Parse(os.Getenv("MCP_CONFORMANCE_CONTEXT"))
)

func main() {
	if os.Args[1] == "browse" {
		response, err := http.Get(os.Args[2])
		check(err)
		response.Body.Close()
		return
	}
	cmd := exec.Command("mcp-sse", os.Args[1], "-client-metadata-url", "https://conformance-test.local/client-metadata.json")
	if scenario.Get("client_id").Exists() {
		cmd.Args = append(cmd.Args, "-static-oauth-client-info", scenario.Get("{client_id,client_secret}").Raw)
	}
	if strings.Contains(os.Getenv("MCP_CONFORMANCE_SCENARIO"), "client-credentials") {
		cmd.Args = append(cmd.Args, "-client-credentials")
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), "BROWSER=driver browse"), os.Stderr
	in, err := cmd.StdinPipe()
	check(err)
	out, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	(&client{in: in, out: bufio.NewReader(out)}).play()
	in.Close()
	check(cmd.Wait())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type client struct {
	in  io.Writer
	out *bufio.Reader
	id  int
}

func (c *client) play() {
	var offered gjson.Result
	if modern {
		offered = c.ask("server/discover", "{}").Get("capabilities")
	} else {
		offered = c.ask("initialize", raw.Object("protocolVersion", raw.Quote(version), "capabilities", capabilities, "clientInfo", info)).Get("capabilities")
		fmt.Fprintln(c.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	tools := c.ask("tools/list", "{}").Get("tools").Array()
	for _, call := range scenario.Get("toolCalls").Array() {
		c.ask("tools/call", call.Get("@ugly").Raw)
		tools = nil
	}
	for _, tool := range tools {
		c.ask("tools/call", raw.Object("name", tool.Get("name").Raw, "arguments", fill(tool.Get("inputSchema"))))
	}
	if offered.Get("resources").Exists() {
		c.ask("resources/read", raw.Object("uri", c.ask("resources/list", "{}").Get("resources.0.uri").Raw))
	}
	if offered.Get("prompts").Exists() {
		c.ask("prompts/get", raw.Object("name", c.ask("prompts/list", "{}").Get("prompts.0.name").Raw))
	}
}

// fill returns an object for a schema, with each default or else a plain value.
func fill(schema gjson.Result) string {
	object := "{}"
	for name, property := range schema.Get("properties").Map() {
		value := property.Get("default").Raw
		if value == "" {
			value = map[string]string{"string": `"x"`, "number": "2", "integer": "2", "boolean": "true"}[property.Get("type").Str]
		}
		if value != "" {
			object = raw.Set(object, value, name)
		}
	}
	return object
}

func accept(question gjson.Result) string {
	return raw.Object("action", `"accept"`, "content", fill(question.Get("params.requestedSchema")))
}

// ask returns the result of a request, and answers what the server asks on the way.
func (c *client) ask(method, params string) gjson.Result {
	if modern {
		params = raw.Set(params, raw.Object("io.modelcontextprotocol/protocolVersion", raw.Quote(version),
			"io.modelcontextprotocol/clientCapabilities", capabilities, "io.modelcontextprotocol/clientInfo", info), "_meta")
	}
	c.id++
	fmt.Fprintln(c.in, raw.Object("jsonrpc", `"2.0"`, "id", strconv.Itoa(c.id), "method", raw.Quote(method), "params", params))
	for {
		line, err := c.out.ReadString('\n')
		check(err)
		switch m := gjson.Parse(line); {
		case !m.Get("id").Exists():
		case m.Get("method").Exists():
			fmt.Fprintln(c.in, raw.Object("jsonrpc", `"2.0"`, "id", m.Get("id").Raw, "result", accept(m)))
		case m.Get("result.resultType").Str == "input_required":
			for key, question := range m.Get("result.inputRequests").Map() {
				params = raw.Set(params, accept(question), "inputResponses", key)
			}
			if state := m.Get("result.requestState"); state.Exists() {
				params = raw.Set(params, state.Raw, "requestState")
			}
			return c.ask(method, params)
		default:
			log.Printf("%s: %.300s", method, line)
			return m.Get("result")
		}
	}
}
