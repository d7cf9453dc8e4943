package helptext

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// programs are well-known commands whose names are not also common words.
const programs = "jq yq rg ripgrep git gh curl wget ffmpeg ffprobe tar sed awk grep dd ls cp mv rm du wc xz gzip zip unzip xargs " +
	"ssh sftp scp rsync openssl gpg docker kubectl helm npm npx node cargo rustc pip python python3 perl ruby java javac mvn " +
	"gcc gdb objdump nm psql sqlite3 systemctl journalctl busybox bash hugo gofmt fd bat tmux vim apt dpkg"

// TestNoCommandIsNamed looks at every identifier and literal of the package.
func TestNoCommandIsNamed(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no source: %v", err)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, tok, text := s.Scan(); tok != token.EOF; _, tok, text = s.Scan() {
			if mentions(text, programs) {
				t.Errorf("%s names a command in %s", path, text)
			}
		}
	}
}

// TestNameDoesNotMatter also covers commands whose names are common words.
func TestNameDoesNotMatter(t *testing.T) {
	for _, s := range samples(t) {
		own := firstWord(s.name())
		want := Parse(s.name(), s.parts["help"])
		for name := range strings.SplitSeq(programs+" find sort make head tail diff patch watch", " ") {
			got := Parse(strings.Replace(s.name(), own, name, 1), renamed(s.parts["help"], own, name))
			if diff := cmp.Diff([]any{want.Options, want.Positionals, want.Commands}, []any{got.Options, got.Positionals, got.Commands}); diff != "" {
				t.Errorf("%s, when called %s:\n%s", s.path, name, diff)
			}
		}
	}
}

// renamed changes the name where it starts a line or follows a label.
func renamed(text, old, name string) string {
	return strings.NewReplacer(": "+old+" ", ": "+name+" ", "  "+old+" ", "  "+name+" ", "\n"+old+" ", "\n"+name+" ").Replace(text)
}
