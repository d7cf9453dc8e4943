package pin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/internal/state"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/internal/jsontext"
	"mcpipe/lib/stage/rules"
)

const format = "1"

// A record is what the file holds. Once it is in use, it is never changed.
type record struct {
	instructions []string // their lines; nil until they are first seen
	partial      bool     // they are a registry's, which did not know all of its servers' yet
	// tools has the canonical definitions by name, and is nil until they are first
	// seen. A name has several if the server describes it differently to different clients.
	tools map[string][]string
	// unlisted names the servers of a registry that had not answered at first sight.
	unlisted []string
}

func (r *record) add(definition string) {
	name, canonical := strings.Clone(raw.String(definition, "name")), jsontext.Canonical(definition)
	if !slices.Contains(r.tools[name], canonical) {
		r.tools[name] = append(r.tools[name], canonical)
	}
}

// serverOf returns the server that a tool of a registry belongs to.
func serverOf(definition string) string {
	name := cmp.Or(raw.String(definition, "_meta", rules.FullNameKey), raw.String(definition, "name"))
	server, _, _ := strings.Cut(name, "__")
	return server
}

// linesOf never returns nil, which would mean instructions that were not seen.
func linesOf(instructions string) []string {
	if instructions == "" {
		return []string{}
	}
	return strings.Split(instructions, "\n")
}

func readRecord(path string) (record, error) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return record{}, err
	}
	text, err := textfile.ReadJSON(path)
	if err != nil {
		return record{}, err
	}
	var file struct {
		Format       json.RawMessage
		Instructions []string
		Partial      bool `json:"instructions_partial"`
		Tools        []json.RawMessage
		Unlisted     []string `json:"unlisted_servers"`
	}
	if err := json.Unmarshal(text, &file); err != nil || string(file.Format) != format {
		return record{}, fmt.Errorf("%s is not a file of pins in format %s; name another file", path, format)
	}
	r := record{instructions: file.Instructions, partial: file.Partial, unlisted: file.Unlisted}
	if file.Tools != nil {
		r.tools = map[string][]string{}
	}
	for _, definition := range file.Tools {
		r.add(string(definition))
	}
	return r, nil
}

// text returns the file, with one value on a line and all in a fixed order.
func (r *record) text() string {
	var instructions, partial, tools, unlisted string
	if r.instructions != nil {
		instructions = jsontext.Visible(raw.Marshal(r.instructions))
	}
	if r.partial {
		partial = "true"
	}
	if r.tools != nil {
		var all []string
		for _, name := range slices.Sorted(maps.Keys(r.tools)) {
			all = append(all, r.tools[name]...)
		}
		tools = raw.Array(all...)
	}
	if len(r.unlisted) > 0 {
		unlisted = raw.Marshal(r.unlisted)
	}
	return indent(raw.Object("format", format, "instructions", instructions, "instructions_partial", partial,
		"unlisted_servers", unlisted, "tools", tools))
}

func indent(value string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(value), "", "  ") // the value is valid
	return out.String() + "\n"
}

// write replaces the contents of the file in place. A sandbox protects the file by
// a mount, and the kernel would drop that mount if we renamed another file over it.
func (r *record) write(path string) error {
	text := r.text()
	if len(text) > textfile.Limit {
		return fmt.Errorf("%s would be over the limit of %d MiB", path, textfile.Limit>>20)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	old, err := os.ReadFile(path)
	if err == nil && string(old) == text {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = overwrite(f, []byte(text))
	if err != nil {
		_ = overwrite(f, old) // this needs no more disk space than the file had
	}
	return errors.Join(err, f.Close())
}

// overwrite truncates last, since an empty file would mean that nothing is pinned.
func overwrite(f *os.File, data []byte) error {
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	return f.Truncate(int64(len(data)))
}

// lock makes our processes take turns with the file. If there is no place for
// the lock, they go ahead: a clash leaves a broken file, which allows nothing.
func lock(path string) (unlock func()) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	path, _ = filepath.Abs(path)
	lockFile, err := state.CachePath("locks", fmt.Sprintf("pin-%.8x", sha256.Sum256([]byte(path))))
	if err == nil {
		unlock, _ = state.Lock(ctx, lockFile)
	}
	if unlock == nil {
		return func() {}
	}
	return unlock
}
