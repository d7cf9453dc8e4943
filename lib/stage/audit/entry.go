package audit

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"mcpipe/lib/internal/state"
	"mcpipe/lib/raw"
)

// The verdicts.
const (
	Allow   = "allow"
	Deny    = "deny"    // a rule refused it
	Ask     = "ask"     // the user was asked, and had not answered
	Invalid = "invalid" // its arguments were wrong
	Preview = "preview" // it was only shown
)

// The outcomes of a call that was not refused.
const (
	OK         = "ok"
	Failed     = "error"
	Cancelled  = "cancelled"
	TimedOut   = "timeout"
	needsInput = "input_required" // the client may make the call again, with the input
	unfinished = "unfinished"     // it became a task, whose end we never saw
	killed     = "killed"         // this program was, while the call ran
)

// An Entry is the record of one call. mcpipe-audit(5) describes its keys.
type Entry struct {
	Time     time.Time `json:"time"` // when it came
	Server   string    `json:"server,omitempty"`
	Tool     string    `json:"tool"` // "" for a prompt or a resource
	Prompt   string    `json:"prompt,omitempty"`
	Resource string    `json:"resource,omitempty"`
	Verdict  string    `json:"verdict"`
	Rule     string    `json:"rule"`
	Approval string    `json:"approval,omitempty"` // who allowed it, beyond the rules

	Argv         []string `json:"argv,omitempty"`
	Arguments    []string `json:"arguments,omitempty"` // their names only: values may be secret
	Task         string   `json:"task,omitempty"`
	RefusedHosts []string `json:"refused_hosts,omitempty"` // each as HOST:PORT
	Outcome      string   `json:"outcome,omitempty"`
	Exit         *int     `json:"exit"` // nil if no command ran

	unjournal func() // takes it out of the journal
}

const format = 1

// line returns e as the log has it.
func (e Entry) line(duration time.Duration) string {
	e.Time = e.Time.UTC()
	e.Server, e.Tool, e.Prompt, e.Task = clip(e.Server), clip(e.Tool), clip(e.Prompt), clip(e.Task)
	e.Resource = clip(withoutSecrets(e.Resource))
	return raw.Marshal(struct {
		Entry
		User     string  `json:"user,omitempty"`
		Duration float64 `json:"duration_ms"`
		Format   int     `json:"format"`
	}{e, caller(), float64(duration.Microseconds()) / 1000, format}) + "\n"
}

// caller returns the name of the caller for whom mcp-http has started this chain, or "".
func caller() string { return cmp.Or(os.Getenv("MCP_USER"), os.Getenv(state.CallerVariable)) }

// withoutSecrets returns a URI without its user and password, query and fragment.
func withoutSecrets(uri string) string {
	if at := strings.IndexAny(uri, "?#"); at >= 0 {
		uri = uri[:at+1] + "..."
	}
	parts := strings.Split(uri, "://") // a registry's URI holds another
	for i := 1; i < len(parts); i++ {
		authority, _, _ := strings.Cut(parts[i], "/")
		parts[i] = parts[i][strings.LastIndexByte(authority, '@')+1:]
	}
	return strings.Join(parts, "://")
}

// maxName bounds the characters of a name in a line, and the number of names.
const maxName = 1000

func clip(name string) string {
	if len(name) <= maxName {
		return name
	}
	return fmt.Sprintf("%.*s", maxName, name)
}

// ArgumentNames returns the keys of a JSON object.
func ArgumentNames(arguments string) []string {
	var names []string
	for name := range raw.Members(arguments) {
		if len(names) == maxName {
			break
		}
		names = append(names, strings.Clone(clip(name)))
	}
	return names
}
