package container

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"mcpipe/lib/child"
	"mcpipe/lib/textfile"
)

// ParseVariable reads KEY=VALUE, or KEY for our own value, and returns the
// first form. No error of it shows a value.
func ParseVariable(text string) (string, error) {
	key, value, given := strings.Cut(text, "=")
	switch {
	case key == "" || strings.ContainsFunc(key, notInName):
		return "", errors.New("want KEY or KEY=VALUE, with letters, digits, '_', '.' or '-' in KEY")
	case strings.Contains(value, "\x00"):
		return "", fmt.Errorf("the value of %s has a NUL", key)
	case given:
		return text, nil
	}
	value, set := os.LookupEnv(key)
	if !set {
		return "", fmt.Errorf(`%s is not set; export it, or add it to "env" in the client's config`, key)
	}
	return key + "=" + value, nil
}

func notInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
}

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
	variables, err := parseEnv(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return variables, child.Protect(path)
}

// parseEnv takes comments, "export" and quotes, which may span lines. It expands
// nothing, since $ and \ are common in passwords.
func parseEnv(text string) ([]string, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var variables []string
	for rest := text; rest != ""; {
		entry, after, err := cutEntry(rest)
		if err == nil && entry != "" {
			entry, err = ParseVariable(entry)
			variables = append(variables, entry)
		}
		if err != nil {
			return nil, fmt.Errorf("%d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		rest = after
	}
	return variables, nil
}

// cutEntry cuts text after its first entry, which it returns as KEY, KEY=VALUE or "".
func cutEntry(text string) (entry, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	key, value, given := strings.Cut(line, "=")
	given = given && key == uncomment(key)
	key = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(uncomment(key)), "export "))
	if strings.HasPrefix(key, "#") {
		return "", rest, nil
	}
	if !given {
		return key, rest, nil
	}
	bare := strings.TrimLeft(value, " \t")
	if bare == "" || bare[0] != '"' && bare[0] != '\'' {
		return key + "=" + strings.TrimSpace(uncomment(value)), rest, nil
	}
	value, rest, closed := strings.Cut(text[len(line)-len(bare)+1:], bare[:1])
	line, rest, _ = strings.Cut(rest, "\n")
	if !closed || strings.TrimSpace(uncomment(line)) != "" {
		return "", "", errors.New("a quoted value must end at its next quote; around quotes of one kind, use the other")
	}
	return key + "=" + value, rest, nil
}

// uncomment cuts text at a # that follows a blank.
func uncomment(text string) string {
	text, _, _ = strings.Cut(text, " #")
	text, _, _ = strings.Cut(text, "\t#")
	return text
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
