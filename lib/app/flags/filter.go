package flags

import "github.com/urfave/cli/v2"

// Filter returns the flags of mcp-filter.
func Filter() []cli.Flag {
	file := func(name, usage string) cli.Flag {
		return As(IsPath|IsFile|IsTemplate, &cli.PathFlag{Name: name, Usage: usage})
	}
	return []cli.Flag{
		file("allow", "allow only what `FILE` names"),
		&cli.StringSliceFlag{Name: "only", Usage: "allow only what matches a `GLOB` (repeats)"},
		&cli.StringSliceFlag{Name: "deny", Usage: "deny what matches `GLOB` (repeats; wins)"},
		&cli.BoolFlag{Name: "read-only", Usage: "allow only tools that are annotated as read-only"},
		&cli.StringSliceFlag{Name: "ask", Usage: "ask the user before what matches `GLOB` runs (repeats)"},
		As(IsForeign, &cli.StringSliceFlag{
			Name: "check", Usage: "allow a call only if `CMD` exits with 0 on its params (repeats)",
		}),
		file("pin", "record the tools in `FILE`, and withhold those that change"),
		&cli.BoolFlag{Name: "accept", Usage: "show how the server differs from -pin, record that, and exit"},
		&cli.BoolFlag{Name: "init", Usage: "write a starter file for -allow from the server, and exit"},
		&cli.BoolFlag{Name: "explain", Usage: "print the verdict on all that the server lists, and exit"},
		&cli.BoolFlag{Name: "fold", Usage: "list only tools that search, describe and call the rest"},
		Time("timeout", 0, "cancel a call after `TIME`"),
		Size("max-output", 0, "cut the text of a result at `SIZE`; read_more gives the rest"),
		file("audit", "append a line for each call to `FILE`, or to stderr for -"),
		file("trace", "append every message to `FILE`"),
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover for a server of the old era"},
		MaxMessage(),
	}
}
