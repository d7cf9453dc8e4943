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

// programMounts brings in [ourPrograms], side by side so that each finds the next.
func programMounts(command []string) ([]Mount, error) {
	var mounts []Mount
	for _, name := range ourPrograms(command) {
		source, err := linuxBuild(name)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, Mount{Source: source, Target: path.Join(programDir, name), Options: "ro"})
	}
	return mounts, nil
}

// linuxBuild returns the path of a build of our program name that a container can run.
func linuxBuild(name string) (string, error) {
	if runtime.GOOS == "linux" {
		return child.LookPath(name)
	}
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	build := filepath.Join("linux-"+runtime.GOARCH, name)
	program, err := os.ReadFile(filepath.Join(filepath.Dir(self), "..", "lib", "mcpipe", build))
	if err != nil {
		return "", fmt.Errorf("the Linux build of %s is missing; 'make install' installs it: %w", name, err)
	}
	// The engine runs in a virtual machine, which sees the home folder and not /usr/local.
	shared, err := state.CachePath(build)
	if err != nil {
		return "", err
	}
	if cached, _ := os.ReadFile(shared); bytes.Equal(cached, program) {
		return shared, nil
	}
	if err := os.MkdirAll(filepath.Dir(shared), 0o700); err != nil {
		return "", err
	}
	return shared, maybe.WriteFile(shared, program, 0o755)
}
