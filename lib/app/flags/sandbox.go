package flags

import "github.com/urfave/cli/v2"

// readGrants returns the sandbox's flags that both mcp-exec and mcp-helpschema have.
func readGrants() []cli.Flag {
	return []cli.Flag{
		Paths("read", "let commands read `PATH`; repeatable"),
		Paths("hide", "keep `PATH` closed within what is granted; repeatable"),
		As(IsVariable, &cli.StringSliceFlag{Name: "env", Usage: "pass or set the variable `NAME[=VALUE]`; repeatable"}),
		&cli.StringFlag{Name: "sandbox", Usage: "confine with `KIND`: auto, namespaces, landlock, seatbelt or none"},
	}
}

// writeGrants returns the sandbox's flags that only mcp-exec has.
func writeGrants() []cli.Flag {
	return []cli.Flag{
		Path("dir", "run commands in `DIR`, which they can read"),
		Paths("write", "let commands change `DIR`; repeatable"),
		&cli.StringSliceFlag{Name: "host", Usage: "let commands reach just `NAME[:PORT]`; repeatable"},
		&cli.BoolFlag{Name: "net", Usage: "let commands use the network"},
	}
}
