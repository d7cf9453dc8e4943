package serverlist

import (
	"errors"
	"fmt"
	"io/fs"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/textfile"
)

// The limits on a file. A client's own may be larger, as some keep their history there.
const (
	maxFile    = 1 << 20
	maxServers = 2000
)

// open returns a file's document, or nil if it is missing or broken.
func (l *loader) open(file clients.File) *configedit.Document {
	if doc, opened := l.docs[file.Path]; opened || !l.watch(file.Path) {
		return doc
	}
	doc, err := l.parse(file)
	l.docs[file.Path] = doc
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.broke(file.Path, err)
	}
	return doc
}

func (l *loader) parse(file clients.File) (*configedit.Document, error) {
	ours := func() bool { return file.Client == l.client && clients.FilesAt(l.host, file.Path) == nil }
	if l.size(file.Path) > maxFile && (file.Scope == clients.Project || ours()) {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", file.Path, maxFile>>20)
	}
	data, err := textfile.ReadBytes(file.Path)
	if err != nil {
		return nil, err
	}
	return file.Parse(data)
}

// fits reports whether a file's map of servers is within the limits, before it is decoded.
func (l *loader) fits(file clients.File, doc *configedit.Document) bool {
	servers, count := doc.Get(file.Key...), 0
	for range servers.ForEach {
		count++
	}
	fits := count <= maxServers && len(servers.Raw) <= maxFile
	if !fits {
		l.broke(file.Path, fmt.Errorf("%s is over the limit of %d servers, or %d MiB of them",
			file.Path, maxServers, maxFile>>20))
	}
	return fits
}
