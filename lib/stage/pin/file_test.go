package pin

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzFile checks that any text is refused or read, and that what is read can be written and read again.
func FuzzFile(f *testing.F) {
	f.Add("\ufeff{\"format\":1,\r\n\"tools\":[{\"name\":\"a\"},{\"x\":1,\"name\":\"a\"},7,]} // pins")
	f.Add(`{"format":1,"instructions":["a\u200b"],"instructions_partial":true,"unlisted_servers":["b"]}`)
	path := filepath.Join(f.TempDir(), "pins")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		first, err := readRecord(path)
		if err != nil {
			return
		}
		if err := first.write(path); err != nil {
			t.Fatal(err)
		}
		second, err := readRecord(path)
		if err != nil || diff(first, second) != "" {
			t.Fatal(err, diff(first, second))
		}
	})
}
