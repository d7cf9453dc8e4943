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

	"github.com/tidwall/gjson"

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
		os.Setenv("PATH", os.ExpandEnv("$PATH:/usr/local/bin:/opt/homebrew/bin:/opt/podman/bin:$HOME/.docker/bin"))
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
	const format = "the %s engine has not answered in %v; restart it, or raise -engine-timeout"
	return fmt.Sprintf(format, e.Engine, e.Timeout)
}

func isHung(err error) bool {
	_, hung := errors.AsType[*hungError](err)
	return hung
}

// ask runs a command of the engine that should be quick, and returns its output.
func (e Engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.Command(e.Program, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 100*time.Millisecond
	err := proc.Run(ctx, cmd)
	switch said := lastErrorLine(stderr.String()); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", &hungError{e}
	case said != "":
		err = errors.New(said)
	}
	return "", fmt.Errorf("%s %s: %w", e, args[0], err)
}

// lastErrorLine returns the last line of text that is not advice on usage.
func lastErrorLine(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "Usage:") && !strings.Contains(line, "--help'") {
			return strings.TrimPrefix(line, "docker: ")
		}
	}
	return ""
}

// traits are the ways in which engines differ over mounts.
type traits struct {
	rootIsCaller bool // what root writes to a mount belongs to the caller
	inVM         bool // the engine sees the home folder, and not /usr/local
	seLinux      bool // a container can read only files that are labelled for it
}

// traits reads the report of "docker info" or of "podman info".
func (e Engine) traits(ctx context.Context) (traits, error) {
	if runtime.GOOS != "linux" {
		return traits{inVM: true}, nil
	}
	info, err := e.ask(ctx, "info", "--format", "{{json .}}")
	if isHung(err) {
		return traits{}, err
	}
	// After any other error "docker run" fails too, and says why with the right status.
	docker := gjson.Parse(info)
	options, podman := docker.Get("SecurityOptions").Raw, docker.Get("host.security")
	// Docker Desktop maps the caller to root in its virtual machine. Under WSL it shares files as they are.
	desktop := strings.Contains(docker.Get("OperatingSystem").Str, "Docker Desktop") &&
		!strings.Contains(docker.Get("KernelVersion").Str, "microsoft")
	return traits{
		rootIsCaller: desktop || strings.Contains(options, "name=rootless") || podman.Get("rootless").Bool(),
		inVM:         desktop,
		seLinux:      strings.Contains(options, "name=selinux") || podman.Get("selinuxEnabled").Bool(),
	}, nil
}
