package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/internal/proc"
	"mcpipe/lib/transport/child"
)

// An Engine is the docker command, or one that takes the same arguments.
type Engine struct {
	Program string
	// Timeout is how long it may take over a simple question before it counts as hung.
	Timeout time.Duration
}

func (e Engine) String() string { return filepath.Base(e.Program) }

// find returns e with the full path of its program.
func (e Engine) find() (Engine, error) {
	if runtime.GOOS == "darwin" {
		// A desktop client's PATH has neither docker nor its credential helpers.
		os.Setenv("PATH", os.Getenv("PATH")+os.ExpandEnv(":/usr/local/bin:/opt/homebrew/bin:/opt/podman/bin:$HOME/.docker/bin"))
	}
	path, err := child.LookPath(e.Program)
	if err != nil {
		return e, fmt.Errorf("no container engine (-engine names another): %w", err)
	}
	e.Program = path
	return e, nil
}

// A hungError says that an engine does not answer.
type hungError struct{ Engine }

func (e *hungError) Error() string {
	return fmt.Sprintf("the %s engine has not answered in %v; restart it, or raise -engine-timeout", e.Engine, e.Timeout)
}

// ask runs a command of the engine that should be quick, and returns its output.
func (e Engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.Command(e.Program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 100*time.Millisecond
	err := proc.Run(ctx, cmd)
	switch said := lastWords(stderr.String()); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", &hungError{e}
	case said != "":
		err = errors.New(said)
	}
	return "", fmt.Errorf("%s %s: %w", e, args[0], err)
}

// lastWords returns the last line of text that is more than advice on usage.
func lastWords(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "Usage:") && !strings.Contains(line, "--help'") {
			return strings.TrimPrefix(line, "docker: ")
		}
	}
	return ""
}

// rootless reports whether root in the engine's containers is the caller.
func (e Engine) rootless() (bool, error) {
	info, err := e.ask(context.Background(), "info", "--format", "{{json .}}")
	return strings.Contains(info, `"name=rootless"`) || strings.Contains(info, `"rootless":true`), err
}
