package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

const (
	basicVariables   = "PATH LANG LANGUAGE TZ"
	windowsVariables = "SYSTEMROOT PATHEXT COMSPEC"
	proxyVariables   = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy"
	// Not LC_*: ssh forwards that pattern, so people carry other things in it.
	localeVariables = `LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME
		LC_ADDRESS LC_IDENTIFICATION LC_MEASUREMENT LC_NAME LC_PAPER LC_TELEPHONE`
)

// environment returns all the variables that a command gets.
func environment(c Config, home string) ([]string, error) {
	passed := basicVariables + " " + localeVariables
	if c.Net {
		passed += " " + proxyVariables + " " + certificateVariables
	}
	env := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + home, "TMPDIR=" + home}
	if runtime.GOOS == "windows" {
		passed += " " + windowsVariables
		env = append(env, "USERPROFILE="+home, "TEMP="+home, "TMP="+home)
	}
	for _, entry := range append(strings.Fields(passed), c.Env...) {
		name, _, hasValue := strings.Cut(entry, "=")
		if name == "" || strings.ContainsRune(entry, 0) {
			return nil, fmt.Errorf("-env takes NAME or NAME=VALUE, not %q", name)
		}
		if hasValue {
			env = override(env, entry)
		} else if value, ok := os.LookupEnv(name); ok {
			env = override(env, name+"="+value)
		}
	}
	return env, nil
}

// override returns a copy of env with each NAME=VALUE entry set.
func override(env []string, entries ...string) []string {
	env = slices.Clone(env)
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return env
}
