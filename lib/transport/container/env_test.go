package container

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestEnvFileAsEditorsSaveIt(t *testing.T) {
	for _, text := range []string{"\ufeffA=é\r\n", "\xff\xfeA\x00=\x00\xe9\x00\r\x00\n\x00"} {
		path := filepath.Join(t.TempDir(), ".env")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadEnvFile(path); err != nil || !slices.Equal(got, []string{"A=é"}) {
			t.Errorf("%q gives %q (%v)", text, got, err)
		}
	}
}
