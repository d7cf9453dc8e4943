package textfile

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
)

// ParseVariable reads KEY=VALUE, or KEY for our own value, and returns the
// first form. No error of it shows a value.
func ParseVariable(text string) (string, error) {
	key, value, given := strings.Cut(text, "=")
	switch {
	case key == "" || strings.ContainsFunc(key, notInName):
		return "", errors.New("want KEY or KEY=VALUE, with letters, digits, '_', '.' or '-' in KEY")
	case strings.Contains(value, "\x00"):
		return "", fmt.Errorf("the value of %s has a NUL", key)
	case given:
		return text, nil
	}
	value, set := os.LookupEnv(key)
	if !set {
		return "", fmt.Errorf(`%s is not set; export it, or add it to "env" in the client's config`, key)
	}
	return key + "=" + value, nil
}

func notInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
}

// Quoting says what a backslash means within double quotes.
type Quoting bool

// The kinds of quoting.
const (
	Literal Quoting = false // nothing, as for Docker
	Escapes Quoting = true  // \n and \r are line ends, as for editors and dotenv
)

// ParseEnv returns the variables of a file, each as KEY=VALUE. It takes comments,
// "export" and quotes, which may span lines. It expands no $, which is common in
// passwords. An error begins with the number of its line.
func ParseEnv(text string, quoting Quoting) ([]string, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var variables []string
	for rest := text; rest != ""; {
		entry, after, err := cutEntry(rest, quoting)
		if err == nil && entry != "" {
			entry, err = ParseVariable(entry)
			variables = append(variables, entry)
		}
		if err != nil {
			return nil, fmt.Errorf("%d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		rest = after
	}
	return variables, nil
}

// cutEntry cuts text after its first entry, which it returns as KEY, KEY=VALUE or "".
func cutEntry(text string, quoting Quoting) (entry, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	key, value, given := strings.Cut(line, "=")
	given = given && key == uncomment(key)
	key = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(uncomment(key)), "export "))
	if strings.HasPrefix(key, "#") {
		return "", rest, nil
	}
	if !given {
		return key, rest, nil
	}
	bare := strings.TrimLeft(value, " \t")
	if bare == "" || bare[0] != '"' && bare[0] != '\'' {
		return key + "=" + strings.TrimSpace(uncomment(value)), rest, nil
	}
	value, rest, closed := strings.Cut(text[len(line)-len(bare)+1:], bare[:1])
	line, rest, _ = strings.Cut(rest, "\n")
	if !closed || strings.TrimSpace(uncomment(line)) != "" {
		return "", "", errors.New("a quoted value must end at its next quote; around quotes of one kind, use the other")
	}
	if quoting == Escapes && bare[0] == '"' {
		value = strings.ReplaceAll(strings.ReplaceAll(value, `\n`, "\n"), `\r`, "\r")
	}
	return key + "=" + value, rest, nil
}

// uncomment cuts text at a # that follows a blank.
func uncomment(text string) string {
	text, _, _ = strings.Cut(text, " #")
	text, _, _ = strings.Cut(text, "\t#")
	return text
}
