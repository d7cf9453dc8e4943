package oauth

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && effectivePort(a) == effectivePort(b)
}

func effectivePort(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// IsLoopback reports whether u names this machine, without asking DNS.
func IsLoopback(u *url.URL) bool {
	if strings.EqualFold(u.Hostname(), "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && (ip.Unmap().IsLoopback() || ip.IsUnspecified())
}

// IsSecure reports whether what is sent to u is hidden from the network: u is
// https, or http on loopback.
func IsSecure(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && IsLoopback(u)
}

// Hidden stands for a secret in what is printed.
const Hidden = "***"

// DisplayURL returns u without any part that may be a secret. Hosted servers put
// keys in the path too, and a key can look like any word. So only the usual
// words of a path are shown.
func DisplayURL(u *url.URL) string {
	return u.Scheme + "://" + hide(u.Host, ".", isRandom) + displayPath(u)
}

func displayPath(u *url.URL) string { return hide(u.EscapedPath(), "/", isUnusual) }

func hide(text, separator string, secret func(string) bool) string {
	parts := strings.Split(text, separator)
	for i, part := range parts {
		if secret(part) {
			parts[i] = Hidden
		}
	}
	return strings.Join(parts, separator)
}

var usualWords = []string{
	"", "mcp", "sse", "api", "http", "stream", "streamable", "message", "messages", "server", "servers", "rpc",
	"auth", "oauth", "oauth2", "authorize", "token", "register", "revoke",
	".well-known", "oauth-protected-resource", "oauth-authorization-server", "openid-configuration",
}

func isUnusual(segment string) bool {
	isVersion := len(segment) <= len("v2.0") && strings.TrimRight(segment, "0123456789.") == "v"
	return !isVersion && !slices.Contains(usualWords, strings.ToLower(segment))
}

// isRandom reports whether a label of a host name looks like a key. Other labels
// are shown, since most failures are about the host.
func isRandom(label string) bool {
	label, _, _ = strings.Cut(label, ":")
	longest := slices.MaxFunc(strings.Split(label, "-"), func(a, b string) int { return len(a) - len(b) })
	isUUID := len(label) >= 36 && strings.Count(label, "-") >= 4
	return (len(longest) >= 15 || isUUID) && strings.ContainsAny(label, "0123456789")
}

// minSecret is the length below which a part of a URL is not looked for in other text.
const minSecret = 6

// Redact takes the secrets of u out of text that others have written, such as a
// library's error or a server's complaint.
func Redact(text string, u *url.URL) string {
	if path := u.EscapedPath(); path != displayPath(u) && !strings.Contains("//"+u.Host, path) {
		text = strings.ReplaceAll(text, strings.TrimSuffix(path, "/"), strings.TrimSuffix(displayPath(u), "/"))
	}
	for _, secret := range secretsOf(u) {
		decoded, _ := url.PathUnescape(secret)
		spaced, _ := url.QueryUnescape(secret)
		for _, spelling := range []string{secret, decoded, spaced, url.QueryEscape(secret), url.QueryEscape(decoded)} {
			if len(spelling) >= minSecret {
				text = strings.ReplaceAll(text, spelling, Hidden)
			}
		}
	}
	return text
}

// secretsOf returns the parts of u that [DisplayURL] hides, as they are spelt there.
func secretsOf(u *url.URL) []string {
	secrets := strings.Split(u.User.String(), ":")
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if isUnusual(segment) {
			secrets = append(secrets, segment)
		}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			value = name
		}
		secrets = append(secrets, value)
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return strings.Contains(u.Host, secret) })
	for label := range strings.SplitSeq(u.Hostname(), ".") {
		if isRandom(label) {
			secrets = append(secrets, label, strings.ToLower(label))
		}
	}
	return secrets
}
