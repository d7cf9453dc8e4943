// Mcp-filter decides what passes between an MCP client and a server.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/limit"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/transport/child"
)

const name = "mcp-filter"

func main() {
	app.Main(app.Program{
		Name:    name,
		Summary: "Decide which tools, prompts and resources of an MCP server a client may use.",
		Usage:   []string{"[OPTION]... -- NEXT...", "-init [-allow FILE] -- NEXT...", "[RULE]... < MESSAGES"},
		Flags:   flags.Filter(),
		Run:     run,
	})
}

func run(c *app.Context) error {
	if err := cmp.Or(checkFiles(c), checkMode(c)); err != nil {
		return err
	}
	if c.Bool("init") {
		return starter(c)
	}
	config := rules.Config{Only: c.StringSlice("only"), Deny: c.StringSlice("deny"), ReadOnly: c.Bool("read-only")}
	if _, err := rules.New(config); err != nil {
		return app.Usagef("%v", err)
	}
	config.File = c.String("allow")
	judge, err := rules.New(config)
	switch {
	case err != nil:
		return err
	case c.Bool("explain"):
		survey, err := look(c)
		if err != nil {
			return err
		}
		return judge.Explain(survey, os.Stdout)
	case c.Next == nil && c.Operands == nil:
		return c.Filter(func() error { return judge.Pipe(os.Stdin, os.Stdout, c.Limit()) })
	}
	return serve(c, judge)
}

func checkFiles(c *app.Context) error {
	for _, flag := range []string{"audit", "trace"} {
		if c.IsSet(flag) && filepath.Clean(c.String(flag)) == filepath.Clean(c.String("allow")) {
			return app.Usagef("-%s would write into the rules; give it a file of its own", flag)
		}
	}
	return nil
}

// checkMode refuses the flags that would have no effect.
func checkMode(c *app.Context) error {
	refuse := func(why string, flags ...string) error {
		if i := slices.IndexFunc(flags, c.IsSet); i >= 0 {
			return app.Usagef("-%s %s", flags[i], why)
		}
		return nil
	}
	switch {
	case c.Bool("init"):
		return refuse("does nothing with -init; leave it out, and edit the file", "only", "deny", "read-only", "explain")
	case c.Next == nil && c.Operands == nil:
		return refuse("needs a server; name it after --", "fold", "timeout", "max-output", "audit", "trace", "modern")
	}
	return nil
}

func server(c *app.Context) (rpc.End, error) {
	next, err := c.Child()
	return era.Stage(next.Open, era.Options{Modern: c.Bool("modern")}), err
}

func serve(c *app.Context, judge *rules.Rules) error {
	end, err := server(c)
	if err != nil {
		return err
	}
	log, err := audit.Open(c.String("audit"))
	if err != nil {
		return err
	}
	defer log.Close()
	if err := child.Protect(c.String("allow"), c.String("audit"), c.String("trace")); err != nil {
		return err
	}
	trace, err := audit.Trace(c.String("trace"))
	if err != nil {
		return err
	}
	var folding rpc.Stage
	if c.Bool("fold") {
		folding = fold.Stage
	}
	limits := limit.Options{Timeout: c.Time("timeout"), MaxOutput: c.Size("max-output")}
	return c.Serve(rpc.Chain(
		trace,
		folding,
		fold.Around(log.Stage(judge.Ruling), judge.Stage(), limit.New(limits)),
	).To(end))
}

func look(c *app.Context) (rules.Survey, error) {
	end, err := server(c)
	if err != nil {
		return nil, err
	}
	return rules.Look(c.Ctx, fold.Unfold().To(end), app.Info(name))
}

func starter(c *app.Context) error {
	file := c.String("allow")
	if file == "" && len(c.Operands) == 1 && c.Next != nil {
		file, c.Operands = c.Operands[0], nil
	}
	survey, err := look(c)
	if err != nil {
		return err
	}
	if file == "" {
		_, err := fmt.Print(survey.Starter())
		return err
	}
	if err := rules.Create(file, survey.Starter()); err != nil {
		return err
	}
	app.Logf("wrote %s", file)
	return nil
}
