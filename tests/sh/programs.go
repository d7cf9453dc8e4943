package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mvdan.cc/sh/v3/interp"
)

// programs holds what the tests need of some Unix programs, which is none of their options.
var programs = map[string]func(c interp.HandlerContext, args []string) error{
	"cat": cat,
	"cp": func(c interp.HandlerContext, args []string) error {
		data, err := os.ReadFile(resolve(c, args[0]))
		if err != nil {
			return err
		}
		return os.WriteFile(resolve(c, args[1]), data, 0o644)
	},
	"env": func(c interp.HandlerContext, _ []string) error {
		var lines strings.Builder
		for name, variable := range c.Env.Each {
			if variable.Exported {
				fmt.Fprintf(&lines, "%s=%s\n", name, variable)
			}
		}
		_, err := fmt.Fprint(c.Stdout, lines.String())
		return err
	},
	"sleep": func(_ interp.HandlerContext, args []string) error {
		duration, err := time.ParseDuration(args[0] + "s")
		time.Sleep(duration)
		return err
	},
}

func withPrograms(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		program, c := programs[args[0]], interp.HandlerCtx(ctx)
		if program == nil {
			return next(ctx, args)
		}
		if err := program(c, args[1:]); err != nil {
			fmt.Fprintf(c.Stderr, "%s: %v\n", args[0], err)
			return interp.ExitStatus(1)
		}
		return nil
	}
}

func cat(c interp.HandlerContext, files []string) error {
	if len(files) == 0 {
		_, err := io.Copy(c.Stdout, c.Stdin)
		return err
	}
	for _, name := range files {
		data, err := os.ReadFile(resolve(c, name))
		if err != nil {
			return err
		}
		if _, err := c.Stdout.Write(data); err != nil {
			return err
		}
	}
	return nil
}

func resolve(c interp.HandlerContext, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
