package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

const (
	// A request looks for an edit of the file, unless another has within statInterval.
	statInterval = time.Millisecond
	// pollInterval is how often [Tokens.Watch] reads the file.
	pollInterval = 250 * time.Millisecond
)

// TokenOptions say where the tokens are. Either place may be empty.
type TokenOptions struct {
	File  string // has a TOKEN or a NAME TOKEN on each line
	Extra string // one more token
	// HasIssuer says that there are other callers, so that no token is the operator's.
	HasIssuer bool
}

// Tokens are the bearer tokens that the operator has handed out. They follow
// the edits of their file, and are safe for concurrent use.
type Tokens struct {
	TokenOptions

	mu      sync.Mutex
	info    os.FileInfo // of the file when it was last read; nil if it is not watched
	statted time.Time
	text    string // of the file
	// Looking up a digest takes no longer for a token that is nearly right.
	valid   map[digest]*Grant
	issued  map[entry]*Grant // all that are not yet revoked
	problem error            // with the file, if that is yet to be reported
	// isPersonal is set if the server started with one token and no other way in.
	isPersonal bool
}

type digest [sha256.Size]byte

// An entry is one line of the file.
type entry struct {
	name  string
	token digest
}

// NewTokens reads the tokens. A file with a bad line, or with no token, is an error.
func NewTokens(options TokenOptions) (*Tokens, error) {
	t := &Tokens{TokenOptions: options, issued: map[entry]*Grant{}}
	if t.File == "" {
		return t, t.apply("")
	}
	if info := fspath.Stat(t.File); info != nil && info.Mode().IsRegular() { // a pipe can be read only once
		t.info = info
	}
	text, err := textfile.Read(t.File)
	if err != nil {
		return nil, err
	}
	return t, t.apply(string(text))
}

// Lookup returns the grant of a token, or nil.
func (t *Tokens) Lookup(token string) *Grant {
	key := sha256.Sum256([]byte(token))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.info != nil && time.Since(t.statted) >= statInterval {
		t.statted = time.Now()
		if info := fspath.Stat(t.File); info != nil && !sameVersion(info, t.info) {
			t.info = info
			t.reload(false)
		}
	}
	return t.valid[key]
}

func sameVersion(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// Watch revokes the tokens that leave the file, until ctx ends. It calls removed
// with the id of each caller who has none left.
//
// A file that is being written lacks tokens for a moment. So nothing is revoked
// until two readings in a row agree.
func (t *Tokens) Watch(ctx context.Context, removed func(callerID string)) {
	t.mu.Lock()
	watched, previous := t.info != nil, t.text
	t.mu.Unlock()
	if !watched {
		return
	}
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		var callers []string
		t.mu.Lock()
		text := t.reload(previous == "")
		if text == previous {
			callers = t.revoke()
		}
		previous = text
		t.mu.Unlock()
		for _, id := range callers {
			removed(id)
		}
	}
}

// reload puts the file in force, and returns its text. Its good lines count even
// if others are bad, since a typing mistake must not keep a removed token alive.
//
// A file is empty for a moment when it is rewritten, so that counts only with trustEmpty.
func (t *Tokens) reload(trustEmpty bool) string {
	data, readErr := textfile.Read(t.File)
	text := string(data)
	if text != t.text && (text != "" || trustEmpty) {
		t.problem = cmp.Or(readErr, t.apply(text))
	}
	return text
}

// revoke ends the grants that are no longer valid, and returns the callers who have no other.
func (t *Tokens) revoke() (callers []string) {
	if t.problem != nil {
		diag.Printf("%v", t.problem)
		t.problem = nil
	}
	if len(t.issued) == len(t.valid) {
		return nil
	}
	remaining := map[string]bool{}
	for _, grant := range t.valid {
		remaining[grant.ID] = true
	}
	for e, grant := range t.issued {
		if t.valid[e.token] == grant {
			continue
		}
		delete(t.issued, e)
		close(grant.Revoked)
		if !remaining[grant.ID] {
			callers = append(callers, grant.ID)
		}
	}
	return callers
}

// apply makes the tokens in text the valid ones, and returns what is wrong with it.
func (t *Tokens) apply(text string) error {
	names, err := parseTokens(t.File, text)
	if extra := sha256.Sum256([]byte(t.Extra)); t.Extra != "" && names[extra] == "" {
		names[extra] = ""
	}
	if t.valid == nil {
		t.isPersonal = len(names) == 1 && !t.HasIssuer
	}
	t.text, t.valid = text, map[digest]*Grant{}
	for token, name := range names {
		e := entry{name, token}
		if t.issued[e] == nil {
			caller := Caller{ID: name, Name: name}
			if name == "" {
				caller = Caller{ID: fmt.Sprintf("token#%.6x", token), IsOperator: t.isPersonal && len(names) == 1}
			}
			t.issued[e] = &Grant{Caller: caller, Revoked: make(chan struct{})}
		}
		t.valid[token] = t.issued[e]
	}
	return err
}

// parseTokens returns the name of each token on a good line, and the first fault.
func parseTokens(file, text string) (names map[digest]string, fault error) {
	names = map[digest]string{}
	for i, line := range strings.Split(text, "\n") {
		if err := addLine(names, line); err != nil && fault == nil {
			fault = fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	if file != "" && len(names) == 0 && fault == nil {
		fault = fmt.Errorf("%s holds no token; make one with: openssl rand -hex 32", file)
	}
	return names, fault
}

// ErrNotToken says what [IsToken] wants.
var ErrNotToken = errors.New("a token is one word of printable ASCII")

// addLine adds the token of one line. Its errors quote nothing, since any word may be a token.
func addLine(names map[digest]string, line string) error {
	words := strings.Fields(line)
	if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
		words = words[:comment]
	}
	if len(words) == 0 {
		return nil
	}
	name, token := strings.Join(words[:len(words)-1], " "), words[len(words)-1]
	switch {
	case !IsToken(token), len(words) > 2, strings.EqualFold(name, "Bearer"):
		return fmt.Errorf("%w; a line is TOKEN or NAME TOKEN", ErrNotToken)
	case escapeName(name) != name:
		return errors.New("a name has only letters, digits and _ @ + = | . - and does not start with . or -")
	}
	key := sha256.Sum256([]byte(token))
	if other, used := names[key]; used && other != name {
		return errors.New("an earlier line gives this token to another caller; make one for each")
	}
	names[key] = name
	return nil
}

// IsToken reports whether word can be sent as a bearer token.
func IsToken(word string) bool {
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' })
}
