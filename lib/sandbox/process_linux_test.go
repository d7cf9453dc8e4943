package sandbox

import (
	"bufio"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// detach leaves two processes that hold the output open, one in a new session.
const detach = `trap '' TERM HUP; (sleep 600 &); (setsid sh -c 'echo >$TMPDIR/up; exec sleep 600' &); until [ -e $TMPDIR/up ]; do :; done; echo ready`

func TestNothingOutlivesTheCommand(t *testing.T) {
	each(t, func(s scene) { s.prints(s.open(Config{}), detach, "ready") }, Landlock, Namespaces, None)
}

func TestKill(t *testing.T) {
	each(t, func(s scene) {
		p, out := s.start(s.open(Config{}), "/bin/sh", "-c", detach+"; sleep 600")
		_, _ = bufio.NewReader(out).ReadString('\n')
		p.Kill()
		_, _ = io.ReadAll(out)
		if code := p.Wait().Code; code != 137 {
			s.Errorf("exit %d", code)
		}
	}, Landlock, Namespaces, None)
}

func TestSignalCanBeHandled(t *testing.T) {
	both(t, func(s scene) {
		p, out := s.start(s.open(Config{}), "/bin/sh", "-c", "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done")
		_, _ = bufio.NewReader(out).ReadString('\n')
		p.Signal(syscall.SIGTERM)
		if code := p.Wait().Code; code != 7 {
			s.Errorf("exit %d", code)
		}
	})
}

func TestSignalsWithin(t *testing.T) {
	everyABI(t, func(s scene) {
		box := s.open(Config{})
		s.prints(box, "sleep 600 & kill -9 $!; wait $! 2>/dev/null; echo $?", "137")
		if s.backend == Landlock {
			s.refuses(box, "kill -0 $PPID")
		}
	})
}

func TestLimits(t *testing.T) {
	both(t, func(s scene) {
		for _, c := range []struct {
			limits       Limits
			script, want string
		}{
			{Limits{MaxProcesses: 3}, "sleep 600 & sleep 600 & sleep 600 & wait", "max_processes (3)"},
			{Limits{MaxProcesses: 3}, "sleep 0.1 & sleep 0.1 & wait", ""},
			{Limits{MemoryMB: 24}, "for i in 1 2 3 4; do dd if=/dev/zero bs=10M | sleep 600 & done; wait", "memory_mb (24)"},
		} {
			if out, exit := s.run(s.open(Config{Limits: c.limits}), "/bin/sh", "-c", c.script); exit.Limit != c.want {
				s.Errorf("%s: %+v, %q", c.script, exit, out)
			}
		}
	})
	s := newScene(t, Auto)
	if _, exit := s.run(s.open(Config{Limits: Limits{CPUSeconds: 1}}), "/bin/sh", "-c", "while :; do :; done"); !strings.HasPrefix(exit.Limit, "cpu_seconds") {
		t.Errorf("got %+v", exit)
	}
}

// Each command's orphans are its own, however they hide, and the commands beside it go on.
func TestCommandsEndApart(t *testing.T) {
	each(t, func(s scene) {
		box := s.open(Config{})
		const orphan = `(env -i setsid sh -c 'echo $$; exec sleep 600' &); exec sleep 600`
		first, out := s.start(box, "/bin/sh", "-c", orphan)
		pid, _ := bufio.NewReader(out).ReadString('\n')
		s.prints(box, detach, "ready")
		s.prints(box, "test -e /proc/"+strings.TrimSpace(pid), "")
		first.Kill()
		first.Wait()
		s.refuses(box, "test -e /proc/"+strings.TrimSpace(pid))
	}, Landlock, Namespaces, None)
}

func TestKilledSupervisorIsReplaced(t *testing.T) {
	both(t, func(s scene) {
		box := s.open(Config{})
		p, _ := s.start(box, "/bin/sh", "-c", "exec sleep 600")
		box.enforcer.client.Close()
		if code := p.Wait().Code; code != 137 {
			s.Errorf("exit %d", code)
		}
		for !box.enforcer.client.Ended() {
			runtime.Gosched()
		}
		s.prints(box, "cat file", "text")
		s.refuses(box, "cat ../secret")
	})
}

func TestCannotStart(t *testing.T) {
	s := newScene(t, None)
	box := s.open(Config{})
	for want, argv := range map[string][]string{
		"no such file": {s.work + "/absent"}, "permission denied": {s.work + "/file"}, "NUL": {"/bin/sh", "a\x00"},
		"as stdin": {"/bin/sh", strings.Repeat("a", MaxArguments-100)}, "2 MiB": {"/bin/sh", strings.Repeat("a", MaxArguments)},
	} {
		_, err := box.Start(Command{Argv: argv})
		wantError(t, err, want)
	}
}

func TestNothingPassesToTheNextCommand(t *testing.T) {
	each(t, func(s scene) {
		box := s.open(Config{})
		const script = `echo $PPID; for fd in 3 4 5 6 7 8 9; do if (: <&$fd) 2>/dev/null; then echo open $fd; fi; done`
		first, _ := s.run(box, "/bin/sh", "-c", script)
		killed, _ := s.start(box, "/bin/sh", "-c", "sleep 600")
		killed.Kill()
		killed.Wait()
		killed.Kill() // too late, and no business of the next command
		s.prints(box, script, strings.Fields(first)[0])
	}, Landlock, Namespaces, None)
}
