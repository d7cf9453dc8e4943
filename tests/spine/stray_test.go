package spine_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"mcpipe/lib/raw"
	h "mcpipe/tests/harness"
)

// fronts returns the command lines that put the stray server behind each program,
// by the prefix that its tools get there.
func fronts(t *testing.T, ways string) map[string][]string {
	list := write(t, t.TempDir(), "list.json",
		`{"imports":[],"mcpServers":{"s":{"command":"stray","args":`+raw.Marshal(strings.Fields(ways))+`}}}`)
	return map[string][]string{
		"":    append([]string{"mcp-filter", "-deny", "x", "--", "stray"}, strings.Fields(ways)...),
		"s__": {"mcp-registry", "-config", list},
	}
}

func TestServersThatStrayAnswerBehindEachProgram(t *testing.T) {
	t.Parallel()
	for _, ways := range []string{"int32 acknowledges needs-params", "quotes indents refuses-notifications repeats-cursor"} {
		for prefix, argv := range fronts(t, ways) {
			t.Run(argv[0]+" "+ways, func(t *testing.T) {
				t.Parallel()
				s := h.Start(t, h.Command(t, argv[0], argv[1:]...))
				list := s.Ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
				h.Want(t, list, `result.tools.#(name=="`+prefix+`greet")#|#`, "1")
				h.Want(t, s.Ask(h.Call("2", prefix+"greet", "{}")), "[id,result.content.0.text]", `[2,"hello"]`)
				h.WantIn(t, s.Ask(h.Call("3", prefix+"fail", "{}")).Get("error.message").Str, "the tool broke")
				h.Want(t, s.Ask(h.Call("4", prefix+"greet", "{}")), "result.content.0.text", "hello")
				if rest, status := s.Finish(); len(rest) > 0 || status != 0 {
					t.Fatal(rest, status)
				}
				if prefix != "" && strings.Contains(ways, "repeats-cursor") {
					h.WantIn(t, s.Stderr(), "same cursor twice")
				}
			})
		}
	}
}

func TestAStderrThatNobodyReadsStallsNothing(t *testing.T) {
	t.Parallel()
	for prefix, argv := range fronts(t, "noisy") {
		t.Run(argv[0], func(t *testing.T) {
			t.Parallel()
			unread, stderr, err := os.Pipe()
			h.Check(t, err)
			defer unread.Close()
			defer stderr.Close()
			var out bytes.Buffer
			cmd := h.Command(t, argv[0], argv[1:]...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(h.Call("1", prefix+"greet", "{}")), &out, stderr
			h.Check(t, cmd.Run())
			h.WantIn(t, out.String(), "hello")
		})
	}
}

func TestAFailedWriteIsAnErrorButAClosedReaderIsNot(t *testing.T) {
	t.Parallel()
	run := func(stdout *os.File) (string, int) {
		defer stdout.Close()
		var stderr bytes.Buffer
		cmd := h.Command(t, "mcp-filter", "--", "stray")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(h.Call("1", "greet", "{}")), stdout, &stderr
		_ = cmd.Run()
		return stderr.String(), cmd.ProcessState.ExitCode()
	}
	readOnly, err := os.Open(write(t, t.TempDir(), "out", ""))
	h.Check(t, err)
	if said, status := run(readOnly); status != 1 || !strings.Contains(said, "cannot write to stdout") {
		t.Errorf("status %d: %s", status, said)
	}
	r, w, err := os.Pipe()
	h.Check(t, err)
	r.Close()
	if said, status := run(w); status != 0 || said != "" {
		t.Errorf("status %d: %s", status, said)
	}
}
