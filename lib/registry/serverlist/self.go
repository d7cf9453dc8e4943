package serverlist

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// isSelf reports whether s plainly serves this same list. The registry finds
// the less plain cases in their handshake.
func (l *loader) isSelf(s Server) bool {
	argv := lastLink(s.Argv)
	if len(argv) == 0 {
		return false
	}
	runs := func(name string) bool { // also through npx, uvx or python -m
		return slices.ContainsFunc(argv, func(arg string) bool { return program(arg) == name })
	}
	bridge := runs("mcporter-bridge") || runs("mcporter_bridge") || runs("mcporter") && runs("serve")
	if !bridge && program(argv[0]) != "mcp-registry" {
		return false
	}
	host := l.host
	host.Dir = cmp.Or(s.Dir, host.Dir)
	config := cmp.Or(ConfigOf(argv), s.Env[configVariable])
	return config == "" || host.Abs(config) == l.Path
}

// IsRegistry reports whether a chain ends in mcp-registry.
func IsRegistry(argv []string) bool {
	argv = lastLink(argv)
	return len(argv) > 0 && program(argv[0]) == "mcp-registry"
}

// ConfigOf returns the value of -config in the last program of a chain, or "".
func ConfigOf(argv []string) string {
	argv, config := lastLink(argv), ""
	for i, arg := range argv {
		switch name, value, joined := strings.Cut(arg, "="); {
		case name != "-config" && name != "--config":
		case joined:
			config = value
		case i+1 < len(argv):
			config = argv[i+1]
		}
	}
	return config
}

// lastLink returns a chain without the filters that it starts with, or the env(1) that sets PATH for Goose.
func lastLink(argv []string) []string {
	if len(argv) > 2 && program(argv[0]) == "env" && strings.HasPrefix(argv[1], "PATH=") {
		argv = argv[2:]
	}
	for len(argv) > 0 && program(argv[0]) == "mcp-filter" && slices.Contains(argv, "--") {
		argv = argv[slices.Index(argv, "--")+1:]
	}
	return argv
}

// program returns the bare name in a path, or in a package with its version.
func program(word string) string {
	name, _, _ := strings.Cut(filepath.Base(word), "@")
	return strings.TrimSuffix(name, ".exe")
}
