package gitdir

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/lib/internal/fspath"
)

// git runs the real one, which is the judge of every format here.
func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("this system has no git")
	}
	cmd := exec.Command("git", append([]string{"-c", "user.name=n", "-c", "user.email=n@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func write(t *testing.T, path, text string) string {
	if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
		t.Fatal("cannot write", path)
	}
	return path
}

func TestLayoutAndIndex(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		root, _ := fspath.Resolve(t.TempDir())
		main, linked := filepath.Join(root, "main"), filepath.Join(root, "linked")
		for _, name := range []string{"a", "dir/long name", "dir/longer", "later"} {
			write(t, filepath.Join(main, name), "1\n")
		}
		git(t, main, "init", "-q", "--object-format="+format)
		git(t, main, "add", "a", "dir")
		git(t, main, "commit", "-qm", "x")
		git(t, main, "worktree", "add", "-q", linked)
		repo, ok := Find(filepath.Join(linked, "dir"))
		files := repo.WorktreeFiles()
		if !ok || repo.Common != filepath.Join(main, ".git") || !repo.Confirmed() || files[0] != filepath.Join(linked, ".git") {
			t.Errorf("got %+v with %q", repo, files)
		}
		write(t, filepath.Join(root, "forged", ".git"), "gitdir: "+repo.Dir)
		if forged, _ := At(filepath.Join(root, "forged")); forged.Confirmed() {
			t.Error("a copied .git file is confirmed")
		}
		git(t, main, "add", "-N", "later") // which takes an extended entry
		write(t, filepath.Join(main, "a"), "1\r\n")
		repo, _ = At(main)
		for _, version := range []string{"3", "4"} {
			git(t, main, "update-index", "--index-version", version)
			var got string
			for e := range repo.Index() {
				if got += string(e.Path) + "\n"; e.Matches(filepath.Join(main, string(e.Path))) == (string(e.Path) == "later") {
					t.Errorf("%s is judged wrongly", e.Path)
				}
			}
			if want := git(t, main, "ls-files"); got != want {
				t.Errorf("version %s has %q, want %q", version, got, want)
			}
		}
	}
}

var configs = []string{
	"[core] pager = a\n", "[user]\r\n[core]\r\npager = a b \r\n", "[core]\n# a\\\npager = a\n", "[a]\nb = \\\n\n[CORE]\nPager=a\\",
	"[core]\nbare = a\\\n[user]\npager = a\n", "\ufeff[alias]\nname = \" a;\\\"\\t\" # b", "[remote.A]\nurl\n[x \"Y\\\"]\"]z=\n",
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	dir := t.TempDir()
	list := func(text string) string {
		return git(t, dir, "config", "-lz", "-f", write(t, filepath.Join(dir, "c"), text))
	}
	for _, text := range configs {
		config, valid := Parse(text)
		want := strings.Replace(list(text), "url\x00", "url\ntrue\x00", 1)
		if got := list(config.String()); !valid || got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestWithoutCredentials(t *testing.T) {
	const plain = "# mine\n[remote \"a\"]\nurl = ssh://git@example.com/r\n"
	got := WithoutCredentials(plain + `# https://decoy@example.com
		pushurl = https://decoy@example.com/r
		[url "https://me:decoy@example.com/"] insteadOf = a:
		[http "https://example.com"] extraHeader = Authorization: decoy
		[credential] helper = !echo decoy
		[sendemail] smtpPass = decoy`)
	if strings.Contains(got, "decoy") || strings.Count(got, "example.com") != 3 || WithoutCredentials(plain) != plain {
		t.Errorf("got %s", got)
	}
}

func FuzzConfig(f *testing.F) {
	for _, text := range configs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, valid := Parse(text)
		var whole string
		for _, s := range config {
			whole += s.Text
		}
		again, stillValid := Parse(config.String())
		if valid && (whole != text || !stillValid || again.String() != config.String()) {
			t.Errorf("it is kept as %q, and written as %q", whole, config.String())
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + strings.Repeat("\x00", 63) + "a\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		readIndex(bufio.NewReader(bytes.NewReader(data)), 20, func(e Entry) bool {
			if len(e.Path) > len(data) {
				t.Errorf("a path of %d bytes", len(e.Path))
			}
			return true
		})
	})
}
