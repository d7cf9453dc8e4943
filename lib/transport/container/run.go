package container

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

const (
	// WorkspaceDir is the folder that the workspace serves.
	WorkspaceDir = "/workspace"
	// defaultImage has Python, Node, git and a compiler. Given a short name, podman would ask for the registry.
	defaultImage = "docker.io/library/node:22-bookworm"
	// maxProcesses counts threads too, of which a JVM or a browser has hundreds.
	maxProcesses = "4096"
)

// hardenedRun returns the start of "docker run" for every container of ours.
func hardenedRun(name string) []string {
	return []string{
		"run", "--interactive", "--rm", "--name=" + name, "--label=" + ownerLabel(),
		"--cap-drop=ALL", "--security-opt=no-new-privileges", "--pids-limit=" + maxProcesses,
		"--log-driver=none", // the default writes every reply to disk
	}
}

// runCommand returns the arguments of the engine's command, and the variables
// that it needs beside our own.
func (c *container) runCommand() (args, env []string, err error) {
	programs, err := c.programMounts(ourPrograms(c.Command))
	if err != nil {
		return nil, nil, err
	}
	args = append(hardenedRun(c.name), "--init")
	option := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	option("network", c.Network)
	option("memory", c.Memory)
	option("cpus", c.CPUs)
	option("user", c.User)
	if c.ReadOnly {
		option("read-only", "true")
	}
	if c.Network == "host" {
		option("ulimit", "locks=1073741824") // the mark of package netmark, by which mcp-http refuses it
	}
	if (c.ReadOnly || len(programs) > 0) && !c.mounted("/tmp") { // an image need not have one
		option("tmpfs", "/tmp:exec,mode=1777")
	}
	if c.lacksHome() {
		option("env", "HOME=/tmp")
	}
	for _, mount := range slices.Concat(c.Mounts, c.covers.mounts(), programs) {
		args = append(args, mount.option())
	}
	// An image's own commands expect its own working folder.
	if c.HasWorkspace() && (c.Image == "" || len(programs) > 0) {
		option("workdir", WorkspaceDir)
	}
	command := c.Command
	if len(programs) > 0 {
		option("env", nameVariable+"="+c.name)
		option("entrypoint", programs[0].Target)
		command = command[1:]
	}
	envArgs, env := passEnv(c.Env, c.sidecar.env())
	return slices.Concat(args, envArgs, c.Extra, []string{"--", c.image()}, command), env, nil
}

func (s Spec) image() string { return cmp.Or(s.Image, os.Getenv("MCP_DOCKER_IMAGE"), defaultImage) }

// fillDefaults finds the engine, and settles the command, the network and the user.
func (c *container) fillDefaults(ctx context.Context) (err error) {
	c.Engine, err = c.Engine.find()
	if err != nil {
		return err
	}
	if c.Image == "" && len(c.Command) == 0 {
		c.Command = c.workspaceCommand()
	}
	if len(c.Hosts) > 0 {
		c.Network = "container:" + c.name + sidecarSuffix
	} else if isWorkspace(c.Command) {
		c.Network = cmp.Or(c.Network, "none")
	}
	if len(c.Mounts)+len(c.Hosts)+len(ourPrograms(c.Command)) > 0 {
		c.traits, err = c.Engine.traits(ctx)
	}
	if c.User == "" && len(c.Mounts) > 0 && runtime.GOOS != "windows" {
		c.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
		if c.traits.rootIsCaller {
			c.User = "0:0"
		}
	}
	return err
}

// workspaceCommand returns the default command. Its file tools may use whatever
// is mounted by itself within the workspace, as its commands can.
func (s Spec) workspaceCommand() []string {
	command := []string{"mcp-exec", "-workspace", WorkspaceDir}
	for _, m := range s.Mounts {
		switch {
		case !strings.HasPrefix(m.Target, WorkspaceDir+"/"):
		case m.readOnly():
			command = append(command, "-read", m.Target)
		default:
			command = append(command, "-write", m.Target)
		}
	}
	return command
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

// lacksHome reports whether the server may have no home that it can write to.
// An image seldom knows a user who is given by number.
func (s Spec) lacksHome() bool {
	user, _, _ := strings.Cut(s.User, ":")
	return s.ReadOnly || user != "" && user != "0" && strings.Trim(user, "0123456789") == ""
}
