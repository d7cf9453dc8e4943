package rpc

import (
	"io"
	"slices"
	"sync"
	"unsafe"
)

const chunkSize = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A ChunkBuffer gathers a message of unknown length in chunks that are used again. A
// buffer that grew would cost a large one more in copying and page faults than
// all else that is done to it. The zero ChunkBuffer is empty.
type ChunkBuffer struct {
	chunks []*[chunkSize]byte
	size   int
}

// room returns the free part of the last chunk, which is never empty.
func (p *ChunkBuffer) room() []byte {
	if p.size == len(p.chunks)*chunkSize {
		p.chunks = append(p.chunks, chunks.Get().(*[chunkSize]byte))
	}
	return p.chunks[len(p.chunks)-1][p.size%chunkSize:]
}

// Add appends data.
func (p *ChunkBuffer) Add(data []byte) {
	for len(data) > 0 {
		n := copy(p.room(), data)
		p.size, data = p.size+n, data[n:]
	}
}

// AddAll appends all that r has.
func (p *ChunkBuffer) AddAll(r io.Reader) error {
	for {
		n, err := r.Read(p.room())
		if p.size += n; err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Take returns head and then all of p, which it empties.
func (p *ChunkBuffer) Take(head []byte) string {
	text := make([]byte, 0, len(head)+p.size)
	if cap(text) >= largeMessage {
		prefault(text[:cap(text)])
	}
	text = append(text, head...)
	for i, chunk := range p.chunks {
		text = append(text, chunk[:min(chunkSize, p.size-i*chunkSize)]...)
		chunks.Put(chunk)
	}
	*p = ChunkBuffer{}
	return unsafe.String(unsafe.SliceData(text), len(text)) // text is not written again
}

// keepEnds drops all chunks but the first and the last.
func (p *ChunkBuffer) keepEnds() {
	if n := len(p.chunks); n > 2 {
		p.chunks, p.size = slices.Delete(p.chunks, 1, n-1), p.size-(n-2)*chunkSize
	}
}
