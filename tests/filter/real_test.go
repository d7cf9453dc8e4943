//go:build real

package filter_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "mcpipe/tests/harness"
)

// An sdkClient is the official Go SDK's client, whose user declines what mentions "private".
type sdkClient struct {
	*mcp.ClientSession
	t      *testing.T
	prefix string // of tools' names; if it is not "", calls go through call_tool
	asked  []string
}

func connect(t *testing.T, revision, prefix string, argv ...string) *sdkClient {
	c := &sdkClient{t: t, prefix: prefix}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			c.asked = append(c.asked, r.Params.Message)
			if strings.Contains(r.Params.Message, "private") {
				return &mcp.ElicitResult{Action: "decline"}, nil
			}
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	var err error
	transport := &mcp.CommandTransport{Command: h.Command(t, argv[0], argv[1:]...)}
	c.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	h.Check(t, err)
	t.Cleanup(func() { c.Close() })
	h.WantIn(t, c.InitializeResult().ProtocolVersion, revision)
	_, err = c.ListTools(t.Context(), nil)
	h.Check(t, err)
	return c
}

// call returns the text of a result, or of an error.
func (c *sdkClient) call(tool, arguments string) string {
	if c.prefix != "" && tool != "read_more" {
		tool, arguments = "call_tool", `{"name":"`+c.prefix+tool+`","arguments":`+arguments+`}`
	}
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: rawJSON(arguments)})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

type rawJSON string

func (r rawJSON) MarshalJSON() ([]byte, error) { return []byte(r), nil }

var revisions = []string{"2025-11-25", "2026-07-28"}

func TestRealFilesystemServerUnderEveryStage(t *testing.T) {
	for _, revision := range revisions {
		for _, way := range []string{"direct", "before a fold", "in an entry"} {
			t.Run(revision+" "+way, func(t *testing.T) { testEveryStage(t, revision, way) })
		}
	}
}

func testEveryStage(t *testing.T, revision, way string) {
	dir, pins, log := t.TempDir(), file(t, ""), file(t, "")
	check := `jq -e '.arguments.path | endswith(".txt")'`
	server := h.NPM(t, "mcp-server-filesystem")
	entry := `{"command":` + quote(server) + `,"args":[` + quote(dir) + `]`
	flags := []string{"mcp-filter", "-modern", "-ask", "*write_file", "-check", check, "-pin", pins, "-max-output", "1K", "-audit", log, "--"}
	argv, prefix := slices.Concat(flags, []string{server, dir}), "fs__"
	accepted := []string{server, dir}
	switch way {
	case "direct":
		prefix = ""
	case "before a fold":
		accepted = append(registry(t, "fs", entry+"}"), "-modern")
		argv = slices.Concat(flags, accepted)
	case "in an entry":
		entry += `,"ask":["write_file"],"check":` + quote(check) + `,"pin":` + quote(pins) + `,"maxOutput":"1K"}`
		argv = append(registry(t, "fs", entry), "-modern", "-audit", log)
	}
	path := func(name string) string { return `{"path":` + quote(filepath.Join(dir, name)) }
	content := strings.Repeat("é and more\n", 300)

	c := connect(t, revision, prefix, argv...)
	h.WantIn(t, c.call("write_file", path("a.txt")+`,"content":`+quote(content)+`}`), "Successfully")
	h.WantIn(t, c.call("write_file", path("private.txt")+`,"content":""}`), "the user declined")
	h.WantIn(t, c.call("write_file", path("a.sh")+`,"content":""}`), "-check")
	if made, _ := os.ReadDir(dir); len(made) != 1 || len(c.asked) != 2 {
		t.Fatalf("made %v, and asked %q", made, c.asked)
	}
	h.WantIn(t, c.asked[0], quote(content))
	got := c.call("read_text_file", path("a.txt")+"}")
	for next := mark.FindStringSubmatch(got); next != nil; next = mark.FindStringSubmatch(got) {
		got = strings.TrimSuffix(got, next[0]) + c.call(next[1], next[2])
	}
	if got != content {
		t.Fatalf("read %q", got)
	}
	h.Check(t, c.Close())
	h.Want(t, entries(t, log), `#(outcome=="ok")#.approval`, `["check,user","check"]`)

	// To edit the pins is, for the filter, to change the server.
	rewrite(t, pins, strings.Replace(read(t, pins), "Retrieve detailed metadata", "Tell the size", 1))
	h.WantIn(t, connect(t, revision, prefix, argv...).call("get_file_info", path("a.txt")+"}"), "its description changed")
	shown := finish(t, slices.Concat([]string{"-pin", pins, "-accept", "--"}, accepted)...)
	h.WantIn(t, shown, `+  "description": "Retrieve detailed metadata`)
	if strings.Count(shown, "+++") != 1 {
		t.Fatal(shown)
	}
	h.WantIn(t, connect(t, revision, prefix, argv...).call("get_file_info", path("a.txt")+"}"), "size: ")
}

func TestRealMemoryServerKeepsItsGraph(t *testing.T) {
	server := h.NPM(t, "mcp-server-memory")
	for _, revision := range revisions {
		for _, argv := range [][]string{
			{"mcp-filter", "-modern", "--", server},
			{"mcp-filter", "-modern", "-only", "search_nodes", "--", server},
			append([]string{"mcp-filter", "-only", "*search_nodes", "--"}, append(registry(t, "m", `{"command":`+quote(server)+`}`), "-modern")...),
			append(registry(t, "m", `{"command":`+quote(server)+`,"allowedTools":["search_nodes"]}`), "-modern"),
		} {
			c := connect(t, revision, "", argv...)
			_, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "memory://knowledge-graph"})
			if hasRules := len(argv) > 4; hasRules == (err == nil) {
				t.Errorf("%s %q: the read gave %v", revision, argv, err)
			}
		}
	}
}

// This server lists more tools to a client that can be asked, and returns links.
func TestRealEverythingServerCanBeAcceptedForEveryClient(t *testing.T) {
	server, pins := h.NPM(t, "mcp-server-everything"), file(t, "")
	finish(t, "-pin", pins, "-accept", "--", server)
	for _, revision := range revisions {
		c := connect(t, revision, "", "mcp-filter", "-modern", "-pin", pins, "-only", "trigger-elicitation-request", "-only", "get-resource-links", "--", server)
		tools, err := c.ListTools(t.Context(), nil)
		if err != nil || len(tools.Tools) != 2 {
			t.Fatal(tools, err)
		}
		result, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "get-resource-links", Arguments: rawJSON(`{"count":1}`)})
		h.Check(t, err)
		link := result.Content[1].(*mcp.ResourceLink).URI
		_, err = c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: link})
		h.Check(t, err)
		if _, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: link + "0"}); err == nil {
			t.Fatal("a resource that no tool has linked to was read")
		}
	}
}
