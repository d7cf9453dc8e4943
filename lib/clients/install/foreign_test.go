package install

import (
	"testing"

	"mcpipe/lib/clients"
)

func TestSpacesAndSlashesNameNoFile(t *testing.T) {
	for arg, want := range map[string]string{" ": "", " /": "", ` \ `: "", " / /": "", ".": "."} {
		r := resolver{host: clients.Host{Dir: t.TempDir()}}
		r.findRelative(arg)
		if r.Relative != want {
			t.Errorf("%q names %q, want %q", arg, r.Relative, want)
		}
	}
}
