package rules

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/stage/internal/access"
)

// This file knows what a lenient server may take for the same name.

func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// spellings returns the forms of a name, or of a pattern, that denials compare.
func spellings(kind access.Kind, name string) []string {
	forms := []string{name, foldCase(name)}
	if kind == access.Resource {
		forms = append(forms, foldCase(normalize(name)))
	}
	return slices.Compact(forms)
}

// normalize returns uri with escapes undone, a clean path and a plain host.
func normalize(uri string) string {
	at := strings.IndexByte(uri, ':') + 1
	scheme, rest, host := uri[:at], strings.ReplaceAll(unescape(uri[at:]), `\`, "/"), ""
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		end := strings.IndexByte(after+"/", '/')
		host, rest = after[strings.LastIndexByte(after[:end], '@')+1:end], after[end:]
		for _, needless := range []string{":80", ":443", "."} {
			host = strings.TrimSuffix(host, needless)
		}
		host = "//" + host
	}
	if strings.EqualFold(scheme, "file:") {
		host = "//"
	}
	if rest != "" {
		rest = path.Clean(rest)
	}
	return scheme + host + rest
}

// withoutQuery returns the file or folder that uri names.
func withoutQuery(uri string) string { return normalize(uri[:strings.IndexAny(uri+"#", "?#")]) }

// climbs reports whether uri has a ".." segment. Where that leads depends on
// how the server takes the URI apart, which we cannot know.
func climbs(uri string) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune(`/\?#:;`, r) }
	return slices.Contains(strings.FieldsFunc(unescape(uri), isSeparator), "..")
}

// unescape undoes each valid escape, where net/url would give up at one that is not.
func unescape(s string) string {
	parts := strings.Split(s, "%")
	for i, part := range parts[1:] {
		b, err := strconv.ParseUint(part[:min(2, len(part))], 16, 8)
		if err == nil && len(part) >= 2 {
			parts[i+1] = string([]byte{byte(b)}) + part[2:]
		} else {
			parts[i+1] = "%" + part
		}
	}
	return strings.Join(parts, "")
}
