package container

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/transport/child"
)

// maxVariables is the most that Linux gives a program as arguments and variables, in bytes.
const maxVariables = 2 << 20

// ReadEnvFile returns the variables of a .env file, each as KEY=VALUE. It hides the file
// from the container, which could otherwise add a bare KEY and get that variable of ours next time.
func ReadEnvFile(name string) ([]string, error) {
	path, err := absolute(name)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if len(text) > maxVariables {
		return nil, fmt.Errorf("%s is over the system's limit of %d MiB for variables", name, maxVariables>>20)
	}
	variables, err := textfile.ParseEnv(string(text), textfile.Literal)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return variables, child.Hide(path)
}

// proxyVariables are those that an engine adds to a container unasked, passwords and all.
// Docker takes them from "proxies" in its config.json, and Podman from its own environment.
var proxyVariables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY",
	"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy",
}

// passEnv returns the options that give a container its variables, and what the engine's command
// needs in its environment for them. The user's values go that way, out of sight of ps.
// Ours are no secrets, and the user's override them.
func passEnv(users, ours []string) (args, env []string) {
	options := map[string]string{} // KEY or KEY=VALUE, by KEY
	for _, key := range proxyVariables {
		options[key] = key // a bare key that the engine's command lacks is unset in the container
		if _, set := os.LookupEnv(key); set {
			options[key] = key + "="
		}
	}
	for _, variable := range ours {
		key, _, _ := strings.Cut(variable, "=")
		options[key] = variable
	}
	for _, variable := range users {
		key, value, _ := strings.Cut(variable, "=")
		own, set := os.LookupEnv(key)
		if steersEngine(key) && (!set || own != value) {
			options[key] = variable
		} else {
			options[key] = key
			env = append(env, variable)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		args = append(args, "--env="+options[key])
	}
	return args, env
}

// steersEngine reports whether a variable that is meant for the container
// would change what the engine's command loads or reaches. None is a secret.
func steersEngine(key string) bool {
	switch key {
	case "HOME", "USERPROFILE", "PATH", "TMPDIR", "SSH_AUTH_SOCK", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH", "GCONV_PATH", "BASH_ENV", "DBUS_SESSION_BUS_ADDRESS",
		"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY",
		"DOCKER_API_VERSION", "DOCKER_DEFAULT_PLATFORM", "CONTAINER_HOST", "CONTAINER_CONNECTION":
		return true
	}
	return strings.HasPrefix(key, "XDG_") || strings.HasPrefix(key, "DYLD_") || strings.HasPrefix(key, "CONTAINERS_")
}

// ParseVariable returns KEY=VALUE for the value of -env.
func ParseVariable(text string) (string, error) { return textfile.ParseVariable(text) }
