// Package policy reads mcp-exec's config file, and judges calls by it. What the
// file does not allow is denied.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/raw"
)

// maxSize bounds a config, which takes many times its size to hold.
const maxSize = 1 << 20

// A Config is the whole file.
type Config struct {
	ServerName string `json:"server_name"`
	CLIs       []CLI  `json:"clis"`
}

// A CLI is one program, with how to read it and what it may do.
type CLI struct {
	Name                string `json:"name"`
	UseManPage          *bool  `json:"use_man_page"`         // nil is true
	DiscoverSubcommands *bool  `json:"discover_subcommands"` // nil is true
	SubcommandDepth     *int   `json:"subcommand_depth"`
	Policy              Policy `json:"policy"`
}

// Reading returns how the program's help is read, given what the flags say.
func (c CLI) Reading(o helprun.Options) helprun.Options {
	if c.UseManPage != nil {
		o.NoMan = !*c.UseManPage
	}
	if c.SubcommandDepth != nil {
		o.Depth = *c.SubcommandDepth
	}
	if c.DiscoverSubcommands != nil && !*c.DiscoverSubcommands {
		o.Depth = 0
	}
	return o
}

// A Policy says what one program may do.
type Policy struct {
	ExecutionEnabled bool        `json:"execution_enabled"`
	AllowedCommands  [][]string  `json:"allowed_commands"`
	AllowedOptions   []string    `json:"allowed_options"`
	TimeoutSeconds   float64     `json:"timeout_seconds"`
	ValueRules       []ValueRule `json:"value_rules"`
	ResourceLimits   Limits      `json:"resource_limits"`
	Sandbox          Sandbox     `json:"sandbox"`
}

// Timeout returns the time limit of a call, or 0 if the policy sets none.
func (p *Policy) Timeout() time.Duration {
	const longest = 1e9 // seconds that a Duration can hold
	return time.Duration(min(p.TimeoutSeconds, longest) * float64(time.Second))
}

// A ValueRule says that each value of an argument must match a pattern, whole.
type ValueRule struct {
	JSONName string `json:"json_name"`
	Pattern  string `json:"pattern"`

	whole *regexp.Regexp
}

// Limits bound one call. Zero is no limit.
type Limits struct {
	CPUSeconds   int `json:"cpu_seconds"`
	MemoryMB     int `json:"memory_mb"`
	MaxProcesses int `json:"max_processes"`
}

// Sandbox says how a program is confined, and what it is granted.
type Sandbox struct {
	Mode         string   `json:"mode"`
	Backend      string   `json:"backend"`
	AllowNetwork bool     `json:"allow_network"`
	Read         []string `json:"read"`
	Write        []string `json:"write"`
	Hide         []string `json:"hide"`
	Hosts        []string `json:"hosts"`
	Env          []string `json:"env"`
}

// Load reads and checks a config file.
func Load(path string) (*Config, error) {
	text, err := textfile.ReadJSON(path)
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxSize>>20)
	}
	config, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parse(text []byte) (*Config, error) {
	var (
		document json.RawMessage
		config   Config
	)
	if err := json.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	if err := checkShape(string(document), reflect.TypeFor[Config](), ""); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(document, &config); err != nil {
		return nil, err
	}
	if len(config.CLIs) == 0 {
		return nil, errors.New(`"clis" names no program`)
	}
	for i := range config.CLIs {
		cli := &config.CLIs[i]
		if strings.TrimSpace(cli.Name) == "" {
			return nil, fmt.Errorf("clis[%d] has no name", i)
		}
		if err := cli.Policy.check(); err != nil {
			return nil, fmt.Errorf("clis[%d].policy.%w", i, err)
		}
	}
	return &config, nil
}

// checkShape compares JSON with the type that is to hold it. The decoder alone
// would take a key in any letter case, and the last of two.
func checkShape(value string, t reflect.Type, path string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	want := ""
	switch kind := t.Kind(); {
	case value == "null":
	case kind == reflect.Struct && value[0] == '{':
		return checkMembers(value, t, path)
	case kind == reflect.Slice && value[0] == '[':
		for i, item := range slices.Collect(raw.Items(value)) {
			if err := checkShape(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case value[0] == '-', json.Unmarshal([]byte(value), reflect.New(t).Interface()) != nil:
		want = map[reflect.Kind]string{
			reflect.Struct: "an object", reflect.Slice: "a list", reflect.String: "a string",
			reflect.Bool: "true or false", reflect.Int: "a whole number, 0 or more",
			reflect.Float64: "a number, 0 or more",
		}[kind]
	}
	if want == "" {
		return nil
	}
	return fmt.Errorf("%s must be %s, not %.40s", place(path), want, strings.Join(strings.Fields(value), " "))
}

func checkMembers(object string, t reflect.Type, path string) error {
	var keys, seen []string // exported fields come first, so a key's index is its field's
	for field := range t.Fields() {
		if field.IsExported() {
			keys = append(keys, field.Tag.Get("json"))
		}
	}
	for key, value := range raw.Members(object) {
		i := slices.Index(keys, key)
		switch {
		case i < 0:
			return fmt.Errorf("unknown key %q in %s, whose keys are %s", key, place(path), strings.Join(keys, ", "))
		case slices.Contains(seen, key):
			return fmt.Errorf("the key %q is given twice in %s", key, place(path))
		}
		seen = append(seen, key)
		if err := checkShape(value, t.Field(i).Type, path+"."+key); err != nil {
			return err
		}
	}
	return nil
}

func place(path string) string {
	if path == "" {
		return "the top level"
	}
	return path[1:]
}

// check compiles the patterns. An error starts with the key at fault.
func (p *Policy) check() error {
	for i, command := range p.AllowedCommands {
		if len(command) == 0 || slices.Contains(command, "") {
			return fmt.Errorf("allowed_commands[%d] is empty, or has an empty word", i)
		}
	}
	for i := range p.ValueRules {
		rule := &p.ValueRules[i]
		if rule.JSONName == "" || rule.Pattern == "" {
			return fmt.Errorf("value_rules[%d] needs both json_name and pattern", i)
		}
		// On its own first, so that it cannot close the group around it.
		_, err := regexp.Compile(rule.Pattern)
		if err == nil {
			rule.whole, err = regexp.Compile(`\A(?:` + rule.Pattern + `)\z`)
		}
		if err != nil {
			return fmt.Errorf("value_rules[%d].pattern: %w", i, err)
		}
	}
	return p.Sandbox.check()
}
