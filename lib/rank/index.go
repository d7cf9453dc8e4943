package rank

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
	"sort"
)

// Format changes whenever an [Index] of the same documents would.
const Format = 1

// A Document is what is known of one tool.
type Document struct {
	Name       string
	Summary    string // the first sentence of its description
	Details    string // the rest
	Parameters string // their names, descriptions and choices
	Context    string // what its server is for
}

const fields = 5

func (d Document) texts() [fields]string {
	return [...]string{d.Name, d.Summary, d.Details, d.Parameters, d.Context}
}

// An Index is a set of documents, ready for searching. It is plain bytes, so it
// can be stored and used again with no work, and it holds none of their text.
//
// It has the number of documents, in four bytes; the number of terms in each
// field of each, in two; and its postings in rising order, in eight.
type Index []byte

// A posting says how often a term is in one field of one document. From the top
// its bits are 32 of the term's hash, 24 of the document, 3 of the field and 5 of the count.
type posting uint64

const maxCount = 1<<5 - 1

func (p posting) term() uint32  { return uint32(p >> 32) }
func (p posting) document() int { return int(uint32(p) >> 8) }
func (p posting) field() int    { return int(uint8(p) >> 5) }
func (p posting) count() int    { return int(p & maxCount) }

func hash(stem string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(stem))
	return h.Sum32()
}

// New indexes n documents.
func New(n int, document func(i int) Document) Index {
	x := binary.LittleEndian.AppendUint32(nil, uint32(n))
	var all []posting
	known := map[string][]uint32{} // most words recur, and stemming is the slow part
	for i := range n {
		for field, text := range document(i).texts() {
			before := len(all)
			for word := range words(text) {
				terms, ok := known[word]
				if !ok {
					for _, stem := range stems(word) {
						terms = append(terms, hash(stem))
					}
					known[word] = terms
				}
				for _, term := range terms {
					all = append(all, posting(term)<<32|posting(i<<8|field<<5))
				}
			}
			x = binary.LittleEndian.AppendUint16(x, uint16(min(len(all)-before, math.MaxUint16)))
		}
	}
	slices.Sort(all)
	x = slices.Grow(x, 8*len(all))
	for first, next := 0, 0; first < len(all); first = next {
		for next < len(all) && all[next] == all[first] {
			next++
		}
		x = binary.LittleEndian.AppendUint64(x, uint64(all[first])|uint64(min(next-first, maxCount)))
	}
	return x
}

func (x Index) documents() int { return int(binary.LittleEndian.Uint32(x)) }

func (x Index) length(document, field int) float32 {
	return float32(binary.LittleEndian.Uint16(x[4+2*(document*fields+field):]))
}

// find calls each with the postings of a term, by rising document.
func (x Index) find(term uint32, each func(posting)) {
	all := x[4+2*fields*x.documents():]
	n, at := len(all)/8, func(i int) posting { return posting(binary.LittleEndian.Uint64(all[8*i:])) }
	for i := sort.Search(n, func(i int) bool { return at(i).term() >= term }); i < n && at(i).term() == term; i++ {
		each(at(i))
	}
}
