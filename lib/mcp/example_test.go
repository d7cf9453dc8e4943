package mcp_test

import (
	"fmt"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// A stage that answers a request itself owes it the form of the request's era.
func ExampleAnswer() {
	old := rpc.NewRequest("1", mcp.ListTools, "")
	modern := rpc.NewRequest("2", mcp.ListTools, mcp.Stamp("", "{}", ""))
	fmt.Println(mcp.Answer(old, `{"tools":[]}`).Result)
	fmt.Println(mcp.Answer(modern, `{"tools":[]}`).Result)
	// Output:
	// {"tools":[]}
	// {"tools":[],"resultType":"complete","ttlMs":0,"cacheScope":"private"}
}
