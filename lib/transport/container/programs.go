package container

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/google/renameio/v2/maybe"

	"mcpipe/lib/internal/state"
	"mcpipe/lib/transport/child"
)

var programs = []string{
	"mcp-cfg", "mcp-docker", "mcp-exec", "mcp-filter", "mcp-helpschema", "mcp-http", "mcp-registry", "mcp-sse",
}

// ourPrograms returns the links of a chain that are ours, if it starts with one.
func ourPrograms(command []string) []string {
	if len(command) == 0 || !slices.Contains(programs, command[0]) {
		return nil
	}
	names := []string{command[0]}
	for i, word := range command[1:] {
		if command[i] == "--" && slices.Contains(programs, word) && !slices.Contains(names, word) {
			names = append(names, word)
		}
	}
	return names
}

// programMounts brings in programs of ours, side by side so that each finds the next.
func (c *container) programMounts(names []string) ([]Mount, error) {
	var mounts []Mount
	for _, name := range names {
		source, err := linuxBuild(name)
		if err != nil {
			return nil, err
		}
		mount := Mount{Source: source, Target: path.Join(programDir, name), Options: "ro"}
		if c.traits.inVM || c.traits.seLinux {
			program, err := os.ReadFile(source)
			if err != nil {
				return nil, fmt.Errorf("the Linux build of %s is missing; 'make install' installs it: %w", name, err)
			}
			mount, err = c.cachedMount(filepath.Join("linux-"+runtime.GOARCH, name), program, mount.Target)
			if err != nil {
				return nil, err
			}
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

// linuxBuild returns the path of a build of our program name that a container can run.
func linuxBuild(name string) (string, error) {
	if runtime.GOOS == "linux" {
		return child.LookPath(name)
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	self, err = filepath.EvalSymlinks(self)
	return filepath.Join(filepath.Dir(self), "..", "lib", "mcpipe", "linux-"+runtime.GOARCH, name), err
}

// cachedMount returns a read-only mount of data, which it keeps under name in our cache.
// Every engine sees that folder, and its files are ours to label for SELinux.
// With nil data, it mounts an empty folder.
func (c *container) cachedMount(name string, data []byte, target string) (Mount, error) {
	source, err := state.CachePath(name)
	if err != nil {
		return Mount{}, err
	}
	mount := Mount{Source: source, Target: target, Options: "ro"}
	if c.traits.seLinux {
		mount.Options = "ro,z"
	}
	if err := os.MkdirAll(filepath.Dir(source), 0o700); err != nil {
		return Mount{}, err
	}
	if data == nil {
		return mount, os.MkdirAll(source, 0o755)
	}
	if cached, err := os.ReadFile(source); err == nil && bytes.Equal(cached, data) {
		return mount, nil
	}
	return mount, maybe.WriteFile(source, data, 0o755)
}
