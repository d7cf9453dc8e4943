package oauth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"mcpipe/lib/internal/state"
)

const (
	storeFolder = "oauth"
	storeFormat = 1
	lockPoll    = 25 * time.Millisecond
)

// A record is all that is kept for one variant of one server.
type record struct {
	Server string `json:"server"` // for people to read
	Grant  grant  `json:"grant,omitzero"`
	// Clients are those that we have registered, by issuer.
	Clients map[string]identity `json:"clients,omitempty"`
	Pending pending             `json:"pending,omitzero"`
}

// A grant is the outcome of a sign-in, with what it takes to refresh it. Its
// refresh token goes nowhere but to the issuer that it came from.
type grant struct {
	Bearer  string    `json:"bearer,omitempty"`
	Refresh string    `json:"refresh,omitempty"`
	Expiry  time.Time `json:"expiry,omitzero"`
	RenewAt time.Time `json:"renewAt,omitzero"`

	Issuer   string   `json:"issuer"`
	TokenURL string   `json:"tokenURL"`
	Client   identity `json:"client"`
	Resource string   `json:"resource,omitempty"`
	Scope    string   `json:"scope,omitempty"` // that was asked for
}

func (g grant) due() bool     { return past(g.RenewAt) }
func (g grant) expired() bool { return past(g.Expiry) }

// past takes the zero time for never.
func past(t time.Time) bool { return !t.IsZero() && time.Now().After(t) }

// replaces reports whether g has a token to use in place of old.
func (g grant) replaces(old string) bool { return g.Bearer != "" && g.Bearer != old && !g.expired() }

func covers(had, wanted string) bool { return joinScopes(had, wanted) == joinScopes(had) }

// joinScopes returns each scope of some lists once, in order.
func joinScopes(lists ...string) string {
	var scopes []string
	seen := map[string]bool{}
	for scope := range strings.FieldsSeq(strings.Join(lists, " ")) {
		if !seen[scope] {
			scopes, seen[scope] = append(scopes, scope), true
		}
	}
	return strings.Join(scopes, " ")
}

// A store is the file of one record.
type store struct {
	server  *url.URL
	variant string
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// prefix starts the file name of each variant.
func (s store) prefix() string {
	u := *s.server
	u.Host, u.Path, u.RawPath = strings.ToLower(u.Host), strings.TrimSuffix(u.Path, "/"), strings.TrimSuffix(u.RawPath, "/")
	return digest(u.String()) + "-"
}

func (s store) path() (string, error) {
	return state.Path(storeFolder, s.prefix()+digest(s.variant)+".json")
}

// load needs no lock, since the file is replaced whole.
func (s store) load() (record, error) {
	path, err := s.path()
	if err != nil {
		return record{}, err
	}
	r, err := state.Load[record](path, storeFormat)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r, err
}

func (s store) grant() (grant, error) {
	r, err := s.load()
	return r.Grant, err
}

// update calls change with the record, under its lock, and saves it unless that fails.
func (s store) update(ctx context.Context, change func(*record) error) error {
	path, err := s.path()
	if err != nil {
		return err
	}
	lock, err := acquire(ctx, path+".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	r, err := s.load()
	if err != nil {
		return err
	}
	if r.Server = DisplayURL(s.server); r.Clients == nil {
		r.Clients = map[string]identity{}
	}
	if err := change(&r); err != nil {
		return err
	}
	return state.Save(path, storeFormat, r)
}

// newLock returns a lock that the system releases if we crash.
func newLock(path string) (*flock.Flock, error) {
	return flock.New(path, flock.SetPermissions(0o600)), os.MkdirAll(filepath.Dir(path), 0o700)
}

func acquire(ctx context.Context, path string) (*flock.Flock, error) {
	lock, err := newLock(path)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	return lock, err
}

// Logout deletes the records of all variants of server, and reports whether
// there was one. Their locks stay, since another process may have them open.
func Logout(ctx context.Context, server *url.URL) (bool, error) {
	paths, err := recordFiles(store{server: server}.prefix())
	for _, path := range paths {
		lock, err := acquire(ctx, path+".lock")
		if err != nil {
			return false, err
		}
		if err := errors.Join(os.Remove(path), lock.Close()); err != nil {
			return false, err
		}
	}
	return len(paths) > 0, err
}

func recordFiles(prefix string) ([]string, error) {
	folder, err := state.Path(storeFolder)
	if err != nil {
		return nil, err
	}
	paths, err := fs.Glob(os.DirFS(folder), prefix+"*.json")
	for i, name := range paths {
		paths[i] = filepath.Join(folder, name)
	}
	return paths, err
}
