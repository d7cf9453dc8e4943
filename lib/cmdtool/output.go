package cmdtool

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unicode/utf8"

	"mcpipe/lib/mcp"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/run"
	"mcpipe/lib/toolserver"
)

const (
	outputURI  = "mcpipe://output/"
	binaryType = "application/octet-stream"
	// maxKept bounds the file of one stream, and maxKeptInAll all files together.
	maxKept      = 16 << 20
	maxKeptInAll = 128 << 20
)

// outputs holds the files in which output that was cut is kept whole. Past the
// limit, the oldest are removed. It is safe for concurrent use.
type outputs struct {
	mu    sync.Mutex
	files []keptFile // the oldest first
	size  int
}

type keptFile struct {
	uri, path string
	size      int
}

func (o *outputs) add(f keptFile) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.files, o.size = append(o.files, f), o.size+f.size
	for o.size > maxKeptInAll {
		os.Remove(o.files[0].path)
		o.files, o.size = o.files[1:], o.size-o.files[0].size
	}
}

func (o *outputs) read(uri string) (mcp.Contents, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.IndexFunc(o.files, func(f keptFile) bool { return f.uri == uri })
	if at < 0 {
		return mcp.Contents{}, toolserver.ErrNotFound
	}
	data, err := os.ReadFile(o.files[at].path)
	if !utf8.Valid(data) {
		return mcp.Contents{URI: uri, MIMEType: binaryType, Blob: data}, err
	}
	text := string(data)
	return mcp.Contents{URI: uri, MIMEType: "text/plain", Text: &text}, err
}

// A spool takes a copy of one stream of a command. It holds the start in memory,
// so that most calls make no file.
type spool struct {
	outputs  *outputs
	box      *sandbox.Sandbox
	stream   string
	inMemory int

	mu       sync.Mutex
	held     []byte
	file     *os.File
	size     int
	err      error
	over     bool // the stream is longer than maxKept
	finished bool
}

func (o *outputs) spool(box *sandbox.Sandbox, stream string, inMemory int) *spool {
	return &spool{outputs: o, box: box, stream: stream, inMemory: inMemory}
}

// Write never fails, since the command must go on even if its output cannot be kept.
func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := p[:min(len(p), maxKept-s.size)]
	s.size, s.over = s.size+len(kept), len(kept) < len(p) || s.over
	if !s.finished && s.err == nil {
		s.held = append(s.held, kept...)
		if len(s.held) > s.inMemory {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *spool) flush() {
	if s.file == nil && s.err == nil {
		s.file, s.err = s.box.CreateOutput(s.stream)
	}
	if s.err == nil {
		_, s.err = s.file.Write(s.held)
	}
	s.held = s.held[:0]
}

// finish ends the copy. If the stream was cut, it keeps the file, says so in r's
// hint, and returns a link to it.
func (s *spool) finish(r *run.Result, cut bool) []mcp.Content {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	if cut {
		s.flush()
	}
	if s.file != nil {
		s.err = cmp.Or(s.err, s.file.Close())
		if !cut || s.err != nil {
			os.Remove(s.file.Name())
		}
	}
	if !cut {
		return nil
	}
	if s.err != nil {
		r.AddHint(fmt.Sprintf("The whole %s could not be kept: %v.", s.stream, s.err))
		return nil
	}
	what, path := "The whole "+s.stream, s.file.Name()
	if s.over {
		what = fmt.Sprintf("The first %d MiB of %s", maxKept>>20, s.stream)
	}
	r.AddHint(fmt.Sprintf("%s is in the file %s, which later calls can read.", what, path))
	uri := outputURI + filepath.Base(path)
	s.outputs.add(keptFile{uri, path, s.size})
	return []mcp.Content{{Type: "resource_link", URI: uri, Name: path}}
}
