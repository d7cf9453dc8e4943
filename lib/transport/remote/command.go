package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/proc"
)

// DefaultCommandTimeout stands for a [HeaderCommand]'s Timeout of zero.
const DefaultCommandTimeout = 30 * time.Second

// A HeaderCommand is a shell command that prints headers, as lines or as a JSON
// object. It runs before the first request, and again after a 401.
type HeaderCommand struct {
	Line    string
	Timeout time.Duration
}

func (c HeaderCommand) run(ctx context.Context, server *url.URL) (http.Header, error) {
	timeout := cmp.Or(c.Timeout, DefaultCommandTimeout)
	tooSlow := fmt.Errorf("it took over %v; raise -header-command-timeout", timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, tooSlow)
	defer cancel()
	var out printed
	cmd := proc.Shell(c.Line)
	cmd.Env = append(os.Environ(), "MCP_REMOTE_SERVER_URL="+server.String())
	cmd.Stdout, cmd.WaitDelay = &out, time.Second
	if diag.Debugging() {
		cmd.Stderr = diag.Stderr
	}
	switch err := proc.Run(ctx, cmd); {
	case len(out) > printedLimit:
		return nil, errPrintedTooMuch
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%w; -debug shows what it says", err))
	}
	return parsePrinted(string(out))
}

const printedLimit = 1 << 20

var errPrintedTooMuch = errors.New("it printed over 1 MiB")

// printed collects a command's output, and fails once that is over the limit.
type printed []byte

func (p *printed) Write(b []byte) (int, error) {
	*p = append(*p, b...)
	if len(*p) > printedLimit {
		return 0, errPrintedTooMuch
	}
	return len(b), nil
}

func parsePrinted(text string) (http.Header, error) {
	header := http.Header{}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		var members map[string]string
		if json.Unmarshal([]byte(text), &members) != nil {
			return nil, errors.New("its output is not a JSON object of strings")
		}
		for name, value := range members {
			header.Set(name, value)
		}
	} else if err := parseHeaders(header, text, func(s string) (string, error) { return s, nil }); err != nil {
		return nil, err
	}
	return canonical(header), checkHeaders(header)
}
