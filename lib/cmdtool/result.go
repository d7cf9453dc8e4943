package cmdtool

import (
	"bytes"
	"fmt"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/sandbox/run"
)

// An outcome is the structured result of a call that ran.
type outcome struct {
	Argv         []string `json:"argv"`
	ExitCode     int      `json:"exit_code"`
	Stdout       string   `json:"stdout"`
	Stderr       string   `json:"stderr"`
	TimedOut     bool     `json:"timed_out"`
	Truncated    bool     `json:"truncated"`
	DurationMS   int64    `json:"duration_ms"`
	Hint         string   `json:"hint"`
	RefusedHosts []string `json:"refused_hosts,omitempty"`
}

// report returns the result of a call that ran. After a success, the first block
// is exactly what the command printed.
func report(tool string, argv []string, r run.Result, failed bool) mcp.ToolResult {
	o := outcome{
		Argv: argv, ExitCode: r.ExitCode, Stdout: string(r.Stdout), Stderr: string(r.Stderr),
		TimedOut: r.TimedOut, Truncated: r.Truncated, DurationMS: r.Duration.Milliseconds(), Hint: r.Hint,
		RefusedHosts: refusedHosts(r),
	}
	var blocks []mcp.Content
	if r.Binary {
		var block mcp.Content
		block, o.Stdout = binaryBlock(tool, r)
		blocks = append(blocks, block)
	}
	switch remarks := o.remarks(); {
	case o.Stdout == "":
		blocks = append(blocks, mcp.Text(remarks))
	case remarks == "":
		blocks = append(blocks, mcp.Text(o.Stdout))
	case failed:
		blocks = append(blocks, mcp.Text(strings.TrimSuffix(o.Stdout, "\n")+"\n"+remarks))
	default:
		blocks = append(blocks, mcp.Text(o.Stdout), mcp.Text(remarks))
	}
	if r.Exact != nil {
		blocks = append(blocks, blobBlock(tool, r.Exact))
	}
	return mcp.ToolResult{Content: blocks, Structured: o, IsError: failed}
}

// refusedHosts returns each host that the sandbox kept the command from, as HOST:PORT.
func refusedHosts(r run.Result) []string {
	var hosts []string
	for _, refusal := range r.Refused {
		hosts = append(hosts, refusal.Host.String())
	}
	return hosts
}

// remarks returns, as text, all that there is to say beside the output.
func (o outcome) remarks() string {
	var lines []string
	if o.Stderr != "" {
		lines = append(lines, "[stderr]\n"+strings.TrimSuffix(o.Stderr, "\n"))
	}
	switch {
	case o.TimedOut:
		lines = append(lines, "[timed out]")
	case o.Stdout == "" && o.Stderr == "":
		lines = append(lines, fmt.Sprintf("[exit code %d, no output]", o.ExitCode))
	case o.ExitCode != 0:
		lines = append(lines, fmt.Sprintf("[exit code %d]", o.ExitCode))
	}
	if o.Hint != "" {
		lines = append(lines, "[hint: "+o.Hint+"]")
	}
	return strings.Join(lines, "\n")
}

// media are the formats that models take in, by the bytes at an offset.
var media = []struct {
	offset          int
	magic, mimeType string
}{
	{0, "\x89PNG\r\n\x1a\n", "image/png"},
	{0, "\xff\xd8\xff", "image/jpeg"},
	{0, "GIF8", "image/gif"},
	{8, "WEBPVP8", "image/webp"},
	{8, "WAVE", "audio/wav"},
	{0, "ID3", "audio/mpeg"},
	{0, "\xff\xfb", "audio/mpeg"},
	{0, "fLaC", "audio/flac"},
	{28, "OpusHead", "audio/ogg"},
	{28, "\x01vorbis", "audio/ogg"},
}

// binaryBlock returns output that is not text as a block, and the words that
// stand for it in text. A picture that was cut is only a blob, since providers
// refuse a whole conversation that holds a broken one.
func binaryBlock(tool string, r run.Result) (mcp.Content, string) {
	blob := blobBlock(tool, r.Stdout)
	if r.StdoutCut {
		const mark = "[binary output, cut: the blob has its first %d bytes; -max-output raises the limit]"
		return blob, fmt.Sprintf(mark, len(r.Stdout))
	}
	for _, m := range media {
		if len(r.Stdout) > m.offset && bytes.HasPrefix(r.Stdout[m.offset:], []byte(m.magic)) {
			kind, _, _ := strings.Cut(m.mimeType, "/")
			return mcp.Content{Type: kind, Data: r.Stdout, MIMEType: m.mimeType},
				fmt.Sprintf("[%d bytes of %s, in the %s block]", len(r.Stdout), m.mimeType, kind)
		}
	}
	return blob, fmt.Sprintf("[%d bytes of binary output, in the blob]", len(r.Stdout))
}

func blobBlock(tool string, output []byte) mcp.Content {
	blob := &mcp.Contents{URI: outputURI + tool, MIMEType: binaryType, Blob: output}
	return mcp.Content{Type: "resource", Resource: blob}
}
