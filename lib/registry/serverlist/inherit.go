package serverlist

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/clients"
)

// mention matches, in an entry's JSON, the ways in which it can ask for a variable.
// The first group is a reference. The second may be one for a shell, or follow a flag such as docker's -e.
var mention = sync.OnceValue(func() *regexp.Regexp {
	const name = `([A-Za-z_]\w*)`
	return regexp.MustCompile(`(?:\$\{env:|\$env:|\{env:|\$\{)` + name + `(?:[}"]|:-)` +
		`|(?:\$|[" ](?:-e|--?env)(?:"\s*,\s*"|[ =]))` + name + `(?:[^=\w]|$)`)
})

// variables returns the names of the variables that the entry asks for, whether or not it can run.
func (r *entryReader) variables() []string {
	var names []string
	for _, part := range slices.Concat(append(r.settingTexts(), r.entry.Args...)...) {
		if part.Var != "" && strings.Contains(part.Raw, "{") {
			names = append(names, part.Var)
		}
	}
	for _, key := range []string{"bearerTokenEnv", "oauthClientSecretEnv", "sandbox.env"} {
		for _, v := range r.get(key).ForEach {
			if v.Str != "" && !strings.Contains(v.Str, "=") {
				names = append(names, v.Str)
			}
		}
	}
	json := r.entry.Settings.Raw
	if !strings.Contains(json, "$") && !strings.Contains(json, "-e") && !strings.Contains(json, "{env:") {
		return names
	}
	for _, match := range mention().FindAllStringSubmatch(json, -1) {
		// If no such variable is set, a match may be any word, or a piece of a password.
		name := match[1] + match[2]
		if _, set := r.host.Env(name); set || match[1] != "" && !r.imported {
			names = append(names, name)
		}
	}
	return names
}

// ofChain reports whether a variable is one that our programs hand down a chain.
func ofChain(name string) bool {
	return strings.HasPrefix(name, "MCPIPE_") || slices.Contains([]string{"MCP_DEBUG", "MCP_USER", "MCP_GROUPS"}, name)
}

// ofMachine reports whether a variable describes the machine or the login session.
// That one entry refers to it does not make it that entry's own.
func ofMachine(name string) bool {
	name = strings.ToUpper(name)
	return clients.InheritMinimal.Passes(name, "") || slices.Contains(sessionVariables, name) || name == "PWD" ||
		strings.HasPrefix(name, "XDG_") || strings.HasPrefix(name, "LC_")
}

// sessionVariables are what the registry needs to reach the network, and to open a browser.
var sessionVariables = strings.Fields(`HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR
	NODE_EXTRA_CA_CERTS BROWSER DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS`)

// SessionVariables returns those of them that are set here, and that the client would not pass on unasked.
func SessionVariables(h clients.Host, client *clients.Client) []string {
	var names []string
	for _, variable := range h.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(sessionVariables, strings.ToUpper(name)) && !client.Inherits.Passes(name, value) {
			names = append(names, name)
		}
	}
	return names
}

// withhold decides which variables of our environment each local server must not get.
func (l *loader) withhold() {
	same := func(a, b string) bool { return l.variableKey(a) == l.variableKey(b) }
	kept := map[clients.Inheritance][]string{} // what a server that names nothing does not get
	for i := range l.Servers {
		s := &l.Servers[i]
		if s.Skip != nil || s.URL != "" {
			continue
		}
		inherits := s.origin.inherits
		if _, known := kept[inherits]; !known {
			kept[inherits] = l.keptFrom(inherits)
		}
		for _, name := range kept[inherits] {
			_, replaced := s.Env[name]
			value, _ := l.host.Env(name)
			named := slices.ContainsFunc(s.origin.names, func(own string) bool { return same(own, name) })
			if !replaced && (!named || !inherits.Passes(name, value)) {
				s.Withheld = append(s.Withheld, name)
			}
		}
	}
}

// keptFrom returns the variables of our environment that some entry names, or that inherits does not pass.
func (l *loader) keptFrom(inherits clients.Inheritance) []string {
	var names []string
	for _, variable := range l.host.Environ {
		name, value, _ := strings.Cut(variable, "=")
		named := l.named[l.variableKey(name)] && !ofMachine(name)
		if name != "" && !ofChain(name) && (named || !inherits.Passes(name, value)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// variableKey returns a form of name that is the same for all of its spellings.
func (l *List) variableKey(name string) string {
	if l.host.OS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Variables returns the variables that the list's servers ask for, in order. A client
// that passes on little of its environment must pass these to the registry.
func (l *List) Variables() []string {
	var names []string
	for _, s := range l.Servers {
		if s.Skip == nil || !onPurpose(s.Skip) {
			names = append(names, s.origin.names...)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return ofChain(name) || name == "PWD" || clients.InheritMinimal.Passes(name, "")
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// passHint returns the end of a message about an unset variable: the way out, if the client may be the cause.
func (l *loader) passHint() string {
	if l.reader == nil || !l.reader.Withholds() {
		return ""
	}
	return "; if you have set it, run 'mcp-cfg install -client " + l.reader.Name + "' again to have it passed on"
}
