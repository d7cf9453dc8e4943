package rpc

import (
	"io"
	"slices"
	"sync"
	"unsafe"
)

const chunkSize = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A ChunkBuffer collects a message of unknown length, in chunks from a pool.
// Growing one slice would cost a large message more, in copies and page faults,
// than everything else that is done to it. The zero ChunkBuffer is empty.
type ChunkBuffer struct {
	chunks []*[chunkSize]byte
	size   int
}

// free returns the unused part of the last chunk, which is never empty.
func (b *ChunkBuffer) free() []byte {
	if b.size == len(b.chunks)*chunkSize {
		b.chunks = append(b.chunks, chunks.Get().(*[chunkSize]byte))
	}
	return b.chunks[len(b.chunks)-1][b.size%chunkSize:]
}

// Add appends data.
func (b *ChunkBuffer) Add(data []byte) {
	for len(data) > 0 {
		n := copy(b.free(), data)
		b.size, data = b.size+n, data[n:]
	}
}

// AddAll appends all that r has.
func (b *ChunkBuffer) AddAll(r io.Reader) error {
	for {
		n, err := r.Read(b.free())
		b.size += n
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Take returns head and then all of b, which it empties.
func (b *ChunkBuffer) Take(head []byte) string {
	text := make([]byte, 0, len(head)+b.size)
	if cap(text) >= largeMessage {
		prefault(text[:cap(text)])
	}
	text = append(text, head...)
	for i, chunk := range b.chunks {
		text = append(text, chunk[:min(chunkSize, b.size-i*chunkSize)]...)
		chunks.Put(chunk)
	}
	*b = ChunkBuffer{}
	return unsafe.String(unsafe.SliceData(text), len(text)) // text is not written again
}

// keepEnds drops all chunks but the first and the last.
func (b *ChunkBuffer) keepEnds() {
	if n := len(b.chunks); n > 2 {
		b.chunks, b.size = slices.Delete(b.chunks, 1, n-1), b.size-(n-2)*chunkSize
	}
}
