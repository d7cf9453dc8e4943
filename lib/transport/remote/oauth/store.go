package oauth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/state"
	"mcpipe/lib/raw"
)

const (
	storeFolder = "oauth"
	storeFormat = 1
)

// A record is all that is kept for one variant of one server.
type record struct {
	Server string `json:"server"` // for people to read
	Grant  grant  `json:"grant,omitzero"`
	// Clients are those that we have registered, by issuer.
	Clients map[string]identity `json:"clients,omitempty"`
	Pending pending             `json:"pending,omitzero"`
	// Binding outlasts the grant that it was taken from.
	Binding binding `json:"binding,omitzero"`
}

// A binding says which issuer a client has signed in at.
type binding struct {
	ClientID string `json:"clientID"`
	Issuer   string `json:"issuer"`
}

func (r record) binding() binding {
	if r.Grant.Issuer == "" {
		return r.Binding
	}
	return binding{r.Grant.Client.ID, r.Grant.Issuer}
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
	Scope    string   `json:"scope,omitempty"`   // that was asked for
	Granted  string   `json:"granted,omitempty"` // the scope, if the issuer has named it
	// Reusable says that a refresh has left the refresh token as it was.
	Reusable bool `json:"reusable,omitempty"`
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
	unsaved atomic.Pointer[unsavedGrant]
}

// An unsavedGrant comes from a refresh whose outcome could not be written. It stands
// in for the grant in the file, whose refresh token is spent.
type unsavedGrant struct {
	grant
	replaces string // the token in the file
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// prefix starts the file name of each variant.
func (s *store) prefix() string {
	u := *s.server
	u.Host = strings.ToLower(u.Host)
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/"), strings.TrimSuffix(u.RawPath, "/")
	return digest(u.String()) + "-"
}

func (s *store) path() (string, error) {
	return state.Path(storeFolder, s.prefix()+digest(s.variant)+".json")
}

// load needs no lock, since the file is replaced whole.
func (s *store) load() (record, error) {
	path, err := s.path()
	if err != nil {
		return record{}, err
	}
	r, err := state.Load[record](path, storeFormat)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if u := s.unsaved.Load(); u != nil && u.replaces == r.Grant.Bearer {
		r.Grant = u.grant
	}
	return r, err
}

func (s *store) grant() (grant, error) {
	r, err := s.load()
	return r.Grant, err
}

// update calls change with the record, under its lock, and saves it unless that fails.
func (s *store) update(ctx context.Context, change func(*record) error) error {
	path, err := s.path()
	if err != nil {
		return err
	}
	unlock, err := state.Lock(ctx, path+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	r, err := s.load()
	if err != nil {
		return err
	}
	r.Server, r.Binding = DisplayURL(s.server), r.binding()
	if r.Clients == nil {
		r.Clients = map[string]identity{}
	}
	if err := change(&r); err != nil {
		return err
	}
	return s.save(r, 0)
}

// save replaces the file. A full disk has no room for a second copy, so it is then
// written in place, with spare bytes for the next save. The lock must be held.
func (s *store) save(r record, spare int) error {
	path, err := s.path()
	if err != nil {
		return err
	}
	if err := state.Save(path, storeFormat, r); err != nil {
		text := raw.Object("format", strconv.Itoa(storeFormat), "data", raw.Marshal(r))
		if overwrite(path, text, spare) != nil {
			return err
		}
	}
	s.unsaved.Store(nil)
	return nil
}

// overwrite puts JSON text in a file, and pads it with spaces. It first makes the
// file long enough, so that a lack of space leaves the old text whole.
func overwrite(path, text string, spare int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := file.Seek(-1, io.SeekEnd) // the last byte is always white space
	if err != nil {
		return err
	}
	size := max(int(old), len(text)+spare) + 1
	if _, err := file.WriteString(strings.Repeat(" ", size-int(old))); err != nil {
		return err
	}
	if _, err := file.WriteAt([]byte(text+strings.Repeat(" ", size-len(text))), 0); err != nil {
		return err
	}
	return file.Sync()
}

// saveUnsaved tries again to save a grant that is only in memory.
func (s *store) saveUnsaved(ctx context.Context) {
	if s.unsaved.Load() != nil {
		_ = s.update(ctx, func(*record) error { return nil }) // the user has been told
	}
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
