package flags_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
)

// A help text that names a path must belong to a flag that is declared as one, and the reverse.
func TestPathFlagsSaySoInTheirHelp(t *testing.T) {
	placeholder := regexp.MustCompile("`(FILE|DIR|PATH)`")
	all := slices.Concat(flags.Filter(), flags.Exec(0), flags.Helpschema(), flags.SSE(flags.SSEDefaults{}),
		flags.HTTP(), flags.Docker(), flags.Registry())
	for _, flag := range all {
		usage := flag.(cli.DocGenerationFlag).GetUsage()
		if isPath := flags.Is(flag, flags.IsPath); isPath != placeholder.MatchString(usage) {
			t.Errorf("-%s has the help %q, and IsPath is %v", flag.Names()[0], usage, isPath)
		}
	}
}
