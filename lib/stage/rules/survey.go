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
)

// A Survey is all that a server lists: the JSON text of each entry.
type Survey map[mcp.List][]string

// Look starts a server, reads its lists and ends it.
func Look(ctx context.Context, server rpc.End, info mcp.Implementation) (Survey, error) {
	session, err := mcp.Dial(ctx, server, info, nil)
	if err != nil {
		return nil, err
	}
	defer func() { session.End(context.Cause(ctx)) }()
	survey := Survey{}
	for _, list := range mcp.Lists {
		if survey[list], err = session.List(ctx, list); err != nil {
			return nil, err
		}
	}
	return survey, nil
}

// Explain writes a line for each entry of s: the verdict, the name and the rule.
func (r *Rules) Explain(s Survey, out io.Writer) error {
	j, e := r.newJudge(), r.current.Load()
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, list := range mcp.Lists {
		for _, entry := range s[list] {
			name, v := j.judgeEntry(e, list, entry)
			word := "deny"
			if v.Allowed {
				word = "allow"
			}
			// The server chose the name, and must not get to write to the terminal.
			fmt.Fprintf(w, "%s\t%s\t%s\n", word, strings.Trim(strconv.Quote(ruleName(list, name)), `"`), cmp.Or(v.Rule, "no rule applies"))
		}
		j.warn(e, kindOf(list), s[list] != nil)
	}
	return w.Flush()
}

func ruleName(list mcp.List, name string) string {
	if kind := kindOf(list); kind != Tool || strings.Contains(name, ":") {
		return kind.String() + ":" + name
	}
	return name
}

// Starter returns a rule file that allows all of s but the tools that look able to run code.
func (s Survey) Starter() string {
	var lines []string
	variable := regexp.MustCompile(`\{[^}]*\}`)
	for _, list := range mcp.Lists {
		for _, entry := range s[list] {
			name, value := raw.String(entry, list.Key), 1
			if name == "" || !plain(name) { // no rule can allow it
				continue
			}
			if list == mcp.Tools && RunsCode(entry) {
				diag.Printf("%q looks able to run code, and is set to 0", name)
				value = 0
			}
			parts := []string{name}
			if list == mcp.Templates {
				parts = variable.Split(name, -1)
			}
			name = globOf(parts)
			lines = append(lines, fmt.Sprintf("\n  %s: %d", raw.Quote(ruleName(list, name)), value))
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

// Create writes a new rule file, and never replaces one.
func Create(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists and was left alone; edit it, or name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
