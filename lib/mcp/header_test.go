package mcp

import (
	"strings"
	"testing"
)

func FuzzHeaderValue(f *testing.F) {
	for _, seed := range []string{"", "plain", " padded", "世界", "a\r\nb", "=?base64?YQ==?=", "=?base64?half", "=?base64?="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := EncodeHeader(text)
		if got, err := DecodeHeader(strings.TrimSpace(value)); err != nil || got != text {
			t.Fatalf("%q went as %q and came back as %q, %v", text, value, got, err)
		}
	})
}

func TestHeaderParams(t *testing.T) {
	const marked = `{"type":"integer","x-mcp-header":"N"}`
	for schema, want := range map[string]string{
		`{"properties":{"a":{"properties":{"b":` + marked + `}}}}`:                    "42",
		`{"properties":{"x-mcp-header":{"default":` + marked + `}}}`:                  "",
		`{"properties":{"a":{"items":` + marked + `}}}`:                               "not on a plain property",
		`{"anyOf":[{"properties":{"a":` + marked + `}}]}`:                             "not on a plain property",
		`{"properties":{"a":` + marked + `,"b":` + marked + `}}`:                      "used twice",
		"{\"properties\":{\"a\":{\"type\":[\t\"string\"],\"x-mcp-header\":\"N\"}}}":   "",
		`{"properties":{"a":{"type":["null","string"],"x-mcp-header":"N"}}}`:          "",
		`{"properties":{"a":{"type":["string","boolean"],"x-mcp-header":"N"}}}`:       "not on a string",
		strings.Repeat(`{"properties":{"a":`, 64) + marked + strings.Repeat("}}", 64): "limit of 64",
		`{"properties":{"a":{"type":"number","x-mcp-header":"N"}}}`:                   "not on a string",
		`{"properties":{"a":{"type":"string","x-mcp-header":"My Name"}}}`:             "not a header name",
	} {
		params, err := HeaderParams(`{"inputSchema":` + schema + `}`)
		got := ""
		if err != nil {
			got = err.Error()
		} else if len(params) > 0 {
			got, _ = params[0].Value(`{"a":{"b":4.2e1}}`)
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gives %q, want %q", schema, got, want)
		}
	}
}
