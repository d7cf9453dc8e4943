package rank

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"sort"
)

// Format changes whenever an [Index] of the same documents would.
const Format = 3

// A Document is what is known of one tool.
type Document struct {
	Name       string
	Summary    string // the first sentence of its description
	Details    string // the rest
	Parameters string // their names, descriptions and choices
	Context    string // what its server is for
}

const (
	fields = 5
	// Only the start of a long field is read. The documents of an index share
	// fieldBudget bytes, and each gets from minField to maxField. A field of
	// maxField bytes has fewer than 1<<16 terms, so its length fits the index.
	fieldBudget, minField, maxField = 8 << 20, 128, 64 << 10
	// maxKnown is how many words' terms are remembered while indexing.
	maxKnown = 50_000
)

func (d Document) texts() [fields]string {
	return [...]string{d.Name, d.Summary, d.Details, d.Parameters, d.Context}
}

// An Index is a set of documents, ready for searching. It is plain bytes, so it
// can be stored and used again with no work, and it holds none of their text.
//
// It has three parts. First comes the number of documents, in four bytes. Then
// comes the number of terms in each field of each document, in two bytes each.
// Last come the postings in rising order, in eight bytes each.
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
	known := lexicon{}
	fieldSize := min(max(fieldBudget/max(n, 1), minField), maxField)
	for i := range n {
		for field, text := range document(i).texts() {
			var terms []uint32
			for word := range words(text[:min(len(text), fieldSize)]) {
				terms = append(terms, known.terms(word)...)
			}
			x = binary.LittleEndian.AppendUint16(x, uint16(len(terms)))
			slices.Sort(terms)
			for j, term := range terms {
				if j == 0 || term != terms[j-1] {
					all = append(all, posting(term)<<32|posting(i<<8|field<<5|1))
				} else if last := &all[len(all)-1]; last.count() < maxCount {
					*last++
				}
			}
		}
	}
	slices.Sort(all)
	x = slices.Grow(x, 8*len(all))
	for _, p := range all {
		x = binary.LittleEndian.AppendUint64(x, uint64(p))
	}
	return x
}

// A lexicon remembers the terms of words: most recur, and stemming is slow.
type lexicon map[string][]uint32

func (l lexicon) terms(word string) []uint32 {
	terms, known := l[word]
	if !known {
		for _, stem := range stems(word) {
			terms = append(terms, hash(stem))
		}
		if len(l) < maxKnown {
			l[word] = terms
		}
	}
	return terms
}

func (x Index) documents() int { return int(binary.LittleEndian.Uint32(x)) }

// lengths returns the number of terms in each field of a document.
func (x Index) lengths(document int) (lengths [fields]float32) {
	for field := range fields {
		lengths[field] = float32(binary.LittleEndian.Uint16(x[4+2*(document*fields+field):]))
	}
	return lengths
}

func (x Index) postings() postings { return postings(x[4+2*fields*x.documents():]) }

// postings are those of an [Index], in rising order.
type postings []byte

func (p postings) len() int         { return len(p) / 8 }
func (p postings) at(i int) posting { return posting(binary.LittleEndian.Uint64(p[8*i:])) }

// search returns the place of a term's first posting, or where that would be.
func (p postings) search(term uint32) int {
	return sort.Search(p.len(), func(i int) bool { return p.at(i).term() >= term })
}
