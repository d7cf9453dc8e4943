package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// Scripts runs each testscript session in dir, with a scratch HOME in
// $WORK/.home, the checkout in $ROOT, and two more commands:
//
//	[!] json PATH [WANT]     stdout, as an array of its lines, has WANT (or anything) at a gjson path
//	status N COMMAND ARG...  like exec, for a command that must exit with N
func Scripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"json": checkJSON, "status": checkStatus},
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(append(env.Vars, Env(home)...), "ROOT="+Root())
			return os.Mkdir(home, 0o700)
		},
	})
}

func checkJSON(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 1 && len(args) != 2 {
		ts.Fatalf("usage: json PATH [WANT]")
	}
	lines := "[" + strings.ReplaceAll(strings.TrimSpace(ts.ReadFile("stdout")), "\n", ",") + "]"
	if !gjson.Valid(lines) {
		ts.Fatalf("stdout is not lines of JSON")
	}
	got := gjson.Get(lines, args[0])
	if holds := got.Exists() && (len(args) == 1 || got.String() == args[1]); holds == negated {
		ts.Fatalf("%s is %q", args[0], got.Raw)
	}
}

func checkStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N COMMAND ARG...")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
