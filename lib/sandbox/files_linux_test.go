package sandbox

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"mcpipe/lib/internal/fspath"
)

func TestDefaults(t *testing.T) {
	everyABI(t, func(s scene) {
		box := s.open(Config{})
		s.prints(box, `cat file; echo ' and' >~/x; echo again >"$TMPDIR/x"; cat ~/x "$TMPDIR/x"; exec head -c1 /proc/self/maps >/dev/null`, "text and\nagain")
		s.refuses(box, "cat ../secret", `ln -s "$PWD/../secret" ~/l && cat ~/l`, "echo x >file", "echo x >new", "echo x >../new",
			"touch file", "chmod 600 file", "rm file", "mv file ..", "mkdir d", `echo x >~/../x`)
	})
}

// pretendSystem makes a scratch folder one of the system's, and of list.
func (s scene) pretendSystem(list *[]string) string {
	dir, _ := fspath.Resolve(s.TempDir())
	check(s.T, os.Chmod(dir, 0o755))
	old, oldSystem := *list, systemFolders
	s.Cleanup(func() { *list, systemFolders = old, oldSystem })
	*list, systemFolders = []string{dir}, append(slices.Clip(systemFolders), dir)
	s.Setenv("OPT", dir)
	write(s.T, dir+"/app/open", "open", 0o644)
	write(s.T, dir+"/app/deep/key", "key", 0o640)
	write(s.T, dir+"/closed/in/file", "file", 0o644)
	check(s.T, os.Chmod(dir+"/closed", 0o700))
	return dir
}

func (s scene) seesOnlyWhatAllCan(list *[]string) {
	opt := s.pretendSystem(list)
	for _, search := range []bool{false, true} {
		box := s.open(Config{Env: []string{"OPT"}})
		box.enforcer.noIDMap = search
		s.prints(box, "cat $OPT/app/open", "open")
		s.refuses(box, "cat $OPT/app/deep/key", "cat $OPT/closed/in/file")
	}
	box := s.open(Config{Env: []string{"OPT"}, Read: []string{opt + "/app/deep/key", opt + "/closed/in"}})
	s.prints(box, "cat $OPT/app/deep/key $OPT/closed/in/file", "keyfile")
	s.work = opt + "/app"
	box = s.open(Config{})
	s.prints(box, "cat deep/key", "key")
	s.refuses(box, "cat ../closed/in/file")
}

func TestPrivateSettings(t *testing.T) {
	both(t, func(s scene) { s.seesOnlyWhatAllCan(&settingsFolders) })
}

func TestRootReadsOnlyWhatAllCan(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("file modes stop other users")
	}
	both(t, func(s scene) { s.seesOnlyWhatAllCan(&programFolders) })
}

func TestEnvironment(t *testing.T) {
	each(t, func(s scene) {
		for _, name := range []string{"TOKEN", "PASSED", "HTTPS_PROXY", "TZ"} {
			s.Setenv(name, "1")
		}
		const script = `echo "$TOKEN,$PASSED,$SET,$HTTPS_PROXY,$TZ"`
		s.prints(s.open(Config{}), script, ",,,,1")
		s.prints(s.open(Config{Net: true, Env: []string{"PASSED", "SET=a=\xff"}}), script, ",1,a=\xff,1,1")
	}, Landlock, Namespaces, None)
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
		for name, text := range map[string]string{"commondir": "../..", "HEAD": "", "gitdir": s.work + "/.git"} {
			write(s.T, s.home+"/main/.git/worktrees/w/"+name, text+"\n", 0o644)
		}
		write(s.T, s.work+"/.git", "gitdir: ../main/.git/worktrees/w\n", 0o644)
		write(s.T, s.work+"/sub/x", "", 0o644)
		box := s.open(Config{Dir: "sub"})
		s.prints(box, "cat ../file ../../main/.git/HEAD", "textHEAD")
		s.refuses(box, "cat ../../main/other", "echo >../../main/.git/objects/x")
		box = s.open(Config{Write: []string{s.work}})
		s.prints(box, "echo >../main/.git/objects/x; echo >../main/.git/worktrees/w/HEAD", "")
		s.refuses(box, "echo >.git", "echo >../main/.git/hooks/a.sample", "echo >../main/.git/worktrees/w/commondir")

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
	if box.Dir() != box.Home() || len(box.Notes()) != 1 {
		t.Errorf("starts in %s, with notes %q", box.Dir(), box.Notes())
	}
	s.refuses(box, "cat "+s.home+"/secret")

	_, err = New(Config{Write: []string{"."}})
	wantError(t, err, "holds all of your files")
	box, err = New(Config{Write: []string{"work"}})
	check(t, err)
	defer box.Close()
	s.prints(box, "mv file moved; cat moved", "text")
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
	s := newScene(t, Namespaces)
	gitFolder(t, s.work+"/.git")
	gitFolder(t, s.work+"/.git/modules/m")
	gitFolder(t, s.work+"/vendor/lib/.git")
	t.Setenv("MCPIPE_PROTECT", write(t, s.work+"/a/b/rules", "rules", 0o644))
	box := s.open(Config{Write: []string{s.work}})
	// A hard link shows that the folders around a locked file are still one file system.
	s.prints(box, "echo x >a/b/other && ln a/b/other twin && echo x >.git/index && chmod 600 file && cat a/b/rules", "rules")
	s.refuses(box, "echo x >a/b/rules", "rm a/b/rules", "mv a/b/other a/b/rules", "mv a/b a/c", "mv a z", "ln a/b/rules a/b/hard", "chmod 0 a/b/rules",
		"rm .git/config", "echo x >.git/hooks/pre-commit", "mv .git/hooks .git/old", "mv .git old",
		"rm .git/modules/m/config", "rm vendor/lib/.git/config", "mv vendor old", "unshare -U true")
	if os.Geteuid() == 0 {
		s.prints(box, `grep -c ' /dev/null ro,' /proc/self/mountinfo`, "1")
	}
}

func TestUnprotectableFiles(t *testing.T) {
	s := newScene(t, Auto)
	check(t, os.Link(write(t, s.work+"/one", "", 0o644), s.work+"/two"))
	for name, want := range map[string]string{"absent": "could create it", "one": "hard link", "": "cannot be granted"} {
		_, err := s.try(Config{Write: []string{s.work}, Protect: []string{s.work + "/" + name}})
		wantError(t, err, want)
	}
}

func TestFailsClosed(t *testing.T) {
	defer func(abi int) { maxABI = abi }(maxABI)
	maxABI = 0
	newScene(t, Auto)
	for _, b := range []Backend{Landlock, Seatbelt} {
		if _, err := New(Config{Backend: b}); !errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: got %v", b, err)
		}
	}
	for _, b := range []Backend{Landlock, None} {
		_, err := New(Config{Backend: b, Hosts: []string{"example.com"}})
		wantError(t, err, "-host cannot be enforced")
	}
}

func TestHints(t *testing.T) {
	both(t, func(s scene) {
		settings := write(s.T, s.home+"/.shrc", "", 0o644)
		write(s.T, s.work+"/.env", "", 0o644)
		write(s.T, s.work+"/x.db", "SQLite format 3\x00", 0o644)
		write(s.T, s.home+"/cache/x", "", 0o644)
		box := s.open(Config{})
		for script, want := range map[string]string{
			"echo configure your name": "-read " + settings,
			"cat ../secret":            "-read " + s.home + "/secret",
			"cat ~/secret":             "-read " + s.home + "/secret",
			"cat .env":                 "-read " + s.work + "/.env",
			"echo x >new":              "-write " + s.work,
			"echo x >../new":           "$TMPDIR",
			"echo ./file:3: open ../cache/new: read-only file system": "-write " + s.home + "/cache ",
			"echo unable to open database file":                       "-write " + s.work,
			"echo Could not resolve host":                             "-net",
			"cat ./absent":                                            "",
			"echo syntax error":                                       "",
			"echo Permission denied, please try again":                "",
		} {
			c := Command{Argv: []string{"/bin/sh", "-c", script}}
			out, _ := s.run(box, c.Argv...)
			if hint := box.Hint(c, "", out); !strings.Contains(hint, want) || want == "" && hint != "" {
				s.Errorf("%q gave the hint %q, want %q", out, hint, want)
			}
		}
	})
}

func TestAbandonedFolderIsRemoved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	s := newScene(t, None)
	live, dead := s.open(Config{}), s.open(Config{})
	s.prints(dead, "mkdir -p $TMPDIR/a/b && chmod 0 $TMPDIR/a", "")
	check(t, dead.private.lock.Close())
	halfRemoved := write(t, os.TempDir()+"/"+privatePrefix+"1/tmp/x", "", 0o644)
	for _, box := range []*Sandbox{s.open(Config{}), live, dead} {
		box.private.cleaning.Wait()
	}
	if !fspath.Exists(live.private.root) || fspath.Exists(dead.private.root) || fspath.Exists(halfRemoved) {
		t.Error("the wrong folders are left")
	}
}

func TestGrantsFollowThePath(t *testing.T) {
	both(t, func(s scene) {
		file, inFolder := write(s.T, s.home+"/one", "1", 0o644), write(s.T, s.home+"/notes/a", "1", 0o644)
		write(s.T, s.home+"/v1/a", "1", 0o644)
		write(s.T, s.home+"/v2/a", "2", 0o644)
		write(s.T, s.home+"/v2/.env", "", 0o644)
		check(s.T, os.Symlink("v1", s.home+"/current"))
		box := s.open(Config{Read: []string{file, "~/notes", "~/current"}, Write: []string{s.work}})
		const script = "cat ../one ../notes/a ../current/a; echo >new"
		s.prints(box, script, "111")
		replace(s.T, file, "2")
		check(s.T, errors.Join(os.RemoveAll(s.home+"/notes"), os.Remove(s.home+"/current"), os.Symlink("v2", s.home+"/current")))
		check(s.T, errors.Join(os.Rename(s.work, s.work+".old"), os.Mkdir(s.work, 0o755)))
		write(s.T, inFolder, "2", 0o644)
		s.prints(box, script, "222")
		s.refuses(box, "cat ../v1/a", "cat ../current/.env")
		if !fspath.Exists(s.work + "/new") {
			s.Error("it wrote to the old folder")
		}
	})
}
