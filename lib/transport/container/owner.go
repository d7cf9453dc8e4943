package container

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcpipe/lib/internal/proc"
)

// ownerLabel marks the containers of this user on this machine. It also names the
// PID namespace, because a process id means nothing outside it.
func ownerLabel() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf("mcpipe.owner=%d@%s/%s", os.Getuid(), host, strings.Trim(namespace, "pid:[]"))
}

// nameFormat holds the id of the owning process, and a random part.
const nameFormat = "mcpipe-%d-%s"

func newName() string { return fmt.Sprintf(nameFormat, os.Getpid(), strings.ToLower(rand.Text()[:10])) }

// orphaned reports whether name is that of a container whose owner has died.
func orphaned(name string) bool {
	var (
		pid    int
		random string
	)
	_, err := fmt.Sscanf(name, nameFormat, &pid, &random)
	return err == nil && !proc.Alive(pid)
}

// owned returns the names of all containers with our label, in any state.
// They are sorted, so a server comes before the sidecar whose network it uses.
func (e Engine) owned() ([]string, error) {
	names, err := e.ask(context.Background(), "ps", "--all", "--filter", "label="+ownerLabel(),
		"--format", "{{.Names}}")
	return slices.Sorted(strings.FieldsSeq(names)), err
}

// remove kills containers and removes them. Podman's "rm --force" alone would send
// TERM and wait 10 seconds (podman-rm(1), --time), and Docker's has no --time.
func (e Engine) remove(names []string) error {
	_, _ = e.ask(context.Background(), append([]string{"kill"}, names...)...) // it fails for one that is not running
	var errs []error
	for _, name := range names {
		_, err := e.ask(context.Background(), "rm", "--force", "--volumes", name)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// removeOrphans removes the containers that dead owners have left.
func (e Engine) removeOrphans() {
	names, _ := e.owned()
	names = slices.DeleteFunc(names, func(name string) bool { return !orphaned(name) })
	if len(names) > 0 {
		_ = e.remove(names) // the next start tries again
	}
}
