package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func inPolicy(members string) string { return `{"clis":[{"name":"x","policy":{` + members + `}}]}` }

var mistakes = map[string]string{
	`[]`:                      "the top level must be an object",
	`{}`:                      "names no program",
	`{"clis":[{}]}`:           "clis[0] has no name",
	`{"clis":[],"clis":[]}`:   `"clis" is given twice`,
	`{"clis":[],"CLIs":null}`: `unknown key "CLIs" in the top level`,

	inPolicy(`"execution_enabled":"true"`):                           "clis[0].policy.execution_enabled must be true or false",
	inPolicy(`"allowed_commands":["x"]`):                             "clis[0].policy.allowed_commands[0] must be a list",
	inPolicy(`"allowed_commands":[[]]`):                              "allowed_commands[0] is empty",
	inPolicy(`"timeout_seconds":-1`):                                 "0 or more",
	inPolicy(`"resource_limits":{"memory_mb":1.5}`):                  "a whole number",
	inPolicy(`"value_rules":[{"json_name":"n"}]`):                    "needs both",
	inPolicy(`"value_rules":[{"json_name":"n","pattern":"a)|(.*"}]`): "value_rules[0].pattern",
	inPolicy(`"sandbox":{"mode":"of"}`):                              "want auto, required or off",
	inPolicy(`"sandbox":{"backend":"jail"}`):                         "want auto, namespaces",
	inPolicy(`"sandbox":{"backend":"none"}`):                         "to run unconfined",
	inPolicy(`"sandbox":{"network":true}`):                           "whose keys are mode, backend, allow_network",
}

func TestMistakes(t *testing.T) {
	for text, want := range mistakes {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range mistakes {
		f.Add(text)
	}
	f.Add(inPolicy(`"value_rules":[{"json_name":"n","pattern":"a|b"}]`))
	f.Fuzz(func(t *testing.T, text string) {
		config, err := parse([]byte(text))
		if err != nil {
			return
		}
		for _, cli := range config.CLIs {
			for _, rule := range cli.Policy.ValueRules {
				if rule.whole == nil {
					t.Errorf("the rule for %s would not be checked", rule.JSONName)
				}
			}
		}
	})
}

func TestLargeFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.json")
	if err := os.WriteFile(path, []byte(`{"clis":[`+strings.Repeat("{},", maxSize/3)+`{}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "over the limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
