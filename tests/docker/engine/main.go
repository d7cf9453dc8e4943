//go:build unix

// Engine imitates the docker command for tests. A container is a file in
// $ENGINE_DIR/containers and a process that outlives the command, as a real one
// does. Files in $ENGINE_DIR set its mood:
//
//	down  every command fails
//	hung  every command waits until the file goes
//	info  is what the command info prints
//	slow  creating a container waits until the file goes
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type container struct {
	Label string
	Pid   int // 0 if it was created and never started
}

func main() {
	log.SetFlags(0)
	command, args := os.Args[1], os.Args[2:]
	note("commands", command)
	await("hung")
	failIfDown()
	switch command {
	case "run":
		run(args)
	case "daemon":
		daemon(args[0], args[1:])
	case "ps":
		entries, _ := os.ReadDir(file("containers"))
		for _, entry := range entries {
			if slices.Contains(args, "label="+load(entry.Name()).Label) {
				fmt.Println(entry.Name())
			}
		}
	case "info":
		info, _ := os.ReadFile(file("info"))
		fmt.Printf("%s", info)
	case "kill":
		for _, name := range args {
			if pid := load(name).Pid; pid != 0 {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
			}
		}
	case "rm": // as podman's does, it waits for a container that runs
		name := args[len(args)-1]
		for pid := load(name).Pid; pid != 0 && syscall.Kill(pid, 0) == nil && load(name).Pid != 0; {
			time.Sleep(5 * time.Millisecond)
		}
		os.Remove(file("containers", name))
	}
}

func failIfDown() {
	if _, err := os.Stat(file("down")); err == nil {
		log.Print("docker: Cannot connect to the daemon.\n\nRun 'docker run --help' for more information")
		os.Exit(125)
	}
}

func run(args []string) {
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			failIfDown()
		}
	}()
	note("argv", args...)
	for _, key := range options(args, "--env") {
		if value, set := os.LookupEnv(key); set {
			note("env", key+"="+value)
		}
	}
	self, _ := os.Executable()
	cmd := exec.Command(self, append([]string{"daemon", strconv.Itoa(os.Getpid())}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	_ = cmd.Run()
	os.Remove(file("containers", options(args, "--name")[0]))
	os.Exit(cmd.ProcessState.ExitCode())
}

// daemon creates a container, and starts it if its client still lives. Every
// image's entry point, and every program that is mounted in, is the mock server.
func daemon(client string, args []string) {
	await("slow")
	c := container{Label: options(args, "--label")[0]}
	if strconv.Itoa(os.Getppid()) == client {
		c.Pid = os.Getpid()
	}
	text, _ := json.Marshal(c)
	_ = os.MkdirAll(file("containers"), 0o700)
	_ = os.WriteFile(file("containers", options(args, "--name")[0]), text, 0o600)
	note("commands", "created")
	if c.Pid == 0 {
		return
	}
	argv := args[slices.Index(args, "--")+2:]
	if len(argv) == 0 || len(options(args, "--entrypoint")) > 0 {
		argv = []string{"mock"}
	}
	path, _ := exec.LookPath(argv[0])
	log.Fatal(syscall.Exec(path, argv, os.Environ()))
}

func options(args []string, name string) (values []string) {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

func file(elem ...string) string {
	return filepath.Join(os.Getenv("ENGINE_DIR"), filepath.Join(elem...))
}

func load(name string) (c container) {
	text, _ := os.ReadFile(file("containers", name))
	_ = json.Unmarshal(text, &c)
	return c
}

func note(name string, lines ...string) {
	f, err := os.OpenFile(file(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		fmt.Fprintln(f, strings.Join(lines, "\n"))
		f.Close()
	}
}

func await(mood string) {
	for _, err := os.Stat(file(mood)); err == nil; _, err = os.Stat(file(mood)) {
		time.Sleep(5 * time.Millisecond)
	}
}
