//go:build linux || darwin

package workspace_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"mcpipe/tests/harness"
)

func TestNamedPipeIsNotWaitedFor(t *testing.T) {
	s := open(t, nil)
	harness.Check(t, unix.Mkfifo(s.path("pipe"), 0o600))
	s.refuse("read_text_file", `{"path":"pipe"}`, "not a regular file")
}

func TestFileToolsFollowAReplacedFolder(t *testing.T) {
	s := open(t, []string{"f", "old"})
	s.want("read_text_file", `{"path":"f"}`, "old")
	harness.Check(t, os.Rename(s.dir, s.dir+".old"))
	harness.Check(t, os.Symlink(s.dir+".old", s.dir))
	s.refuse("read_text_file", `{"path":"f"}`, "replaced by a link")
	harness.Check(t, os.Remove(s.dir))
	harness.Check(t, os.Mkdir(s.dir, 0o755))
	s.call("write_file", `{"path":"f","content":"new"}`)
	s.want("run_command", `{"command":"cat f"}`, "new\n[exit code 0]")
}

func TestModeAndAttributesStay(t *testing.T) {
	s := open(t, []string{"f", "a"})
	const mode = 0o750 | os.ModeSetuid
	harness.Check(t, os.Chmod(s.path("f"), mode))
	harness.Check(t, os.Link(s.path("f"), s.path("twin")))
	hasAttributes := unix.Setxattr(s.path("f"), "user.note", []byte("kept"), 0) == nil
	s.want("write_file", `{"path":"f","content":"b"}`, "f: wrote 1 bytes\n[the file had other hard links, which keep its old contents]")
	s.holds("twin", "a")
	if info, err := os.Stat(s.path("f")); err != nil || info.Mode() != mode {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
	if _, err := unix.Getxattr(s.path("f"), "user.note", nil); hasAttributes && err != nil {
		t.Errorf("the attribute is lost: %v", err)
	}
}
