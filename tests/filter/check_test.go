package filter_test

import (
	"path/filepath"
	"testing"

	h "mcpipe/tests/harness"
)

// shell returns a -check that gives script to sh, with the call's params in $p.
func shell(t *testing.T, script string) string {
	return `sh "` + filepath.ToSlash(file(t, "read -r p\n"+script)) + `"`
}

func TestAProgramDecides(t *testing.T) {
	t.Parallel()
	log, record := file(t, ""), file(t, "")
	s := open(t, "-deny", "count", "-audit", log, "-check", shell(t, `case $p in
		*'"text":"fine"'*|*second*) echo not for the client ;;
		*slow*) sleep 600 ;;
		*quiet*) exit 3 ;;
		*) echo "no: $p" >&2; exit 1 ;;
		esac`), "-check", shell(t, `case $p in *second*) exit 1 ;; esac`), "--", "mock", "-record", record)
	s.Send(h.Call(`"held"`, "echo", `{"text":"slow"}`))
	h.Want(t, s.Ask(h.Call("1", "echo", `{"text":"fine"}`)), text, "fine")
	s.Send(cancel(`"held"`))
	for arguments, says := range map[string]string{
		`{"text":"bad"}`:               `-check: no: {"name":"echo","arguments":{"text":"bad"}} (exit status 1)`,
		`{"text":"quiet"}`:             "exit status 3",
		`{"text":"second"}`:            "did not allow",
		`{"text":"bad","text":"fine"}`: "twice",
		`{"text":"fine","Text":"bad"}`: "twice",
		`"{\"text\":\"bad\"}"`:         "must be an object",
	} {
		wantError(t, s.Ask(h.Call("2", "echo", arguments)), says)
	}
	wantError(t, s.Ask(h.Call("2", "echo", `{"text":"fine"}`, `"Arguments":{"text":"bad"}`)), "oddly spelt")
	wantError(t, s.Ask(h.Call("2", "count", "{}")), "-deny")
	h.Want(t, s.Ask(h.Request("3", "prompts/get", `{"name":"greet"}`)), "result.messages.#", "1")
	s.Finish()
	for _, word := range []string{"bad", "slow", "quiet", "second"} {
		wantNotIn(t, read(t, record), word)
	}
	h.Want(t, entries(t, log), `#(verdict=="allow")#.[outcome,approval]`, `[["ok","check"],["cancelled"],["ok"]]`)
}

func TestACheckThatFailsToRunDenies(t *testing.T) {
	t.Parallel()
	s := open(t, "-check", shell(t, "sleep 600"), "-timeout", "20ms", "--", "mock")
	wantError(t, s.Ask(h.Call("1", "echo", "{}")), "-check timed out")
	wantError(t, open(t, "-check", "no-such-program", "--", "mock").Ask(h.Call("1", "echo", "{}")), "is denied: -check")
}
