package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// UserVariable names the caller, when mcp-http has started this chain for one.
const UserVariable = "MCP_USER"

// IsTemplate reports whether a path has a ${NAME} for [ExpandPath] to fill in.
func IsTemplate(path string) bool {
	_, rest, _ := strings.Cut(path, "${")
	return strings.Contains(rest, "}")
}

// ExpandPath fills in each ${NAME} of a path from the environment, and ${MCP_USER}
// with user. A value must be a plain file name, so that it cannot lead out of its
// folder. The exception is a variable of the operator's that opens the path, such as ${HOME}.
func ExpandPath(template, user string) (string, error) {
	path, rest := "", template
	for IsTemplate(rest) {
		before, after, _ := strings.Cut(rest, "${")
		name, after, _ := strings.Cut(after, "}")
		value := user
		if name != UserVariable {
			value = os.Getenv(name)
		}
		isRoot := path+before == "" && !strings.HasPrefix(name, "MCP")
		switch {
		case value == "":
			return "", fmt.Errorf("%s needs the variable %s, which is not set", template, name)
		case !isRoot && !isFileName(value):
			return "", fmt.Errorf("%s needs a plain file name in %s, and that is %.100q", template, name, value)
		}
		path, rest = path+before+value, after
	}
	return path + rest, nil
}

func isFileName(name string) bool {
	return strings.Trim(name, ". ") != "" && !strings.ContainsAny(name, `/\:`) &&
		!strings.ContainsFunc(name, unicode.IsControl) && filepath.IsLocal(name)
}

// PathToProtect returns what commands must not write for a rule file to be safe.
// Where a template names a file for each caller in one folder, that is the folder.
// Otherwise it is the user's own file, or "" if the template gives none.
func PathToProtect(template, user string) string {
	folder, name := filepath.Split(template)
	if strings.Contains(name, "${MCP") && filepath.Clean(folder) != "." {
		template = filepath.Clean(folder)
	}
	path, _ := ExpandPath(template, user)
	return path
}
