package rules

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
)

// maxRules is as many as -init can write for one list.
const maxRules = mcp.MaxEntries

var errNoFile = errors.New("there is no rule file")

func readFile(path string) (string, error) {
	text, err := textfile.ReadJSON(path)
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("%w %s; write one with 'mcp-filter -init -allow %[2]s -- SERVER'", errNoFile, path)
	}
	return strings.TrimSpace(string(text)), err
}

// addFile adds the rules of a file, whose text is valid JSON.
func (s *set) addFile(path, text string) error {
	if text[0] != '{' && text[0] != '[' {
		return fmt.Errorf(`%s must hold {"tool": 1, "other": 0} or a list of names`, path)
	}
	list, count := s.addList("not named in "+path), 0
	add := func(name, value string) error {
		count++
		if count > maxRules || len(name) > maxName {
			return fmt.Errorf("%s is over the limit of %d rules of 64 KiB; a glob can stand for many names",
				path, maxRules)
		}
		return s.addRule(list, path, name, value)
	}
	for item := range raw.Items(text) {
		if item[0] != '"' {
			return fmt.Errorf("%s: %.40s is not a name in quotes", path, item)
		}
		if err := add(raw.String(item), "1"); err != nil {
			return err
		}
	}
	for name, value := range raw.Members(text) {
		if err := add(name, value); err != nil {
			return err
		}
	}
	return nil
}

// addRule adds one member of a file. Value is its JSON text.
func (s *set) addRule(list *allowList, path, name, value string) error {
	word := strings.TrimSuffix(strings.Trim(value, `"`), ".0")
	allowed, err := strconv.ParseBool(word)
	asks, shown := strings.EqualFold(word, "ask"), ""
	switch {
	case asks:
		shown = `: "ask"`
	case err != nil:
		return fmt.Errorf(`%s: %q is set to %.40s; write 1 to allow it or 0 to deny it, or "ask"`, path, name, value)
	case !allowed:
		shown = ": 0"
	}
	p, err := parsePattern(name, fmt.Sprintf("%q%s in %s", name, shown, path))
	switch {
	case err != nil:
		return err
	case asks:
		list.allow[p.kind].add(p)
		s.addAsk(p)
	case allowed:
		s.addAllow(list, p)
	default:
		s.addDeny(p)
	}
	return nil
}
