package proc

import (
	"strings"
	"testing"
)

func TestBatchCommandLine(t *testing.T) {
	for arg, want := range map[string]string{
		"install":       `install`,
		"":              `""`,
		"db?a=1&echo.X": `"db?a=1&echo.X"`,
		"pkg@^1.2":      `"pkg@^1.2"`,
		"%USERNAME%":    `"%MCPIPE_PERCENT%USERNAME%MCPIPE_PERCENT%"`,
		`C:\a b\`:       `"C:\a b\\"`,
		`{"a":"b\"} &`:  `"{\"a\":\"b\\\"} &"`,
	} {
		got, err := batchCommandLine(`C:\Program Files\npx.cmd`, []string{arg})
		if err != nil || !strings.HasSuffix(got, ` /c ""C:\Program Files\npx.cmd" `+want+`"`) {
			t.Errorf("%q gives %s, %v; want %s", arg, got, err, want)
		}
	}
	for arg, want := range map[string]string{
		"a\nb":        "a line break",
		`5" disk`:     "unpaired",
		`{"u":"a&b"}`: "'&' between",
	} {
		_, err := batchCommandLine("npx.cmd", []string{"-y", arg})
		if err == nil || !strings.Contains(err.Error(), "argument 2 of npx.cmd") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want %s", arg, err, want)
		}
	}
}

// FuzzBatchCommandLine reads the line as cmd.exe does. No operator may stand outside quotes.
func FuzzBatchCommandLine(f *testing.F) {
	f.Add(`a"b"c&d`, `"\"|`)
	f.Fuzz(func(t *testing.T, first, second string) {
		line, err := batchCommandLine("x.cmd", []string{first, second})
		if err != nil {
			return
		}
		_, line, _ = strings.Cut(line, `/c "`)
		line = strings.ReplaceAll(line[:len(line)-1], "%"+percentVariable+"%", "")
		for i, part := range strings.Split(line, `"`) {
			if strings.ContainsAny(part, "%\r\n") || i%2 == 0 && strings.ContainsAny(part, "&|<>^") {
				t.Fatalf("cmd.exe would act on %q in %s", part, line)
			}
		}
	})
}

func TestBatchFilesAreKnownHoweverTheyAreSpelt(t *testing.T) {
	for path, want := range map[string]bool{
		"npx.cmd": true, "RUN.BAT": true, "npx.cmd .": true, "node.exe": false, "cmd": false, "a.cmd.exe": false,
	} {
		if got := isBatchFile(path); got != want {
			t.Errorf("isBatchFile(%q) = %t", path, got)
		}
	}
}
