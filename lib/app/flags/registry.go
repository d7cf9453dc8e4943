package flags

import "github.com/urfave/cli/v2"

// Registry returns the flags of mcp-registry that all of its commands have.
func Registry() []cli.Flag {
	return []cli.Flag{
		File("config", "read the servers from `FILE`"),
		&cli.StringFlag{Name: "fold", Value: "auto", Usage: "which servers' tools to fold: `MODE` is auto, all or none"},
		&cli.UintFlag{Name: "budget", Value: 40, Usage: "under -fold auto, list up to `N` of the servers' tools"},
		Time("timeout", 0, "cancel a call after `TIME`"),
		Size("max-output", 0, "cut the text of a result at `SIZE`"),
		File("audit", "append a line for each call to `FILE`, or to stderr if that is -"),
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover even if a server is of the old era"},
		&cli.BoolFlag{Name: "json", Usage: "with a command, print JSON"},
		MaxMessage(),
	}
}
