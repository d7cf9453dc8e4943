package rules

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
)

// maxRules is as many as -init can write for one list.
const maxRules = mcp.MaxEntries

func readFile(path string) (string, error) {
	text, err := textfile.ReadJSON(path)
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("there is no rule file %s; write one with 'mcp-filter -init -allow %s -- SERVER'", path, path)
	}
	return strings.TrimSpace(string(text)), err
}

// addFile adds the rules of a file, whose text is valid JSON. A file always
// governs tools, and the other kinds once it names one of them.
func (s *set) addFile(path, text string) error {
	list := &allowList{absent: "not named in " + path}
	list.governs[Tool] = true
	s.lists = append(s.lists, list)
	count := 0
	add := func(name string, allowed bool) error {
		if count++; count > maxRules || len(name) > maxName {
			return fmt.Errorf("%s is over the limit of %d rules of 64 KiB; a glob can stand for many names", path, maxRules)
		}
		rule := fmt.Sprintf("%q in %s", name, path)
		if !allowed {
			rule = fmt.Sprintf("%q: 0 in %s", name, path)
		}
		p, err := parsePattern(name, rule)
		if list.governs[p.kind] = true; allowed {
			s.addAllow(list, p)
		} else {
			s.addDeny(p)
		}
		return err
	}

	if root := gjson.Parse(text); !root.IsObject() && !root.IsArray() {
		return fmt.Errorf(`%s must hold {"tool": 1, "other": 0} or a list of names`, path)
	}
	for item := range raw.Items(text) {
		if item[0] != '"' {
			return fmt.Errorf("%s: %.40s is not a name in quotes", path, item)
		}
		if err := add(raw.String(item), true); err != nil {
			return err
		}
	}
	for name, value := range raw.Members(text) {
		allowed, err := parseSwitch(value)
		if err != nil {
			return fmt.Errorf("%s: %q is set to %.40s; write 1 to allow it or 0 to deny it", path, name, value)
		}
		if err := add(name, allowed); err != nil {
			return err
		}
	}
	return nil
}

func parseSwitch(value string) (bool, error) {
	return strconv.ParseBool(strings.TrimSuffix(strings.Trim(value, `"`), ".0"))
}
