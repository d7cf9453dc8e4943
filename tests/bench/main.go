// Bench measures the programs through the interfaces that users call, side by
// side with baselines and peers in one run. Run it with make:
//
//	make bench                        all sections
//	make bench BENCH='targets exec'   some
//
// Each file adds its sections to the list from an init function.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// sections holds each measurement by its name. It prints through row, and gives up through check.
var sections = map[string]func(){}

var (
	table   = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	root    string // the checkout
	scratch string // a folder that is removed at the end; also HOME
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	names := os.Args[1:]
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(sections))
	}
	for _, name := range names {
		if sections[name] == nil {
			log.Fatalf("no section %q; there are %q", name, slices.Sorted(maps.Keys(sections)))
		}
	}
	leaveNetwork()
	if err := run(names); err != nil {
		log.Fatal(err)
	}
}

// offline is set in the environment of a run that has only loopback.
const offline = "MCPIPE_BENCH_OFFLINE"

// leaveNetwork runs the benchmark again with only loopback, where that is
// possible, since the peers listen on every interface.
func leaveNetwork() {
	enter := []string{"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
	if os.Geteuid() != 0 {
		enter = slices.Insert(enter, 1, "--map-root-user")
	}
	if os.Getenv(offline) != "" || exec.Command(enter[0], append(enter[1:], "true")...).Run() != nil {
		return
	}
	cmd := exec.Command(enter[0], slices.Concat(enter[1:], os.Args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), offline+"=1"), os.Stdout, os.Stderr
	_ = cmd.Run()
	os.Exit(cmd.ProcessState.ExitCode())
}

func run(names []string) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause
		default:
			panic(cause)
		}
	}()
	tools := filepath.Dir(must(os.Executable()))
	root, scratch = filepath.Join(tools, "..", ".."), must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(scratch)
	path := []string{filepath.Join(root, "bin"), tools, filepath.Join(root, "tests", "node_modules", ".bin"), os.Getenv("PATH")}
	check(os.Setenv("PATH", strings.Join(path, string(filepath.ListSeparator))))
	check(os.Setenv("HOME", scratch))
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"} {
		check(os.Unsetenv(variable))
	}
	for _, name := range names {
		fmt.Printf("\n== %s\n", name)
		sections[name]()
		check(table.Flush())
	}
	return nil
}

type failure struct{ error }

// check ends the run on an error, after deferred calls have cleaned up.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// row prints a line of the section's table, with numbers to three figures.
func row(cells ...any) {
	for _, cell := range cells {
		switch v := cell.(type) {
		case float64:
			fmt.Fprint(table, figure(v))
		case time.Duration:
			fmt.Fprint(table, figure(v.Seconds()*1e3), " ms")
		default:
			fmt.Fprint(table, v)
		}
		fmt.Fprint(table, "\t")
	}
	fmt.Fprintln(table)
}

func figure(v float64) string {
	switch {
	case v >= 100:
		return fmt.Sprintf("%.0f", v)
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

// median returns the middle of n results of measure.
func median[T ~int64 | ~float64](n int, measure func() T) T {
	results := make([]T, n)
	for i := range results {
		results[i] = measure()
	}
	slices.Sort(results)
	return results[n/2]
}

// timed returns the median time of n runs of do.
func timed(n int, do func()) time.Duration {
	return median(n, func() time.Duration {
		start := time.Now()
		do()
		return time.Since(start)
	})
}

// output runs a command, which must succeed, in the scratch folder.
func output(stdin string, argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = scratch, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s", cmd, err, &stderr))
	}
	return string(out)
}

// write makes a file in the scratch folder, and returns its path.
func write(name, text string) string {
	path := filepath.Join(scratch, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// installed reports whether a program is there, and says in the table if it is not.
func installed(program string) bool {
	_, err := exec.LookPath(program)
	if err != nil {
		row(program, "not installed")
	}
	return err == nil
}
