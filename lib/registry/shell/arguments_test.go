package shell

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzTyped checks that any words give an error or arguments of the schema's types.
func FuzzTyped(f *testing.F) {
	f.Add("s=007\nn= 1.5\nlist=a\nlist=[\"b\"]\nb=true")
	f.Add("s=\"\nlist=\nn=x")
	f.Add("s=@file\nn=@12\nlist=@@a")
	const schema = `{"properties":{"s":{"type":"string"},"n":{"type":["number","null"]},"b":{"anyOf":[{"type":"boolean"}]},"list":{"type":"array"}}}`
	f.Fuzz(func(t *testing.T, lines string) {
		arguments, err := typed(schema, strings.Split(lines, "\n"), func(name string) ([]byte, error) { return []byte(name), nil })
		var got struct {
			S    string
			N    json.Number
			B    bool
			List []json.RawMessage
		}
		if err == nil && json.Unmarshal([]byte(arguments), &got) != nil {
			t.Fatalf("%q gives %s", lines, arguments)
		}
	})
}
