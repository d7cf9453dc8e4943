// Sh is a POSIX shell for the tests on Windows, which has none. Many tests start
// a few lines of shell as their server. It also has the few Unix programs that they use.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

func main() {
	err := run(os.Args[1:])
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sh:", err)
		os.Exit(2)
	}
}

// run takes the arguments "-c SCRIPT [NAME [ARG]...]" or "FILE [ARG]...".
func run(args []string) error {
	var script string
	switch {
	case len(args) >= 2 && args[0] == "-c":
		script, args = args[1], args[2:]
	case len(args) >= 1:
		text, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		script = string(text)
	default:
		return errors.New("give a script")
	}
	if len(args) == 0 {
		args = []string{"sh"}
	}
	program, err := syntax.NewParser().Parse(strings.NewReader(script), args[0])
	if err != nil {
		return err
	}
	shell, err := interp.New(
		interp.StdIO(os.Stdin, os.Stdout, os.Stderr),
		interp.Params(append([]string{"--"}, args[1:]...)...),
		interp.ExecHandlers(withPrograms))
	if err != nil {
		return err
	}
	return shell.Run(context.Background(), program)
}
