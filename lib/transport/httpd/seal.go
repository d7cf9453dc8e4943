package httpd

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/raw"
)

// A SessionKey seals a session's handshake into its id. Any process with the same
// key can then resume the session, by giving that handshake to a new server.
//
// An id is AES-GCM in Base64: a random nonce, and then the time and the params
// of initialize. The caller's id is authenticated with them.
type SessionKey struct{ aead cipher.AEAD }

const (
	minKeySize = 16
	// maxSealed keeps an id well within the 8 KiB that proxies allow for a header.
	maxSealed = 3 << 10
	// sealLifetime bounds how long a session that has ended can be resumed by a process that does not know.
	sealLifetime = 7 * 24 * time.Hour
	// nonceLength is how much of the start of an id is its nonce, and so is unique.
	nonceLength = 16
)

var idEncoding = base64.RawURLEncoding.Strict()

// ReadSessionKey reads a file of random text or bytes.
func ReadSessionKey(path string) (*SessionKey, error) {
	const advice = "make one with: openssl rand -hex 32"
	secret, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	secret = bytes.TrimSpace(secret)
	if len(secret) < minKeySize {
		return nil, fmt.Errorf("%s is too short for a key; %s", path, advice)
	}
	key := sha256.Sum256(secret)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &SessionKey{aead}, err
}

// newID returns the id for a session that opens with the params hello. With a
// nil key, or params that are too large, the id is only random.
func (k *SessionKey) newID(callerID, hello string) string {
	if k != nil && len(hello) > maxSealed { // the client's icons can be data URLs
		info := raw.Get(hello, "clientInfo")
		hello = raw.Set(hello, raw.Object("name", raw.Get(info, "name"), "version", raw.Get(info, "version")), "clientInfo")
	}
	if k == nil || len(hello) > maxSealed {
		return rand.Text()
	}
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Unix())), hello...)
	return idEncoding.EncodeToString(k.aead.Seal(nil, nil, plain, []byte(callerID)))
}

// open returns the params that are sealed in id, if it is this caller's and is not too old.
func (k *SessionKey) open(callerID, id string) (hello string, ok bool) {
	sealed, err := idEncoding.DecodeString(id)
	if k == nil || err != nil {
		return "", false
	}
	plain, err := k.aead.Open(nil, nil, sealed, []byte(callerID))
	if err != nil {
		return "", false
	}
	opened := time.Unix(int64(binary.BigEndian.Uint64(plain)), 0)
	return string(plain[8:]), time.Since(opened) < sealLifetime
}

// maxEnded is how many of the latest ended sessions are remembered, at the least.
const maxEnded = 50_000

// endedSessions holds the sessions that this process must not resume. It has two
// generations, and drops the older when the newer is full.
type endedSessions struct{ newer, older map[string]struct{} }

func (e *endedSessions) add(id string) {
	if e.newer == nil || len(e.newer) == maxEnded {
		e.older, e.newer = e.newer, map[string]struct{}{}
	}
	e.newer[strings.Clone(id[:nonceLength])] = struct{}{}
}

func (e *endedSessions) has(id string) bool {
	if len(id) < nonceLength {
		return false
	}
	_, inNewer := e.newer[id[:nonceLength]]
	_, inOlder := e.older[id[:nonceLength]]
	return inNewer || inOlder
}
