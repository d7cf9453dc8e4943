package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"mcpipe/lib/internal/gitdir"
)

// The variables of ours that commands get.
const (
	basicVariables   = "PATH LANG LANGUAGE TZ"
	windowsVariables = "SYSTEMROOT PATHEXT COMSPEC"
	proxyVariables   = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy"
	// Not LC_*: ssh forwards that pattern, so people carry other things in it.
	localeVariables = `LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME
		LC_ADDRESS LC_IDENTIFICATION LC_MEASUREMENT LC_NAME LC_PAPER LC_TELEPHONE`
	// installationVariables name a folder, which is shown as if its bin were on PATH.
	installationVariables = "GOROOT JAVA_HOME VIRTUAL_ENV CONDA_PREFIX DOTNET_ROOT GEM_HOME"
	// toolchainVariables choose a version, or say how to build. Credentials are taken out of their URLs.
	toolchainVariables = `PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION JENV_VERSION RUSTUP_TOOLCHAIN
		GOTOOLCHAIN GOFLAGS GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB CGO_ENABLED RUSTFLAGS CC CXX DEVELOPER_DIR
		NPM_CONFIG_REGISTRY npm_config_registry PIP_INDEX_URL
		GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_NOSYSTEM`
)

// environment returns the variables that every command gets, but for those that go with the view.
func (s *Sandbox) environment() ([]string, error) {
	tmp := s.private.path(tmpFolder)
	env := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + s.home.dir, "TMPDIR=" + tmp}
	passed := []string{basicVariables, localeVariables, installationVariables}
	if runtime.GOOS == "windows" {
		passed = append(passed, windowsVariables)
		env = append(env, "USERPROFILE="+s.home.dir, "TEMP="+tmp, "TMP="+tmp)
	}
	if os.Geteuid() == 0 {
		env = append(env, "TAR_OPTIONS=--no-same-owner") // tar takes it that root can give files away
	}
	if s.online() {
		passed = append(passed, certificateVariables)
	}
	if s.config.Net {
		passed = append(passed, proxyVariables)
	}
	if s.proxy != nil {
		env = append(env, s.proxy.Env()...)
	}
	toolchain := strings.Fields(toolchainVariables)
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		isManager := strings.HasPrefix(name, "ASDF_") || strings.HasPrefix(name, "MISE_")
		if isManager && strings.HasSuffix(name, "_VERSION") || slices.Contains(toolchain, name) {
			env = append(env, gitdir.WithoutUserInfo(entry))
		}
	}
	for _, entry := range append(strings.Fields(strings.Join(passed, " ")), s.config.Env...) {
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

// commandEnv returns all the variables of one command. The caller holds s.mu.
func (s *Sandbox) commandEnv(c Command) []string {
	// The view's PATH is made from the user's. Any other variable that the user names stands.
	extra := slices.DeleteFunc(slices.Clone(s.view.env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name != "PATH" && lookup(s.env, name) != ""
	})
	return override(s.env, slices.Concat(extra, []string{"PWD=" + c.Dir}, c.Env)...)
}

// override returns a copy of env with each NAME=VALUE entry set.
func override(env []string, entries ...string) []string {
	env = slices.Clone(env)
	for _, entry := range entries {
		prefix := entry[:strings.IndexByte(entry, '=')+1]
		env = slices.DeleteFunc(env, func(old string) bool { return prefix != "" && strings.HasPrefix(old, prefix) })
		env = append(env, entry)
	}
	return env
}

func lookup(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
