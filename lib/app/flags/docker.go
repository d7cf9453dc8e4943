package flags

import (
	"time"

	"github.com/urfave/cli/v2"
)

// Docker returns the flags of mcp-docker.
func Docker() []cli.Flag {
	return []cli.Flag{
		As(IsImage, &cli.StringFlag{Name: "image", Usage: "run `IMAGE`, not $MCP_DOCKER_IMAGE or node:22-bookworm"}),
		As(IsMount, &cli.StringSliceFlag{
			Name: "mount", Aliases: []string{"v"}, KeepSpace: true,
			Usage: "show a file or folder in the container, as `SRC:DST[:ro]`",
		}),
		Paths("hide", "hide `PATH`, which lies in a mount; repeatable"),
		As(IsVariable, &cli.StringSliceFlag{
			Name: "env", Aliases: []string{"e"}, KeepSpace: true,
			Usage: "set a variable, or pass on our own, as `KEY[=VALUE]`",
		}),
		Files("env-file", "set the variables of `FILE`"),
		&cli.StringSliceFlag{Name: "host", Usage: "allow the host `NAME[:PORT]` and no others; repeatable"},
		&cli.StringFlag{Name: "network", Usage: "join `NETWORK`, such as none, bridge or host; a workspace has none"},
		&cli.StringFlag{Name: "memory", Value: "4g", Usage: "limit memory to `SIZE`; 0 for no limit"},
		&cli.StringFlag{Name: "cpus", Usage: "limit processor time to `N` processors"},
		&cli.StringFlag{Name: "user", Usage: "run as `USER[:GROUP]`; with a mount, the default is the caller"},
		&cli.BoolFlag{Name: "read-only", Usage: "let the container write only to /tmp and its mounts"},
		As(IsForeign, &cli.StringSliceFlag{
			Name: "docker-arg", KeepSpace: true, Usage: "add `ARG` to the options of docker run",
		}),
		As(IsProgram, &cli.StringFlag{Name: "engine", Value: "docker", Usage: "drive `PROGRAM`, such as podman"}),
		Time("engine-timeout", 10*time.Second, "give up on an engine that is silent for `TIME`"),
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover even for a server of the old era"},
		MaxMessage(),
	}
}
