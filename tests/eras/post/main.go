// Post sends each line of its input to a Streamable HTTP server, and prints the
// messages of the responses. It translates nothing, and shares no code with the programs.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"
)

func main() {
	session := ""
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request, err := http.NewRequest(http.MethodPost, os.Args[1], strings.NewReader(lines.Text()))
		if err != nil {
			log.Fatal(err)
		}
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		m := gjson.Parse(lines.Text())
		if version := m.Get(`params._meta.io\.modelcontextprotocol/protocolVersion`); version.Exists() {
			request.Header.Set("Mcp-Protocol-Version", version.Str)
			request.Header.Set("Mcp-Method", m.Get("method").Str)
			request.Header.Set("Mcp-Name", m.Get("params.name").Str)
		} else if session != "" {
			request.Header.Set("Mcp-Session-Id", session)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			log.Fatal(err)
		}
		if id := response.Header.Get("Mcp-Session-Id"); id != "" {
			session = id
		}
		go show(response)
	}
}

func show(response *http.Response) {
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if text := strings.TrimPrefix(lines.Text(), "data: "); strings.HasPrefix(text, "{") {
			fmt.Println(text)
		}
	}
}
