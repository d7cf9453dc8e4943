// Oneera holds a stdio server of both eras to one, by refusing what belongs to the other.
//
//	oneera old|new COMMAND...
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/tidwall/gjson"
)

func main() {
	server := exec.Command(os.Args[2], os.Args[3:]...)
	server.Stderr = os.Stderr
	in, errIn := server.StdinPipe()
	out, errOut := server.StdoutPipe()
	if errIn != nil || errOut != nil || server.Start() != nil {
		log.Fatal("oneera: cannot start ", server)
	}
	go func() {
		defer in.Close()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			m := gjson.Parse(lines.Text())
			if err := refusal(os.Args[1], m); err != "" {
				fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", m.Get("id").Raw, err)
			} else {
				fmt.Fprintln(in, m.Raw)
			}
		}
	}()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		fmt.Println(lines.Text())
	}
}

// refusal returns the error that a server of era gives m, or "".
func refusal(era string, m gjson.Result) string {
	modern := m.Get(`params._meta.io\.modelcontextprotocol/protocolVersion`).Exists()
	switch {
	case !m.Get("id").Exists() || !m.Get("method").Exists():
	case era == "old" && modern:
		return `{"code":-32601,"message":"method not found"}`
	case era == "new" && !modern:
		return fmt.Sprintf(`{"code":-32022,"message":"unsupported protocol version","data":{"supported":["2026-07-28"],"requested":%q}}`,
			m.Get("params.protocolVersion").Str)
	}
	return ""
}
