package gitdir

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"mcpipe/lib/internal/fspath"
)

// An Entry is a path in the index. Its slices last only until the next entry is read.
type Entry struct {
	Path      []byte // from the top of the work tree, with slashes
	ID        []byte // of the object
	Submodule bool
}

// Index yields the entries of the checkout's index, as far as it can be read.
func (r Repo) Index() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		f, _ := openRegular(filepath.Join(r.Dir, "index"))
		if f == nil {
			return
		}
		defer f.Close()
		idSize := sha1.Size
		config, _ := ReadConfig(filepath.Join(r.Common, "config"))
		if slices.Contains(config.Values("extensions.objectformat"), "sha256") {
			idSize = sha256.Size
		}
		readIndex(bufio.NewReaderSize(f, 64<<10), idSize, yield)
	}
}

// readIndex reads versions 2 to 4 of gitformat-index(5).
func readIndex(r *bufio.Reader, idSize int, yield func(Entry) bool) {
	const (
		modeOffset  = 24
		idOffset    = 40
		gitlinkMode = 0o160000
		extendedBit = 0x40 // in the first byte of the flags
	)
	header := make([]byte, 12)
	if _, err := io.ReadFull(r, header); err != nil || string(header[:4]) != "DIRC" {
		return
	}
	compressed := binary.BigEndian.Uint32(header[4:]) == 4
	fixed := make([]byte, idOffset+idSize+2)
	var path []byte
	for range binary.BigEndian.Uint32(header[8:]) {
		size, err := io.ReadFull(r, fixed)
		if err != nil {
			return
		}
		if fixed[idOffset+idSize]&extendedBit != 0 {
			skipped, _ := r.Discard(2)
			size += skipped
		}
		shared := 0 // with the path before
		if compressed {
			shared = len(path) - readOffset(r)
		}
		suffix, err := r.ReadSlice(0)
		if err != nil || shared < 0 || shared > min(len(path), fspath.MaxLength) {
			return
		}
		path = append(path[:shared], suffix[:len(suffix)-1]...)
		if !compressed {
			_, _ = r.Discard(-(size + len(suffix)) & 7) // entries are padded to eight bytes
		}
		if !yield(Entry{path, fixed[idOffset:][:idSize], binary.BigEndian.Uint32(fixed[modeOffset:]) == gitlinkMode}) {
			return
		}
	}
}

// readOffset reads a number in the "offset encoding" of gitformat-pack(5).
func readOffset(r *bufio.Reader) int {
	for n := 0; ; n = (n + 1) << 7 {
		b, _ := r.ReadByte()
		n |= int(b & 0x7f)
		if b < 0x80 {
			return n
		}
	}
}

// Matches reports whether the file at path holds what the entry records, apart from line endings.
func (e Entry) Matches(path string) bool {
	text, ok := ReadFile(path)
	return ok && (e.names([]byte(text)) || e.names(bytes.ReplaceAll([]byte(text), []byte("\r\n"), []byte("\n"))))
}

func (e Entry) names(content []byte) bool {
	hash := sha1.New()
	if len(e.ID) == sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(content), content)
	return bytes.Equal(hash.Sum(nil), e.ID)
}
