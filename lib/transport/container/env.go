package container

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/transport/child"
)

// ReadEnvFile returns the variables of a .env file, each as KEY=VALUE. It
// protects the file: whoever can add a bare KEY to it gets that variable of ours.
func ReadEnvFile(name string) ([]string, error) {
	path, err := absolute(name)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if len(text) > sandbox.MaxArguments { // which variables share
		return nil, fmt.Errorf("%s is over the system's limit of %d MiB for variables", name, sandbox.MaxArguments>>20)
	}
	variables, err := textfile.ParseEnv(string(text), textfile.Literal)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return variables, child.Protect(path)
}

// passEnv returns the options that name variables to the engine's command, and
// the environment in which that finds their values, out of sight of ps.
func passEnv(variables []string) (args, env []string) {
	values := map[string]string{}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		values[key] = value
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		variable := key + "=" + values[key]
		if own, set := os.LookupEnv(key); steersEngine(key) && (!set || own != values[key]) {
			args = append(args, "--env="+variable)
		} else {
			args, env = append(args, "--env="+key), append(env, variable)
		}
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
