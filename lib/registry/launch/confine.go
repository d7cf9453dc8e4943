package launch

import (
	"os"
	"path/filepath"
	"strings"

	"mcpipe/lib/registry/serverlist"
)

// Confiner is the program that runs a confined server. It says on stderr, after
// its name, what the server was refused.
const Confiner = "mcp-exec"

// confine returns c as it runs under mcp-exec -server, with the entry's grants.
func confine(c command, s serverlist.Server) command {
	argv := []string{Confiner, "-server"}
	grant := func(flag string, values ...string) {
		for _, value := range values {
			argv = append(argv, flag+"="+value)
		}
	}
	grant("-read", s.Sandbox.Read...)
	grant("-write", s.Sandbox.Write...)
	grant("-host", s.Sandbox.Hosts...)
	grant("-env", s.Sandbox.Env...) // only names, so no secret is among the arguments
	if s.Sandbox.Dir != "" {
		grant("-dir", s.Sandbox.Dir)
	}

	// mcp-exec lets a server read the folder that it starts in. By default that
	// would be the folder of the list, with the secrets of other servers.
	base, _ := filepath.Abs(c.Dir)
	c.Dir = filepath.VolumeName(base) + string(filepath.Separator)
	argv = append(argv, "--")
	for i, word := range c.Argv {
		if s.Sandbox.Dir == "" && (i > 0 || filepath.Base(word) != word) {
			word = anchor(word, base)
		}
		argv = append(argv, word)
	}
	c.Argv = argv
	return c
}

// anchor makes word absolute if it plainly names something in the folder base.
// A bare word such as "serve" is left alone, even if there is such a folder.
func anchor(word, base string) string {
	path := filepath.Join(base, word)
	if _, err := os.Stat(path); err != nil || filepath.IsAbs(word) || !strings.ContainsAny(word, `./\`) {
		return word
	}
	return path
}
