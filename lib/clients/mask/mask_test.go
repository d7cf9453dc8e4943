package mask_test

import (
	"strings"
	"testing"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/mask"
)

func TestWords(t *testing.T) {
	for line, want := range map[string]string{
		"--api-key|abc|--port|80":                      "--api-key|***|--port|80",
		"--token|${T}|-H|Authorization: Bearer ${T}":   "=",
		"--token|${T:-abc}":                            "--token|***",
		"--header|Authorization:Bearer abc":            "--header|Authorization: ***",
		"--no-oauth|https://auth.example.com:8443/mcp": "=",
		"run|oauth-server:latest|@scope/name@1.2.3":    "=",
		"postgres://me:p@ss@db/app?sslmode=off":        "postgres://me:***@db/app?sslmode=***",
		"https://abc@example.com/a@b":                  "https://***@example.com/a@b",
		"-c|TOKEN=abc run":                             "-c|TOKEN=***",
		"-c|cd x; run --password 'abc' db_pass=d;":     "-c|cd x; run --password '***' db_pass=***;",
		"k-3fA9x0Qz7Lm2Rt8Vb|0a1b2c3d4e5f6a7b8c9d":     "***|***",
	} {
		var words []clients.Text
		for word := range strings.SplitSeq(line, "|") {
			words = append(words, clients.Literal(word))
		}
		if want == "=" {
			want = line
		}
		if got := strings.Join(new(mask.Masker).Words(words), "|"); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestText(t *testing.T) {
	var m mask.Masker
	m.Learn(clients.Entry{Env: map[string]clients.Text{
		"A": clients.Literal(`long "one"`), "B": clients.Literal("ab"), "C": clients.Reference("NAME"),
	}})
	for text, want := range map[string]string{
		`A = "long \"one\""`:                                  `A = "***"`,
		"B: ab\nabout: 'ab'\n":                                "B: ***\nabout: '***'\n",
		`"apiKey":"x", OPENAI_KEY: y`:                         `"apiKey":"***", OPENAI_KEY: ***`,
		`// "args": ["--token", "t", "pg://u:p@db"]`:          `// "args": ["--token", "***", "pg://u:***@db"]`,
		`# old: k-3fA9x0Qz7Lm2Rt8Vb`:                          `# old: ***`,
		`"hasTrustDialogAccepted": "/a/0a1b2c3d4e5f6a7b8c9d"`: "=",
		`bearer_token_env_var = "NAME"`:                       "=",
		`"Authorization": "Bearer {env:T}"`:                   "=",
		`"https://auth.example.com:8443/x"`:                   "=",
		`"PATH": "/opt/monkey:/bin", "keys": [`:               "=",
	} {
		if want == "=" {
			want = text
		}
		if got := m.Text(text, &m); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestHasSecret(t *testing.T) {
	for line, want := range map[string]bool{
		"srv|--api-key|sk-abcdefgh":         true,
		"GITHUB_TOKEN=ghp_abcdefgh":         true,
		"Authorization: Bearer abcdefgh":    true,
		"postgres://me:pw@db/app":           true,
		"https://example.com/?key=abcdefgh": true,
		"srv|--api-key|${KEY}|some-operand": false,
		"Authorization: Bearer ${TOKEN}":    false,
		"postgres://me:${PW}@db/app":        false,
		"-env|GITHUB_TOKEN|some-operand":    false,
		"-client-key|/etc/key.pem":          false,
		"LOG=debug|MAX_TOKENS=100000000":    false,
		"https://example.com:8443/?a=b":     false,
	} {
		if got := mask.HasSecret(strings.Split(line, "|")); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
