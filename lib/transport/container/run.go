package container

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

const (
	// WorkspaceDir is the folder that the workspace serves.
	WorkspaceDir = "/workspace"
	// defaultImage has Python, Node, git and a compiler. Its full name spares podman a question.
	defaultImage = "docker.io/library/node:22-bookworm"
	// maxProcesses counts threads too, of which a JVM or a browser has hundreds.
	maxProcesses = "4096"
)

// runCommand returns the arguments of the engine's command, and the variables
// that it needs beside our own.
func (s Spec) runCommand(name string, guards []Mount) (args, env []string, err error) {
	programs, err := programMounts(s.Command)
	if err != nil {
		return nil, nil, err
	}
	args = []string{
		"run", "--interactive", "--rm", "--name=" + name, "--label=" + ownerLabel(), "--init",
		"--cap-drop=ALL", "--security-opt=no-new-privileges", "--pids-limit=" + maxProcesses,
		"--log-driver=none", // the default writes every reply to disk
	}
	option := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	option("network", s.Network)
	option("memory", s.Memory)
	option("cpus", s.CPUs)
	option("user", s.User)
	if s.ReadOnly {
		option("read-only", "true")
	}
	if (s.ReadOnly || len(programs) > 0) && !s.mounted("/tmp") { // an image need not have one
		option("tmpfs", "/tmp:exec,mode=1777")
	}
	if s.homeless() {
		option("env", "HOME=/tmp")
	}
	for _, mount := range slices.Concat(s.Mounts, guards, programs) {
		args = append(args, mount.option())
	}
	// An image's own commands expect its own working folder.
	if s.HasWorkspace() && (s.Image == "" || len(programs) > 0) {
		option("workdir", WorkspaceDir)
	}
	if len(programs) > 0 {
		option("env", nameVariable+"="+name)
		option("entrypoint", programs[0].Target)
		s.Command = s.Command[1:]
	}
	envArgs, env := passEnv(s.Env)
	image := cmp.Or(s.Image, os.Getenv("MCP_DOCKER_IMAGE"), defaultImage)
	return slices.Concat(args, envArgs, s.Extra, []string{"--", image}, s.Command), env, nil
}

// withDefaults fills in the command, the network and the user.
func (s Spec) withDefaults() (_ Spec, err error) {
	if s.Image == "" && len(s.Command) == 0 {
		s.Command = []string{"mcp-exec", "-workspace", WorkspaceDir}
	}
	if isWorkspace(s.Command) {
		s.Network = cmp.Or(s.Network, "none")
	}
	if s.User == "" && len(s.Mounts) > 0 {
		s.User, err = s.Engine.caller()
	}
	return s, err
}

// HasWorkspace reports whether something is mounted at [WorkspaceDir].
func (s Spec) HasWorkspace() bool { return s.mounted(WorkspaceDir) }

func (s Spec) mounted(target string) bool {
	return slices.ContainsFunc(s.Mounts, func(m Mount) bool { return m.Target == target })
}

// isWorkspace reports whether command is a chain of ours that serves a workspace.
func isWorkspace(command []string) bool {
	return slices.Contains(ourPrograms(command), "mcp-exec") && slices.ContainsFunc(command, func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return flag == "-workspace" || flag == "--workspace"
	})
}

// homeless reports whether the server may have no home that it can write to:
// an image seldom knows a user who is given by number.
func (s Spec) homeless() bool {
	user, _, _ := strings.Cut(s.User, ":")
	return s.ReadOnly || user != "" && user != "0" && strings.Trim(user, "0123456789") == ""
}

// caller returns the user in a container whose files in a mount are the caller's.
func (e Engine) caller() (string, error) {
	if runtime.GOOS == "windows" {
		return "", nil
	}
	if runtime.GOOS == "linux" && os.Getuid() != 0 {
		if rootless, err := e.rootless(); err != nil || rootless {
			return "0:0", err
		}
	}
	return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), nil
}
