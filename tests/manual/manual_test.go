//go:build unix

// Package manual_test keeps the manual true: its flags are the programs', and its examples run.
// The examples are for a Unix shell.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "./cmd/...", "./examples/embed") }

func TestExamplesRun(t *testing.T) { h.Scripts(t, "testdata") }

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(h.Root(), pattern))
	if h.Check(t, err); len(paths) == 0 {
		t.Fatal("nothing matches", pattern)
	}
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	h.Check(t, err)
	return string(text)
}

// find returns the first group of each match.
func find(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// flags returns those of a program and all its subcommands, by their help.
func flags(t *testing.T, program string, subcommand ...string) []string {
	t.Helper()
	out, err := h.Command(t, program, append(subcommand, "-help")...).Output()
	h.Check(t, err)
	var all []string
	for _, names := range find(`(?m)^  (-[\w-]+(?:, -[\w-]+)*)`, string(out)) {
		all = append(all, strings.Split(names, ", ")...)
	}
	for _, name := range find(`(?m)^  ([a-z][\w-]*)  `, string(out)) {
		all = append(all, flags(t, program, name)...)
	}
	return all
}

func TestEachProgramsPageHasItsFlags(t *testing.T) {
	for _, dir := range glob(t, "cmd/*") {
		program := filepath.Base(dir)
		page := read(t, filepath.Join(h.Root(), "man", program+".1.md"))
		for _, section := range []string{"NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS", "ENVIRONMENT", "EXIT STATUS", "EXAMPLES", "SEE ALSO"} {
			if !strings.Contains(page, "\n## "+section+"\n") {
				t.Errorf("the page of %s has no %s", program, section)
			}
		}
		has := flags(t, program)
		described := find(`\*\*(-[\w-]+)\*\*`, strings.Join(find(`(?m)^(\*\*-.*)\n: `, page), " "))
		for _, flag := range has {
			if !slices.Contains(described, flag) && flag != "-h" {
				t.Errorf("the page of %s does not describe %s", program, flag)
			}
		}
		for _, flag := range described {
			if !slices.Contains(has, flag) {
				t.Errorf("the page of %s describes %s, which its help lacks", program, flag)
			}
		}
	}
}

func pages(t *testing.T) []string { return append(glob(t, "man/*.md"), glob(t, "README.md")...) }

func TestReferencesLeadSomewhere(t *testing.T) {
	for _, path := range pages(t) {
		page := read(t, path)
		targets := find(`\]\(([^):#]+)[#)]`, page)
		for _, name := range find(`\*\*(mcp[\w-]*\*\*\(\d)\)`, page) {
			targets = append(targets, filepath.Join(h.Root(), "man", strings.Replace(name, "**(", ".", 1)+".md"))
		}
		for _, target := range targets {
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(path), target)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", filepath.Base(path), err)
			}
		}
	}
}

// TestShellExamplesAreSound checks the examples that need what a test may not have.
func TestShellExamplesAreSound(t *testing.T) {
	known := map[string][]string{}
	for _, dir := range glob(t, "cmd/*") {
		known[filepath.Base(dir)] = flags(t, filepath.Base(dir))
	}
	for _, path := range pages(t) {
		for _, script := range find("(?s)```sh\n(.*?)```", read(t, path)) {
			if out, err := h.Command(t, "sh", "-n", "-c", script).CombinedOutput(); err != nil {
				t.Errorf("%s: %s", filepath.Base(path), out)
			}
			script = regexp.MustCompile(`\\\n|'[^']*'|"[^"]*"|#.*`).ReplaceAllString(script, " ")
			for _, command := range regexp.MustCompile(`\n|\||;|&| -- `).Split(script, -1) {
				words := slices.DeleteFunc(strings.Fields(command), func(w string) bool { return strings.Contains(w, "=") && w[0] != '-' })
				for _, word := range words {
					flag, _, _ := strings.Cut(strings.Replace(word, "--", "-", 1), "=")
					if has := known[words[0]]; has != nil && len(flag) > 1 && flag[0] == '-' && !slices.Contains(has, flag) {
						t.Errorf("%s: %s has no %s", filepath.Base(path), words[0], flag)
					}
				}
			}
		}
	}
}

// cookbook is the page whose sessions need real toolchains and servers.
const cookbook = "mcpipe-cookbook.7.md"

func TestSessionsRun(t *testing.T) {
	for _, path := range pages(t) {
		if filepath.Base(path) == cookbook {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			playSessions(t, path, t.TempDir(), h.Env(t.TempDir()))
		})
	}
}

// playSessions runs each console block of a page in dir. A line that starts with
// "$ " is a command, and "> " continues it. The rest is its output, in which "..."
// stands for anything.
func playSessions(t *testing.T, page, dir string, env []string) {
	for _, block := range find("(?s)```console\n(.*?)```", read(t, page)) {
		script, want := parseSession(block)
		cmd := h.Command(t, "sh", "-c", script)
		cmd.Dir, cmd.Env = dir, env
		got, _ := cmd.CombinedOutput() // a failure may be what the example shows
		t.Logf("%s\nprinted\n%s", script, got)
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)), `\.\.\.`, `.*`)
		if !regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(strings.TrimSpace(string(got))) {
			t.Errorf("want\n%s", want)
		}
	}
}

func parseSession(block string) (script, output string) {
	continued := false
	for line := range strings.Lines(block) {
		if continued || strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "> ") {
			script += strings.TrimPrefix(strings.TrimPrefix(line, "$ "), "> ")
			continued = strings.HasSuffix(line, "\\\n") || strings.HasSuffix(line, "|\n")
		} else {
			output += line
		}
	}
	return script, output
}
