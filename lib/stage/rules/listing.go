package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/internal/access"
)

// A Listing is all that a server lists: the JSON text of each entry.
type Listing map[mcp.List][]string

// ReadListing starts a server, reads its lists and ends it.
func ReadListing(ctx context.Context, server rpc.End, info mcp.Implementation) (Listing, error) {
	session, err := mcp.Dial(ctx, server, info, nil)
	if err != nil {
		return nil, err
	}
	defer func() { session.End(context.Cause(ctx)) }()
	listing := Listing{}
	for _, list := range mcp.Lists {
		listing[list], err = session.List(ctx, list)
		if err != nil {
			return nil, err
		}
	}
	return listing, nil
}

// Explain writes a line for each entry of a listing: the verdict, the name and
// the rule. Withheld returns why another stage would withhold a tool, or "".
func (r *Rules) Explain(listing Listing, withheld func(definition string) string, out io.Writer) error {
	j, s := r.NewJudge(), r.current.Load()
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, list := range mcp.Lists {
		for _, entry := range listing[list] {
			name, v := j.judgeEntry(s, list, entry)
			if v.Allowed && list == mcp.Tools {
				reason := withheld(entry)
				v = v.and(Verdict{Allowed: reason == "", Rule: reason})
			}
			word, rule := "allow", cmp.Or(v.Rule, "no rule applies")
			if !v.Allowed {
				word = "deny"
			} else if v.Ask != "" {
				word, rule = "ask", v.Ask
			}
			// The server chose the name, and must not get to write to the terminal.
			fmt.Fprintf(w, "%s\t%s\t%s\n", word, strings.Trim(strconv.Quote(ruleName(list, name)), `"`), rule)
		}
		j.warnUseless(s, kindOf(list))
	}
	return w.Flush()
}

func ruleName(list mcp.List, name string) string {
	if kind := kindOf(list); kind != access.Tool || strings.Contains(name, ":") {
		return kind.String() + ":" + name
	}
	return name
}

// Starter returns a rule file that allows all of l but the tools that look able
// to run code. It leaves out help and views, which follow their tools.
func (l Listing) Starter() string {
	var lines []string
	variable := regexp.MustCompile(`\{[^}]*\}`)
	views := map[string]bool{}
	for _, tool := range l[mcp.Tools] {
		views[viewOf(tool)] = true
	}
	for _, list := range mcp.Lists {
		for _, entry := range l[list] {
			name, value := raw.String(entry, list.Key), 1
			if name == "" || !plain(name) { // no rule can allow it
				continue
			}
			parts := []string{name}
			switch {
			case list == mcp.Resources && (views[name] || helpOwner(name) != ""):
				continue
			case list == mcp.Templates:
				parts = variable.Split(name, -1)
			case list == mcp.Tools && RunsCode(entry):
				diag.Printf("%q looks able to run code, and is set to 0", name)
				value = 0
			}
			lines = append(lines, fmt.Sprintf("\n  %s: %d", raw.Quote(ruleName(list, globOf(parts))), value))
		}
	}
	return "{" + strings.Join(lines, ",") + "\n}\n"
}

// globOf returns the pattern for texts with anything between each and the next.
func globOf(texts []string) string {
	if len(texts) == 1 && !strings.ContainsAny(texts[0], globChars) {
		return texts[0]
	}
	literal := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]", `\`, `\\`)
	for i, text := range texts {
		texts[i] = literal.Replace(text)
	}
	return strings.Join(texts, "*")
}

// Create writes a new rule file, and never replaces one. If it fails, it leaves no file.
func Create(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists and was left alone; edit it, or name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err := cmp.Or(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
