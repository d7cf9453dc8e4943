package sandbox

import (
	"errors"
	"os"
	"strings"
	"testing"

	"mcpipe/lib/internal/fspath"
)

func TestDefaults(t *testing.T) {
	everyABI(t, func(s scene) {
		box := s.open(Config{})
		s.prints(box, `cat file; echo ' and more' >"$HOME/x"; echo ' again' >"$TMPDIR/x"; cat ~/x; head -c1 /etc/passwd >/dev/null`, "text again")
		s.refuses(box, "cat ../secret", `ln -s "$PWD/../secret" ~/l && cat ~/l`, "echo x >file", "echo x >new", "echo x >../new",
			"touch file", "chmod 600 file", "rm file", "mv file ~", "mkdir d", `echo x >~/../x`)
	})
}

func TestPrivateSettings(t *testing.T) {
	defer func(old string) { settingsFolders = old }(settingsFolders)
	both(t, func(s scene) {
		settingsFolders = s.work + "/etc"
		write(s.T, s.work+"/etc/hosts", "open", 0o644)
		key := write(s.T, s.work+"/etc/ssh/key", "key", 0o600)
		write(s.T, s.work+"/etc/private/file", "", 0o644)
		check(s.T, os.Chmod(s.work+"/etc/private", 0o700))
		box := s.open(Config{})
		s.prints(box, "cat etc/hosts", "open")
		s.refuses(box, "cat etc/ssh/key", "cat etc/private/file")
		s.prints(s.open(Config{Read: []string{key}}), "cat etc/ssh/key", "key")
	})
}

func TestRootReadsOnlyWhatAllCan(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("file modes stop other users")
	}
	defer func(old string) { programFolders = old }(programFolders)
	both(t, func(s scene) {
		opt, _ := fspath.Resolve(s.TempDir())
		check(s.T, os.Chmod(opt, 0o755))
		programFolders = opt
		s.Setenv("OPT", opt)
		write(s.T, opt+"/app/open", "open", 0o644)
		key := write(s.T, opt+"/app/deep/key", "key", 0o640)
		write(s.T, opt+"/closed/file", "", 0o644)
		check(s.T, os.Chmod(opt+"/closed", 0o700))
		defer func(old string) { systemFolders = old }(systemFolders)
		systemFolders += " " + opt
		for _, search := range []bool{false, true} {
			box := s.open(Config{Env: []string{"OPT"}})
			box.starter.search = search
			s.prints(box, "cat $OPT/app/open", "open")
			s.refuses(box, "cat $OPT/app/deep/key", "cat $OPT/closed/file")
		}
		box := s.open(Config{Env: []string{"OPT"}, Read: []string{key}})
		s.prints(box, "cat $OPT/app/deep/key", "key")
		s.refuses(box, "cat $OPT/closed/file")
		s.work = opt + "/app"
		box = s.open(Config{})
		s.prints(box, "cat deep/key", "key")
		s.refuses(box, "cat ../closed/file")
	})
}

func TestEnvironment(t *testing.T) {
	each(t, func(s scene) {
		for _, name := range []string{"TOKEN", "PASSED", "HTTPS_PROXY", "TZ"} {
			s.Setenv(name, "1")
		}
		const script = `echo "$TOKEN,$PASSED,$SET,$HTTPS_PROXY,$TZ"`
		s.prints(s.open(Config{}), script, ",,,,1")
		s.prints(s.open(Config{Net: true, Env: []string{"PASSED", "SET=a=\xff"}}), script, ",1,a=\xff,1,1")
	}, Landlock, Bwrap, None)
}

func TestGrantsUnderHome(t *testing.T) {
	both(t, func(s scene) {
		check(s.T, os.Symlink(write(s.T, s.home+"/dotfiles/rc", "rc", 0o600), s.home+"/.rc"))
		box := s.open(Config{Read: []string{"~/.rc"}})
		s.prints(box, "cat ~/.rc", "rc")
		s.refuses(box, "echo x >~/.rc", "cat "+s.home+"/secret")
		box = s.open(Config{Read: []string{"~"}})
		s.prints(box, "cat ~/secret", "decoy")
		write(s.T, s.home+"/.local/state/mcpipe/login", "", 0o600)
		s.refuses(box, "cat ~/.local/state/mcpipe/login")
	})
}

func TestCheckout(t *testing.T) {
	both(t, func(s scene) {
		gitFolder(s.T, s.home+"/.git") // dotfiles
		gitFolder(s.T, s.home+"/main/.git")
		write(s.T, s.home+"/main/other", "", 0o644)
		write(s.T, s.home+"/main/.git/worktrees/w/commondir", "../..\n", 0o644)
		write(s.T, s.work+"/.git", "gitdir: ../main/.git/worktrees/w\n", 0o644)
		write(s.T, s.work+"/sub/x", "", 0o644)
		box := s.open(Config{Dir: "sub"})
		s.prints(box, "cat ../file ../../main/.git/HEAD", "textHEAD")
		s.refuses(box, "cat ../../main/other")

		write(s.T, s.work+"/.git", "gitdir: ../main\n", 0o644)
		s.refuses(s.open(Config{}), "cat ../main/other", "cat ../secret")
	})
}

func TestHomeIsNoWorkingFolder(t *testing.T) {
	s := newScene(t, Auto)
	_, err := s.try(Config{Dir: ".."})
	wantError(t, err, "whole home folder")
	t.Chdir(s.home)
	box, err := New(Config{})
	check(t, err)
	defer box.Close()
	if box.Dir() != box.private.home || len(box.Notes()) != 1 {
		t.Errorf("starts in %s, with notes %q", box.Dir(), box.Notes())
	}
	s.refuses(box, "cat "+s.home+"/secret")
}

func TestFolder(t *testing.T) {
	s := newScene(t, Auto)
	write(t, s.work+"/sub/x", "", 0o644)
	check(t, os.Symlink(s.home, s.work+"/out"))
	box := s.open(Config{})
	if dir, err := box.Folder("sub"); dir != s.work+"/sub" {
		t.Errorf("got %q, %v", dir, err)
	}
	for cwd, want := range map[string]string{"..": "outside", "out": "outside", "out/absent": "outside", "absent": "no such", "file": "not a folder", strings.Repeat("a/", 1<<20): "over the limit"} {
		_, err := box.Folder(cwd)
		wantError(t, err, want)
	}
}

func TestInstallation(t *testing.T) {
	both(t, func(s scene) {
		const script = "#!/bin/sh\ncat \"$@\""
		for _, name := range []string{"lib/data", "Documents/diary", ".tool/share/data", ".tool/credentials.toml", ".tool/.hidden/key", ".manager/sets/1/lib/data"} {
			write(s.T, s.home+"/"+name, "1", 0o644)
		}
		own := write(s.T, s.home+"/bin/own", script, 0o755)
		write(s.T, s.home+"/.manager/sets/1/bin/managed", script, 0o755)
		managed := s.home + "/.tool/bin/managed"
		check(s.T, os.Symlink(write(s.T, s.home+"/.tool/bin/manager", script, 0o755), managed))
		box := s.open(Config{Commands: []string{own, managed}})
		s.prints(box, own+" ../lib/data; "+managed+" ~/.tool/share/data ~/.manager/sets/1/lib/data", "111")
		s.refuses(box, own+" ../secret", own+" ../Documents/diary", "cat ../.tool/credentials.toml", "cat ../.tool/.hidden/key")
	})
}

func TestHelpProfile(t *testing.T) {
	both(t, func(s scene) {
		box := s.open(Config{Write: []string{s.work}, Net: true}.ForHelp())
		s.prints(box, "ls -A", "")
		s.refuses(box, "echo x >x", "echo x >"+s.work+"/file")
		if got := box.Enforced(); got != (Enforced{ReadOnly: true, Offline: true}) {
			s.Errorf("enforces %+v", got)
		}
	})
}

func TestWrite(t *testing.T) {
	everyABI(t, func(s scene) {
		write(s.T, s.work+"/sub/x", "", 0o644)
		box := s.open(Config{Write: []string{s.work}, Read: []string{s.work + "/sub"}})
		s.prints(box, "echo new >file && mkdir d && mv file moved && cat moved && rm -r sub && ln -s .. sub", "new")
		s.refuses(box, "cat sub/secret", "echo x >../new", "chmod 600 ../secret", "ln ../secret hard", "touch ../secret")
	})
}

func TestProtectedFiles(t *testing.T) {
	s := newScene(t, Bwrap)
	gitFolder(t, s.work+"/.git")
	gitFolder(t, s.work+"/.git/modules/m")
	gitFolder(t, s.work+"/vendor/lib/.git")
	t.Setenv("MCPIPE_PROTECT", write(t, s.work+"/a/b/rules", "rules", 0o644))
	box := s.open(Config{Write: []string{s.work}})
	s.prints(box, "echo x >a/b/other && echo x >.git/index && chmod 600 file && cat a/b/rules", "rules")
	s.refuses(box, "echo x >a/b/rules", "rm a/b/rules", "mv a/b/other a/b/rules", "mv a/b a/c", "mv a z", "ln a/b/rules a/b/hard", "chmod 0 a/b/rules",
		"echo x >.git/config", "echo x >.git/hooks/pre-commit", "mv .git/hooks .git/old", "mv .git old",
		"echo x >.git/modules/m/config", "echo x >vendor/lib/.git/config", "mv vendor old", "unshare -U true")
	if os.Geteuid() == 0 {
		s.prints(box, `grep -c ' /dev/null ro,' /proc/self/mountinfo`, "1")
	}
}

func TestUnprotectableFiles(t *testing.T) {
	both(t, func(s scene) {
		check(s.T, os.Symlink(s.home+"/secret", s.work+"/link"))
		check(s.T, os.Link(write(s.T, s.work+"/one", "", 0o644), s.work+"/two"))
		cases := map[string]string{"link": "replace the link", "absent": "could create it", "one": "hard link"}
		if s.backend == Landlock {
			cases["file"] = "install bubblewrap"
		}
		for name, want := range cases {
			_, err := s.try(Config{Write: []string{s.work}, Protect: []string{s.work + "/" + name}})
			wantError(s.T, err, want)
		}
	})
}

func TestFailsClosed(t *testing.T) {
	defer func(abi int) { maxABI = abi }(maxABI)
	maxABI = 0
	t.Setenv("PATH", t.TempDir())
	for _, b := range []Backend{Auto, Landlock, Bwrap, Seatbelt} {
		if _, err := New(Config{Backend: b}); !errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: got %v", b, err)
		}
	}
}

func TestHints(t *testing.T) {
	both(t, func(s scene) {
		box, settings := s.open(Config{}), write(s.T, s.home+"/.shrc", "", 0o644)
		for script, want := range map[string]string{
			"echo configure your name": "-read " + settings,
			"cat ../secret":            "-read " + s.home + "/secret", "cat ~/secret": "-read " + s.home + "/secret",
			"echo x >./new": "-write " + s.work, "echo Could not resolve host": "-net", "cat ./absent": "", "echo syntax error": "",
		} {
			c := Command{Argv: []string{"/bin/sh", "-c", script}}
			out, _ := s.run(box, c.Argv...)
			if hint := box.Hint(c, out); !strings.Contains(hint, want) || want == "" && hint != "" {
				s.Errorf("%q gave the hint %q, want %q", out, hint, want)
			}
		}
	})
}

func TestAbandonedFolderIsRemoved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	s := newScene(t, None)
	live, dead := s.open(Config{}), s.open(Config{})
	s.prints(dead, "mkdir -p ~/a/b && chmod 0 ~/a", "")
	check(t, dead.private.lock.Close())
	s.open(Config{}).private.sweeping.Wait()
	live.private.sweeping.Wait()
	dead.private.sweeping.Wait()
	if !fspath.Exists(live.private.home) || fspath.Exists(dead.private.home) {
		t.Errorf("live folder exists: %t; dead one: %t", fspath.Exists(live.private.home), fspath.Exists(dead.private.home))
	}
}
