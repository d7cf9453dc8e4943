package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpipe/lib/internal/fspath"
)

func TestToolchainsOnPath(t *testing.T) {
	both(t, func(s scene) {
		program := func(name, script string) string { return write(s.T, s.home+"/"+name, "#!/bin/sh\n"+script, 0o755) }
		program(".nvm/versions/node/v1/bin/a", `cat "$(dirname "$0")/../lib/v"`)
		program(".unknown/shims/b", "exec ~/.unknown/versions/1/b")
		program(".unknown/versions/1/b", "cat "+s.home+"/.tool-versions")
		linked := program("apps/c/bin/c", "cat "+s.home+"/apps/c/share/v")
		program("project/bin/d", "echo 4")
		program("closed/cat", "echo the user has another")
		for name, text := range map[string]string{".nvm/versions/node/v1/lib/v": "1", ".tool-versions": "2", "apps/c/share/v": "3"} {
			write(s.T, s.home+"/"+name, text, 0o644)
		}
		secrets := []string{".nvm/.npmrc", ".nvm/versions/node/v1/etc/npmrc", ".unknown/auth.json", ".local/bin/.env", "project/src/a"}
		for _, name := range secrets {
			write(s.T, s.home+"/"+name, "_authToken=decoy", 0o644)
		}
		check(s.T, os.Symlink(linked, s.home+"/.local/bin/c"))
		path := "/usr/bin:/bin"
		for _, dir := range []string{".nvm/versions/node/v1/bin", ".unknown/shims", ".local/bin", "project/bin"} {
			path = s.home + "/" + dir + ":" + path
		}
		s.Setenv("PATH", path)
		box := s.open(Config{})
		s.prints(box, "a; b; c; d", "1234")
		for _, name := range secrets {
			s.refuses(box, "cat ../"+name)
		}
		s.Setenv("PATH", s.home+"/closed:"+path)
		s.prints(s.open(Config{Hide: []string{"~/closed"}}), "cat file 2>&1 | grep -o 'is on PATH but closed'", "is on PATH but closed")
	})
}

func TestPackageCachesAndSettings(t *testing.T) {
	both(t, func(s scene) {
		module := write(s.T, s.home+"/elsewhere/pkg/mod/a", "module", 0o644)
		s.Setenv("GOPATH", s.home+"/elsewhere")
		s.Setenv("GOMODCACHE", "")
		write(s.T, s.home+"/.npmrc", "registry=https://me:decoy@example.com\n//example.com/:_authToken=decoy\n", 0o600)
		write(s.T, s.home+"/.cargo/config.toml", "[registry]\ntoken = \"decoy\"\n", 0o600)
		write(s.T, s.home+"/.gitconfig", "[include]\npath = .more\n[credential]\nhelper = !echo decoy\n", 0o600)
		write(s.T, s.home+"/.more", "[core]\nexcludesFile = ~/.ignored\n[github]\ntoken = decoy\n", 0o600)
		write(s.T, s.home+"/.ignored", "notes", 0o600)
		box := s.open(Config{})
		s.prints(box, "cat ~/go/pkg/mod/a ../.ignored ~/.npmrc ~/.cargo/config.toml", "modulenotesregistry=https://example.com\n[registry]")
		s.prints(box, `cat "$(sed -n 's/.*path = //p' ~/.gitconfig)"`, "[core]\n\texcludesfile = "+s.home+"/.ignored")
		s.refuses(box, "grep decoy ~/.gitconfig", "echo >~/.gitconfig", "cat ../.npmrc", "cat ../.more")
		s.run(box, "/bin/sh", "-c", "echo changed >~/go/pkg/mod/a; echo >~/go/pkg/mod/b")
		if read(module) != "module" || fspath.Exists(filepath.Dir(module)+"/b") {
			s.Error("the user's cache was changed")
		}
		s.prints(s.open(Config{Net: true}), "mkdir -p ~/go/pkg/mod/downloaded", "")
	})
}

func TestHomeLastsForOneProjectAndItsGrants(t *testing.T) {
	s := newScene(t, Auto)
	write(t, s.work+"/sub/x", "", 0o644)
	box := s.open(Config{})
	s.prints(box, "mkdir ~/.cache; echo warm >~/.cache/x; echo only >~/report", "")
	check(t, box.Close())
	again := s.open(Config{})
	s.prints(again, "cat ~/.cache/x", "warm")
	for _, c := range []Config{{Net: true}, {Dir: "sub"}, {Write: []string{s.work}}, {Env: []string{"TOKEN"}}, {Server: []string{"a"}}} {
		s.refuses(s.open(c), "cat ~/.cache/x")
	}

	root, long := box.home.root, time.Now().Add(-2*maxUnused)
	trim := func() { trimHomes(filepath.Dir(root), func() {}) }
	check(t, os.Chtimes(root+"/lock", long, long))
	trim()
	s.prints(again, "cat ~/.cache/x", "warm") // it is in use
	check(t, errors.Join(again.Close(), os.Chtimes(root+"/lock", long, long)))
	trim()
	if fspath.Exists(box.Home()+"/.cache") || read(box.Home()+"/report") != "only\n" {
		t.Error("an unused home did not lose just its caches")
	}

	defer func(old int64) { maxCaches = old }(maxCaches)
	maxCaches = 1000
	box = s.open(Config{})
	s.prints(box, "mkdir ~/.cache; head -c 2000 /dev/zero >~/.cache/x", "")
	check(t, errors.Join(box.Close(), os.Chtimes(filepath.Dir(root)+"/measured", long, long)))
	trim()
	if fspath.Exists(box.Home() + "/.cache") {
		t.Error("a cache over the bound is left")
	}
}

// A build fails for a missing package, the user fetches it in their shell, and the build is tried again.
func TestWhatTheUserCachesLaterIsSeen(t *testing.T) {
	both(t, func(s scene) {
		s.Setenv("GOPATH", "")
		s.Setenv("GOMODCACHE", "")
		box := s.open(Config{})
		s.prints(box, "mkdir -p ~/go/pkg/mod/cache && : >~/go/pkg/mod/cache/lock", "")
		for _, module := range []string{"first", "second"} {
			if _, exit := s.run(box, "/bin/sh", "-c", "cat ~/go/pkg/mod/"+module); exit.Code == 0 {
				s.Fatalf("%s was there already", module)
			}
			write(s.T, s.home+"/go/pkg/mod/"+module, module, 0o644)
			s.prints(box, "cat ~/go/pkg/mod/"+module, module)
		}
	})
}

func TestOwnDownloadsOutlastTheUsersFirst(t *testing.T) {
	s := newScene(t, Namespaces)
	s.Setenv("UV_CACHE_DIR", "")
	box := s.open(Config{})
	s.prints(box, "mkdir -p ~/.cache/uv && printf ours >~/.cache/uv/a", "")
	check(t, box.Close())
	write(t, s.home+"/.cache/uv/b", "theirs", 0o644)
	box = s.open(Config{})
	s.prints(box, "cat ~/.cache/uv/a", "ours")
	if !strings.Contains(read("/proc/filesystems"), "overlay") {
		t.Skip("this kernel has no overlays, so the sandbox keeps to its own cache")
	}
	s.prints(box, "cat ~/.cache/uv/b", "theirs")
}
