//go:build unix

package run

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mcpipe/lib/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Enter()
	os.Exit(m.Run())
}

func shell(ctx context.Context, t *testing.T, script string, r Request) (Result, error) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	box, err := sandbox.New(sandbox.Config{Dir: t.TempDir()})
	if errors.Is(err, sandbox.ErrUnavailable) {
		box, err = sandbox.New(sandbox.Config{Backend: sandbox.None})
	}
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	r.Argv = []string{"/bin/sh", "-c", script}
	return Run(ctx, box, r)
}

func TestRun(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for _, c := range []struct {
		script         string
		r              Request
		stdout, stderr string
		code           int
	}{
		{"echo out; echo err >&2; exit 3", Request{}, "out\n", "err\n", 3},
		{"kill $$", Request{}, "", "", 143},
		{"[ -c /dev/stdin ] && cat", Request{}, "", "", 0},
		{"cat", Request{Stdin: new("héllo")}, "héllo", "", 0},
		{"cat", Request{Stdin: new("\xff\xfeh\x00\xe9\x00")}, "hé", "", 0},
		{"echo unread", Request{Stdin: &long}, "unread\n", "", 0},
		{`[ -t 0 -a -t 1 ] && printf '1%%\r\033[1mok\033[0m\n' >&2`, Request{Terminal: true}, "ok\n", "", 0},
		{"read answer </dev/tty || echo nobody", Request{Terminal: true}, "nobody\n", "", 0},
		{"cat", Request{Terminal: true, Stdin: new("once\n")}, "once\n", "", 0},
	} {
		got, err := shell(t.Context(), t, c.script, c.r)
		if err != nil || string(got.Stdout) != c.stdout || string(got.Stderr) != c.stderr || got.ExitCode != c.code {
			t.Errorf("%s: %q, %q, exit %d, %v", c.script, got.Stdout, got.Stderr, got.ExitCode, err)
		}
	}
}

func TestTimeout(t *testing.T) {
	if got, err := shell(t.Context(), t, "sleep 600", Request{Timeout: time.Millisecond}); err != nil || !got.TimedOut {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestProgressAndCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := shell(ctx, t, `printf '1%%\r2%%' >&2; sleep 600`, Request{Progress: func(p Progress) {
		if p.Line == "2%" {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestFloodCostsNoMemory(t *testing.T) {
	var start, before, after runtime.MemStats
	runtime.ReadMemStats(&start)
	if _, err := shell(t.Context(), t, "echo end", Request{}); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&before)
	forAnyCommand := before.TotalAlloc - start.TotalAlloc
	got, err := shell(t.Context(), t, "yes | head -c 100000000; echo end", Request{})
	runtime.ReadMemStats(&after)
	if err != nil || !got.Truncated || len(got.Stdout) > DefaultMaxOutput+100 || !strings.HasSuffix(string(got.Stdout), "y\nend\n") {
		t.Errorf("%d bytes, truncated %t, %v", len(got.Stdout), got.Truncated, err)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > forAnyCommand+10<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestCutKeepsBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks, room := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("aé世\n")))).Draw(t, "chunks"), rapid.IntRange(1, 60).Draw(t, "room")
		c := capture{limit: room}
		for _, chunk := range chunks {
			_, _ = c.Write([]byte(chunk))
		}
		all := strings.Join(chunks, "")
		text, cut := c.text(room)
		head, rest, marked := strings.Cut(string(text), "[...")
		_, tail, _ := strings.Cut(rest, "...]\n")
		if cut != (len(all) > room) || marked != cut || !cut && head != all || !utf8.Valid(text) || len(head)+len(tail) > room+1 ||
			!strings.HasPrefix(all, strings.TrimSuffix(head, "\n")) || !strings.HasSuffix(all, tail) {
			t.Fatalf("%q became %q", all, text)
		}
	})
}

func plain(chunks ...string) string {
	var out strings.Builder
	screen := NewScreen(&out)
	for _, chunk := range chunks {
		_, _ = screen.Write([]byte(chunk))
	}
	screen.Flush()
	return out.String()
}

func TestScreen(t *testing.T) {
	for drawn, want := range map[string]string{
		"\x1b[1;31mred\x1b(B\x1b[m\r\n":                "red\n",
		"working 50%\r\x1b[Kdone\r\n":                  "done\n",
		"N\bNA\bA _\bé":                                "NA é",
		"\x1b]8;;file:x\x1b\\link\x1b]8;;\a\x1b[2Cend": "link  end",
		strings.Repeat("é", 3*maxLine):                 strings.Repeat("é", 3*maxLine),
	} {
		if got := plain(drawn); got != want {
			t.Errorf("%.40q gave %.40q", drawn, got)
		}
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("\x1b[3", "1m\xc3\xa9\r\x1b[2K\x1b]0;t\a\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		if got := plain(a, b); got != plain(a+b) || !utf8.ValidString(got) || strings.ContainsAny(got, "\x1b\r\b\x00") {
			t.Errorf("got %q", got)
		}
	})
}

func TestBinaryIsKeptWhole(t *testing.T) {
	input := strings.Repeat("a", 2*sniffLength) + "\xff\x01" + strings.Repeat("a", DefaultMaxOutput)
	got, err := shell(t.Context(), t, "cat", Request{Stdin: &input, MaxBinary: 1 << 20})
	if err != nil || !got.Binary || got.Truncated || string(got.Stdout) != input {
		t.Errorf("%d bytes, binary %t, truncated %t, %v", len(got.Stdout), got.Binary, got.Truncated, err)
	}
}

func TestTextThatIsNotUTF8(t *testing.T) {
	got, err := shell(t.Context(), t, "cat", Request{Stdin: new("caf\xe9 \uFFFDé\r\n")})
	if err != nil || got.Binary || string(got.Stdout) != "caf\\xe9 \uFFFDé\r\n" || string(got.Exact) != "caf\xe9 \uFFFDé\r\n" || got.Hint == "" {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, lines := range []int{50, 5000} {
		got, err = shell(t.Context(), t, "cat", Request{Stdin: new(strings.Repeat("\xe0\xe1\xe2\xe3\xe4\xe5\xe6\n", lines)), MaxOutput: 1000})
		if n := len(got.Stdout); err != nil || !got.Truncated || n < 500 || n > 1100 || !utf8.Valid(got.Stdout) || got.Exact != nil {
			t.Errorf("%d lines gave %d bytes, truncated %t, %v", lines, n, got.Truncated, err)
		}
	}
}
