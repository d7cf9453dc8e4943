package flags

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"
)

// Exec returns the flags of mcp-exec, with this default for -max-output.
func Exec(maxOutput int) []cli.Flag {
	return slices.Concat(writeGrants(), []cli.Flag{
		Time("timeout", time.Minute, "stop a call after `TIME`; 0 is never"),
		Size("max-output", maxOutput, "cut a call's output to `SIZE`"),
		&cli.BoolFlag{Name: "tty", Usage: "run commands on a pseudo-terminal"},
		File("config", "serve what the policy in `FILE` allows"),
		File("schema", "serve the tools that mcp-helpschema saved in `FILE`"),
		Path("workspace", "serve tools to read, change and run things in `DIR`"),
		&cli.BoolFlag{Name: "server", Usage: "run the MCP server that follows -- in the sandbox"},
		File("audit", "append a line to `FILE` for each call"),
		&cli.BoolFlag{Name: "dry-run", Usage: "answer calls with their argv, and run nothing"},
		&cli.BoolFlag{Name: "doctor", Usage: "report what this machine can enforce and which commands resolve"},
	}, readGrants(), helpReading())
}

// Helpschema returns the flags of mcp-helpschema.
func Helpschema() []cli.Flag {
	return slices.Concat([]cli.Flag{
		&cli.BoolFlag{Name: "ir", Usage: "print the parsed model, one JSON line a command"},
		&cli.BoolFlag{Name: "serve", Usage: "be a server whose calls return their argv and run nothing"},
		File("help-file", "read the help from `FILE`, and run nothing"),
		File("man-file", "read the rendered manual page from `FILE`, and run nothing"),
	}, readGrants(), helpReading())
}

// helpReading returns the flags that say how a command's help is read.
func helpReading() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "budget", Value: 4000, Usage: "list at most `N` tokens for each program; 0 is no limit"},
		// Two levels reach "git remote add" from "git".
		&cli.IntFlag{Name: "depth", Value: 2, Usage: "list subcommands `N` levels down"},
		&cli.BoolFlag{Name: "all", Usage: "also list subcommands that the first help does not list"},
		&cli.BoolFlag{Name: "no-man", Usage: "do not read manual pages"},
		MaxMessage(),
	}
}
