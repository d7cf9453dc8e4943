package toolserver_test

import (
	"fmt"
	"testing"

	"mcpipe/lib/toolserver"
)

func TestDecodeSpeaksTheSchemasLanguage(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"id":2.0,"paths":["a.0"]}`: "{2 [a.0]} <nil>",
		`{"id":"2"}`:                 "{0 []} t takes an integer for id, not this string",
		`{"paths":"a"}`:              "{0 []} t takes an array for paths, not this string",
		`{"other":1}`:                `{0 []} the arguments do not fit the schema of t: unknown field "other"`,
	} {
		var v struct {
			ID    int      `json:"id"`
			Paths []string `json:"paths"`
		}
		err := (&toolserver.Call{Name: "t", Arguments: arguments}).Decode(&v)
		if got := fmt.Sprint(v, " ", err); got != want {
			t.Errorf("%s gives %s", arguments, got)
		}
	}
}
