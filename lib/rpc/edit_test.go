package rpc

import "testing"

func TestWithStringIsAsIfParsed(t *testing.T) {
	for _, params := range []string{`{"name":"a__b","x":1}`, `{"x":[],"name":{"y":2}}`, `{"x":1}`} {
		got := Parse(`{"params":`+params+`,"method":"m","id":7,"jsonrpc":"2.0"}`).WithString("name", `"b"`)
		want := Parse(got.Text)
		if got.Params != want.Params || got.ID != "7" || got.Method != "m" ||
			got.Member("name") != `"\"b\""` || got.Member("x") != want.Member("x") {
			t.Errorf("%s becomes %+v", params, got)
		}
	}
}
