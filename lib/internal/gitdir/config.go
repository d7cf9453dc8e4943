package gitdir

import (
	"os"
	"path/filepath"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

// A Config is the sections of one file, in order. See git-config(1), "Syntax".
type Config []Section

// A Section is a header and the settings that follow it.
type Section struct {
	Name     string // in lower case
	Sub      string // the subsection, as in [remote "origin"]
	Settings []Setting
	Text     string // as it stands in the file, up to the next header
}

// A Setting is one key and its value. A key with no "=" has the value "true".
type Setting struct{ Key, Value string }

// ReadConfig parses a file. It reports false if git could not read all of it.
func ReadConfig(path string) (Config, bool) {
	text, readable := ReadFile(path)
	config, valid := Parse(text)
	return config, readable && valid
}

// Parse reads a config. At a syntax error it reports false, and returns what came
// before. The first section has no name, and holds the text before any header.
func Parse(text string) (Config, bool) {
	config := Config{{}}
	start := 0 // of the last section
	rest := strings.TrimPrefix(text, "\ufeff")
	for valid := true; valid; {
		last := &config[len(config)-1]
		rest = strings.TrimLeft(rest, " \t\r\n")
		offset := len(text) - len(rest)
		last.Text = text[start:offset]
		switch {
		case rest == "":
			return config, true
		case rest[0] == '#' || rest[0] == ';':
			_, rest, _ = strings.Cut(rest, "\n")
		case rest[0] == '[':
			var next Section
			next, rest, valid = cutHeader(rest[1:])
			config, start = append(config, next), offset
		default:
			var setting Setting
			setting, rest, valid = cutSetting(rest)
			if valid {
				last.Settings = append(last.Settings, setting)
			}
		}
	}
	return config, false
}

const keyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

// cutName cuts off the longest prefix of these characters, in lower case.
func cutName(text, characters string) (name, rest string) {
	rest = strings.TrimLeft(text, characters)
	return strings.ToLower(text[:len(text)-len(rest)]), strings.TrimLeft(rest, " \t")
}

// cutHeader reads what follows "[".
func cutHeader(text string) (s Section, rest string, valid bool) {
	name, rest := cutName(text, keyCharacters+".")
	if after, ok := strings.CutPrefix(rest, "]"); ok {
		s.Name, s.Sub, _ = strings.Cut(name, ".") // the deprecated form, [section.subsection]
		return s, after, s.Name != ""
	}
	if name == "" || strings.Contains(name, ".") || !strings.HasPrefix(rest, `"`) {
		return s, "", false
	}
	var sub []byte
	for i := 1; i < len(rest); i++ {
		if rest[i] == '"' {
			after, closed := strings.CutPrefix(rest[i+1:], "]")
			return Section{Name: name, Sub: string(sub)}, after, closed
		}
		if rest[i] == '\\' && i+1 < len(rest) {
			i++
		}
		if rest[i] == '\n' || rest[i] == 0 { // git would end the whole name at a NUL
			break
		}
		sub = append(sub, rest[i])
	}
	return s, "", false
}

func cutSetting(text string) (s Setting, rest string, valid bool) {
	s.Key, rest = cutName(text, keyCharacters)
	if value, ok := strings.CutPrefix(rest, "="); ok {
		s.Value, rest, valid = cutValue(value)
		return s, rest, valid && s.Key != ""
	}
	s.Value = "true"
	return s, rest, s.Key != "" && (rest == "" || rest[0] == '\n' || strings.HasPrefix(rest, "\r\n"))
}

// cutValue reads what follows "=", with its quotes, escapes and continued lines.
func cutValue(text string) (value, rest string, valid bool) {
	var b, spaces []byte // spaces count only if more follows
	quoted := false
	for text != "" && text[0] != '\n' {
		c := text[0]
		text = text[1:]
		switch {
		case !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text, "\n")
			return string(b), rest, true
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(b) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		b, spaces = append(b, spaces...), nil
		switch {
		case c == '"':
			quoted = !quoted
		case c != '\\':
			b = append(b, c)
		case text == "" || text[0] == '\n' || strings.HasPrefix(text, "\r\n"):
			_, text, _ = strings.Cut(text, "\n")
		default:
			i := strings.IndexByte(`ntb\"`, text[0])
			if i < 0 {
				return "", "", false
			}
			b, text = append(b, "\n\t\b\\\""[i]), text[1:]
		}
	}
	return string(b), text, !quoted
}

// Values returns the values of "section.key", in any subsection. The name is in lower case.
func (c Config) Values(name string) []string {
	section, key, _ := strings.Cut(name, ".")
	var values []string
	for _, s := range c {
		for _, setting := range s.Settings {
			if s.Name == section && setting.Key == key {
				values = append(values, setting.Value)
			}
		}
	}
	return values
}

// String writes the settings as git does, without comments.
func (c Config) String() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var b strings.Builder
	for _, s := range c {
		switch {
		case s.Name == "" || len(s.Settings) == 0:
			continue
		case s.Sub == "":
			b.WriteString("[" + s.Name + "]\n")
		default:
			b.WriteString("[" + s.Name + ` "` + quote.Replace(s.Sub) + "\"]\n")
		}
		for _, setting := range s.Settings {
			value := quote.Replace(setting.Value)
			if strings.ContainsAny(value, "#;\t\r") || strings.TrimSpace(value) != value {
				value = `"` + value + `"`
			}
			b.WriteString("\t" + setting.Key + " = " + value + "\n")
		}
	}
	return b.String()
}

// Includes returns the files that the config at path includes, whatever their conditions.
func (c Config) Includes(path string) []string {
	var files []string
	for _, value := range append(c.Values("include.path"), c.Values("includeif.path")...) {
		files = append(files, fspath.From(filepath.Dir(path), textfile.Expand(value)))
	}
	return files
}

// UserDir returns the folder of the user's global ignore and attributes files.
func UserDir() string {
	if base := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "git")
	}
	return textfile.Expand("~/.config/git")
}

// UserConfigs returns where the user's global settings may be, in the order that git reads them.
func UserConfigs() []string {
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		return []string{path}
	}
	return []string{filepath.Join(UserDir(), "config"), textfile.Expand("~/.gitconfig")}
}
