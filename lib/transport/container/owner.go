package container

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"mcpipe/lib/internal/proc"
)

// ownerLabel marks the containers of this user on this machine. It names the
// namespace too, in which alone a process id means something.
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
func (e Engine) owned() ([]string, error) {
	names, err := e.ask(context.Background(), "ps", "--all", "--filter", "label="+ownerLabel(), "--format", "{{.Names}}")
	return strings.Fields(names), err
}

func (e Engine) remove(name string) error {
	_, err := e.ask(context.Background(), "rm", "--force", "--volumes", name)
	return err
}

// sweep removes the containers that dead owners have left. What it cannot
// remove is there for the next sweep.
func (e Engine) sweep() {
	names, _ := e.owned()
	for _, name := range names {
		if orphaned(name) {
			_ = e.remove(name)
		}
	}
}
