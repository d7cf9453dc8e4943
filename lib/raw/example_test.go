package raw_test

import (
	"fmt"

	"mcpipe/lib/raw"
)

// An edit changes no byte but those that it must.
func Example() {
	const call = `{ "name": "echo", "arguments": {"count": 12345678901234567890} }`
	fmt.Println(raw.String(call, "name"), raw.Get(call, "arguments", "count"))
	fmt.Println(raw.Set(call, raw.Quote(`say "hi"`), "arguments", "text"))
	fmt.Println(raw.Delete(call, "arguments"))
	// Output:
	// echo 12345678901234567890
	// { "name": "echo", "arguments": {"count": 12345678901234567890,"text":"say \"hi\""} }
	// { "name": "echo" }
}

func ExampleJoin() {
	for _, first := range []string{`{"a":1}`, `{ }`, ``, `[1]`} {
		fmt.Println(raw.Join(first, `{"b":2}`))
	}
	// Output:
	// {"a":1,"b":2}
	// {"b":2}
	// {"b":2}
	// {"b":2}
}
