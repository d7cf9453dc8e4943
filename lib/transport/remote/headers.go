package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/mcp"
)

// No error in this file quotes a header's value, or a line that may hold one.

// maxHeaders is more than servers take.
const maxHeaders = 200

// Expand replaces each ${NAME} in text with that variable, which must be set.
func Expand(text string) (string, error) {
	var b strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		name, after, found := strings.Cut(rest, "}")
		if !found {
			return b.String() + text, nil
		}
		value, set := os.LookupEnv(name)
		if !set {
			return "", fmt.Errorf("the variable %s is not set", name)
		}
		b.WriteString(before + value)
		text = after
	}
}

// SetHeaders sets in header what each line "Name: value" says, with variables expanded.
// The name keeps its letter case, on which the port of a sign-in depends.
func SetHeaders(header http.Header, lines []string) error {
	for _, line := range lines {
		if err := setHeader(header, line, Expand); err != nil {
			return err
		}
	}
	return nil
}

func setHeader(header http.Header, line string, expand func(string) (string, error)) error {
	name, value, found := strings.Cut(line, ":")
	if name = strings.TrimSpace(name); !found || !mcp.IsToken(name) {
		return errors.New(`a header must have the form "Name: value"`)
	}
	value, err := expand(value)
	if err != nil {
		return fmt.Errorf("the header %s: %w", name, err)
	}
	maps.DeleteFunc(header, func(other string, _ []string) bool { return strings.EqualFold(other, name) })
	header[name] = []string{strings.TrimSpace(value)}
	if len(header) > maxHeaders {
		return fmt.Errorf("there are over %d headers", maxHeaders)
	}
	return nil
}

func canonical(typed http.Header) http.Header {
	header := http.Header{}
	for name, values := range typed {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
}

// ReadHeaders is [SetHeaders] for the lines of files, but for blank ones and comments.
func ReadHeaders(paths []string) (http.Header, error) {
	header := http.Header{}
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		if err := parseHeaders(header, string(text), Expand); err != nil {
			return nil, fmt.Errorf("%s, %w", path, err)
		}
	}
	return header, nil
}

func parseHeaders(header http.Header, text string, expand func(string) (string, error)) error {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := setHeader(header, line, expand); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

func checkHeaders(header http.Header) error {
	for name, values := range header {
		if !mcp.IsToken(name) {
			return errors.New("a header's name has a character that HTTP does not allow")
		}
		if strings.ContainsFunc(strings.Join(values, ""), isControl) {
			return fmt.Errorf("the header %s has a line break or another control character", name)
		}
	}
	return nil
}

// headers are the user's own. Those that a command prints override the fixed ones.
type headers struct {
	fixed   http.Header
	command HeaderCommand
	server  *url.URL

	running sync.Mutex
	current atomic.Pointer[http.Header] // never changed in place
}

func (h *headers) init(fixed http.Header, command HeaderCommand, server *url.URL) error {
	h.fixed, h.command, h.server = fixed, command, server
	if command.Line == "" {
		h.current.Store(&fixed)
	}
	return checkHeaders(fixed)
}

// get returns the headers, and first runs the command if they are still the
// refused ones. Requests that are refused together so share one run.
func (h *headers) get(ctx context.Context, refused *http.Header) (*http.Header, error) {
	if current := h.current.Load(); current != refused {
		return current, nil
	}
	h.running.Lock()
	defer h.running.Unlock()
	if current := h.current.Load(); current != refused {
		return current, nil
	}
	printed, err := h.command.run(ctx, h.server)
	if err != nil {
		return nil, fmt.Errorf("the header command failed: %w", err)
	}
	all := h.fixed.Clone()
	maps.Copy(all, printed)
	h.current.Store(&all)
	return &all, nil
}
