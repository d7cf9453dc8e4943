//go:build linux || darwin

package safefile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mcpipe/lib/internal/safefile"
)

func TestMain(m *testing.M) {
	state, err := os.MkdirTemp("", "state")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, path, text string, mode fs.FileMode) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), mode))
	check(t, os.Chmod(path, mode))
}

func replace(t *testing.T, path, text string) {
	t.Helper()
	path, err := filepath.Abs(path)
	check(t, err)
	f, err := safefile.Read(path)
	check(t, err)
	_, err = f.Replace([]byte(text))
	check(t, err)
}

// want compares the current folder with a map from path to mode and contents.
func want(t *testing.T, files map[string]string) {
	t.Helper()
	got := map[string]string{}
	check(t, filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		check(t, err)
		info, err := d.Info()
		if link, _ := os.Readlink(path); link != "" {
			got[path] = "-> " + link
		} else if path != "." {
			data, _ := os.ReadFile(path)
			got[path] = info.Mode().String() + " " + string(data)
		}
		return err
	}))
	if diff := cmp.Diff(files, got); diff != "" {
		t.Error(diff)
	}
}

func TestNewFileIsPrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	replace(t, "a/f", "new")
	want(t, map[string]string{"a": "drwx------ ", "a/f": "-rw------- new"})
}

func TestTheLastBackupsAreKeptInPrivate(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	create(t, "f", "0", 0o644)
	create(t, "f.bak", "old", 0o600)
	create(t, "f.bak.1", "less old", 0o600)
	for n := range 12 {
		replace(t, "f", strconv.Itoa(n+1))
	}
	want(t, map[string]string{"f": "-rw-r--r-- 12", "f.bak": "-rw------- old", "f.bak.1": "-rw------- less old"})
	f, err := safefile.Read(filepath.Join(folder, "f"))
	check(t, err)
	var got []string
	for _, path := range f.Backups() {
		data, err := os.ReadFile(path)
		check(t, err)
		if info, _ := os.Stat(path); info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		got = append(got, string(data))
	}
	if diff := cmp.Diff([]string{"11", "10", "9", "8", "7", "less old", "old"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLinksStay(t *testing.T) {
	t.Chdir(t.TempDir())
	create(t, "real", "1", 0o644)
	for link, target := range map[string]string{"f": "between", "between": "real", "dangling": "made"} {
		check(t, os.Symlink(target, link))
	}
	replace(t, "f", "2")
	replace(t, "dangling", "3")
	want(t, map[string]string{
		"f": "-> between", "between": "-> real", "real": "-rw-r--r-- 2",
		"dangling": "-> made", "made": "-rw------- 3",
	})
}

func TestOwnerStays(t *testing.T) {
	t.Chdir(t.TempDir())
	create(t, "f", "1", 0o600)
	if err := os.Chown("f", 1234, 5678); err != nil {
		t.Skip("only root can give a file away")
	}
	replace(t, "f", "2")
	info, err := os.Stat("f")
	check(t, err)
	if s := info.Sys().(*syscall.Stat_t); s.Uid != 1234 || s.Gid != 5678 {
		t.Errorf("it belongs to %d:%d", s.Uid, s.Gid)
	}
}

func TestAnotherWriterWins(t *testing.T) {
	for _, existed := range []bool{true, false} {
		t.Chdir(t.TempDir())
		if existed {
			create(t, "f", "before", 0o600)
		}
		f, err := safefile.Read("f")
		check(t, err)
		create(t, "f", "theirs", 0o600)
		if _, err := f.Replace([]byte("ours")); !errors.Is(err, safefile.ErrChanged) {
			t.Errorf("got %v, want ErrChanged", err)
		}
		want(t, map[string]string{"f": "-rw------- theirs"})
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	create(t, "f", "1", 0o444)
	f, err := safefile.Read("f")
	check(t, err)
	if _, err := f.Replace(nil); err == nil {
		t.Error("a read-only file was replaced")
	}
	want(t, map[string]string{"f": "-r--r--r-- 1"})

	check(t, syscall.Mkfifo("pipe", 0o600))
	check(t, os.Symlink("loop", "loop"))
	for _, path := range []string{"pipe", "loop", "."} {
		if _, err := safefile.Read(path); err == nil {
			t.Errorf("%s was read", path)
		}
	}
}
