// Package rank finds the tools that fit a request in plain words.
//
// It is BM25F over word stems, so a word counts for more in a tool's name than
// in its small print. A word of the request also matches its synonyms, for less.
package rank

import (
	"cmp"
	"math"
	"slices"
)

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

// weights are in the order of [Document.texts].
var weights = [fields]float32{2, 1.5, 0.6, 0.4, 0.5}

const (
	saturation    = 2.0 // BM25's k1
	lengthEffect  = 0.5 // BM25's b
	synonymWeight = 0.5
)

// An Index is a set of documents, ready for searching. It is safe for concurrent use.
type Index struct {
	terms    map[string]int32 // stem to its place in postings
	postings [][]posting      // by rising document
	norms    [][fields]float32
}

// A posting is how often a term is in one field of one document.
type posting struct {
	document int32
	field    uint8
	count    uint8
}

// New indexes n documents.
func New(n int, document func(i int) Document) *Index {
	x := &Index{terms: map[string]int32{}, norms: make([][fields]float32, n)}
	known := map[string][]int32{} // most words recur, and stemming is the slow part
	for i := range n {
		for field, text := range document(i).texts() {
			for word := range words(text) {
				terms, ok := known[word]
				if !ok {
					terms = x.intern(stems(word))
					known[word] = terms
				}
				for _, term := range terms {
					x.count(term, posting{document: int32(i), field: uint8(field), count: 1})
				}
				x.norms[i][field] += float32(len(terms))
			}
		}
	}
	x.normalize()
	return x
}

func (x *Index) intern(stems []string) []int32 {
	terms := make([]int32, len(stems))
	for i, stem := range stems {
		term, ok := x.terms[stem]
		if !ok {
			term = int32(len(x.postings))
			x.terms[stem], x.postings = term, append(x.postings, nil)
		}
		terms[i] = term
	}
	return terms
}

func (x *Index) count(term int32, p posting) {
	list := x.postings[term]
	if n := len(list) - 1; n < 0 || list[n].document != p.document || list[n].field != p.field {
		x.postings[term] = append(list, p)
	} else if list[n].count < math.MaxUint8 {
		list[n].count++
	}
}

// normalize turns the length of each field into what one word in it is worth.
func (x *Index) normalize() {
	for field := range fields {
		var total, filled float32
		for _, lengths := range x.norms {
			total += lengths[field]
			filled += min(lengths[field], 1)
		}
		mean := max(total, 1) / max(filled, 1)
		for i := range x.norms {
			x.norms[i][field] = weights[field] / (1 - lengthEffect + lengthEffect*x.norms[i][field]/mean)
		}
	}
}

// Search returns the numbers of the documents that fit query best, best first.
// Each shares at least a word or a synonym with it.
func (x *Index) Search(query string, limit int) []int {
	scores, best := make([]float32, len(x.norms)), make([]float32, len(x.norms))
	for _, stem := range queryStems(query) {
		// A word earns only its best match, however many of its synonyms are there.
		rarity := x.rarity(stem)
		x.match(stem, rarity, best)
		for _, synonym := range synonyms()[stem] {
			x.match(synonym, synonymWeight*min(rarity, x.rarity(synonym)), best)
		}
		for i, score := range best {
			scores[i] += score
		}
		clear(best)
	}
	var found []int
	for i, score := range scores {
		if score > 0 {
			found = append(found, i)
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	return found[:min(limit, len(found))]
}

func (x *Index) list(stem string) []posting {
	if term, ok := x.terms[stem]; ok {
		return x.postings[term]
	}
	return nil
}

// rarity is the inverse document frequency of stem.
func (x *Index) rarity(stem string) float32 {
	holders, last := 0.0, int32(-1)
	for _, p := range x.list(stem) {
		if p.document != last {
			holders, last = holders+1, p.document
		}
	}
	return float32(math.Log(1 + (float64(len(x.norms))-holders+0.5)/(holders+0.5)))
}

// match raises best to what stem earns in each document.
func (x *Index) match(stem string, weight float32, best []float32) {
	frequency, last := float32(0), int32(-1)
	for _, p := range x.list(stem) {
		if p.document != last {
			frequency, last = 0, p.document
		}
		frequency += float32(p.count) * x.norms[last][p.field]
		best[last] = max(best[last], weight*frequency/(frequency+saturation))
	}
}
