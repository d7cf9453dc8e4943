package launch

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"mcpipe/lib/registry/serverlist"
)

// A variableSet is names with blanks between them. One that ends in * is a prefix.
type variableSet string

const (
	// identityVariables say whose server it is, and where their files are.
	identityVariables variableSet = "HOME USERPROFILE MCP_USER MCP_GROUPS MCPIPE_CALLER"

	// sessionVariables are what programs need in order to run in a user's session.
	// Clients differ in them by accident, so they do not tell launches apart.
	sessionVariables variableSet = "PATH USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TMPDIR XDG_* " +
		"DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS BROWSER " +
		"HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS " +
		"MCPIPE_* MCP_DEBUG GOCOVERDIR " +
		"SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP APPDATA LOCALAPPDATA PROGRAM* " +
		"HOMEDRIVE HOMEPATH USERNAME PROCESSOR_ARCHITECTURE"

	// terminalVariables change from one command or window to the next. They mean
	// nothing to a server in the background.
	terminalVariables variableSet = "_ PWD OLDPWD SHLVL COLUMNS LINES TERM TERM_* COLORTERM WINDOWID TMUX* STY " +
		"ITERM_* KITTY_* WEZTERM_* ALACRITTY_* GNOME_TERMINAL_* KONSOLE_* WT_SESSION SSH_TTY GPG_TTY PS1"
)

func (set variableSet) has(name string) bool {
	name = strings.ToUpper(name)
	for pattern := range strings.FieldsSeq(string(set)) {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		if name == pattern || isPrefix && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool {
		return other == name || runtime.GOOS == "windows" && strings.EqualFold(other, name)
	})
}

// inherits reports whether a server gets a variable of our own environment.
func inherits(s serverlist.Server, name string, shell bool) bool {
	switch {
	case hasName(s.Unset, name), hasName(s.Withheld, name), name == serverlist.ClientVariable:
		return false
	case s.Shared && s.HeaderCommand == "":
		// What one client has in its environment must not reach the others through the server.
		return identityVariables.has(name) || sessionVariables.has(name) || s.Sandbox != nil && hasName(s.Sandbox.Env, name)
	case InBackground(s, shell):
		return !terminalVariables.has(name)
	}
	return true
}

// inherited returns the part of our own environment that a server gets.
func inherited(s serverlist.Server, shell bool) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return !inherits(s, nameOf(variable), shell) })
}

// environment returns all of a server's variables. Of two with one name, the later counts.
func environment(s serverlist.Server, shell bool) []string {
	all := inherited(s, shell)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		all = append(all, name+"="+s.Env[name])
	}
	return all
}

// Withheld returns the names of the variables that we have and a local server does not get.
func Withheld(s serverlist.Server) []string {
	var names []string
	for _, variable := range os.Environ() {
		name := nameOf(variable)
		_, replaced := s.Env[name]
		isOurs := strings.HasPrefix(name, "MCPIPE_")
		if s.URL == "" && !replaced && !inherits(s, name, false) && !terminalVariables.has(name) && !isOurs {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
