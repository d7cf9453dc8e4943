package flags

import "github.com/urfave/cli/v2"

// readGrants returns the sandbox's flags that both mcp-exec and mcp-helpschema have.
func readGrants() []cli.Flag {
	return []cli.Flag{
		Paths("read", "let commands read `PATH`; repeatable"),
		As(IsVariable, &cli.StringSliceFlag{Name: "env", Usage: "pass or set the variable `NAME[=VALUE]`; repeatable"}),
		&cli.StringFlag{Name: "sandbox", Usage: "confine commands with `KIND`: auto, landlock, bwrap, seatbelt or none"},
	}
}

// writeGrants returns the sandbox's flags that only mcp-exec has.
func writeGrants() []cli.Flag {
	return []cli.Flag{
		Path("dir", "run commands in `DIR`, which they can read"),
		Paths("write", "let commands change `DIR`; repeatable"),
		&cli.BoolFlag{Name: "net", Usage: "let commands use the network"},
	}
}
