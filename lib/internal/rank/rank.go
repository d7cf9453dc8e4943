// Package rank finds the tools that fit a request in plain words.
//
// It scores by BM25F (Robertson and Zaragoza, "The Probabilistic Relevance
// Framework", 2009) over word stems. So a word counts for more in a tool's name
// than in its details. A word of the request also matches its synonyms, for less.
//
// Start with [Corpus.Search]. [New] makes the indexes that a corpus is built from.
package rank

import (
	"cmp"
	"math"
	"slices"
)

// weights are in the order of [Document.texts].
var weights = [fields]float32{3, 1.5, 0.6, 0.4, 0.5}

// BM25's k1 and b have their textbook values. Fitted ones did no better under cross-validation.
const (
	saturation   = 1.2
	lengthEffect = 0.75
)

const synonymWeight = 0.5

// keyTerms is how many of a query's terms a strong match has. No tool has all the words of a long request.
const keyTerms = 3

// A Corpus is several indexes, searched as one. Its documents are numbered on
// from one index to the next. It is not safe for concurrent use.
type Corpus struct {
	indexes []Index
	// worth has what one occurrence of a term counts in each field of each
	// document: the field's weight, and less if the field is long.
	worth [][fields]float32

	// These are kept from one search to the next, so that a search allocates little.
	scores, best []float32
	hits         []hit
}

// A hit is a document that has a term.
type hit struct {
	document  int32
	frequency float32 // weighted by field and by length
}

// NewCorpus joins indexes, and keeps them.
func NewCorpus(indexes []Index) *Corpus {
	size := 0
	for _, x := range indexes {
		size += x.documents()
	}
	c := &Corpus{indexes: indexes, worth: make([][fields]float32, 0, size)}
	c.scores, c.best = make([]float32, size), make([]float32, size)
	var totals, filled [fields]float64
	for _, x := range indexes {
		for document := range x.documents() {
			lengths := x.lengths(document)
			c.worth = append(c.worth, lengths)
			for field, length := range lengths {
				totals[field] += float64(length)
				filled[field] += float64(min(length, 1))
			}
		}
	}
	for field := range fields {
		mean := float32(max(totals[field], 1) / max(filled[field], 1)) // of the fields that are not empty
		for i := range c.worth {
			length := c.worth[i][field]
			c.worth[i][field] = weights[field] / (1 - lengthEffect + lengthEffect*length/mean)
		}
	}
	return c
}

// Search returns up to limit documents, best first. Each shares at least a word
// or a synonym with the query.
//
// Strength compares the best score with what the query's rarest terms could earn.
// It is near 0 if even the best document has none of them, and may pass 1.
func (c *Corpus) Search(query string, limit int) (found []int, strength float32) {
	clear(c.scores)
	var values []float32
	for _, t := range parseQuery(query) {
		values = append(values, c.score(t))
	}
	slices.Sort(values)
	var possible float32
	for _, value := range values[max(0, len(values)-keyTerms):] {
		possible += value
	}
	found = c.top(limit)
	if len(found) == 0 {
		return nil, 0
	}
	return found, c.scores[found[0]] / possible
}

// top returns the documents with the highest scores above zero.
func (c *Corpus) top(limit int) []int {
	var found []int
	better := func(a, b int) int { return cmp.Or(cmp.Compare(c.scores[b], c.scores[a]), a-b) }
	keepBest := func() {
		slices.SortFunc(found, better)
		found = found[:min(limit, len(found))]
	}
	var floor float32
	for i, score := range c.scores {
		if score <= floor {
			continue
		}
		found = append(found, i)
		if limit > 0 && len(found)/2 > limit {
			keepBest()
			floor = c.scores[found[limit-1]]
		}
	}
	keepBest()
	return found
}

// score adds what t earns in each document, and returns the most that it could
// earn. A document earns by its best match alone, however many synonyms it has.
func (c *Corpus) score(t term) (possible float32) {
	c.hits = c.hits[:0]
	own := c.lookUp(t.stem)
	commonest := c.idf(own)
	var others [][]hit
	for _, synonym := range synonyms()[t.stem] {
		hits := c.lookUp(synonym)
		others = append(others, hits)
		commonest = min(commonest, c.idf(hits))
	}
	// A rare word for a common thing says less than it seems to.
	idf := (c.idf(own) + commonest) / 2
	c.raise(own, t.weight*idf)
	for _, hits := range others {
		c.raise(hits, t.weight*synonymWeight*min(idf, c.idf(hits)))
	}
	for _, h := range c.hits {
		c.scores[h.document] += c.best[h.document]
		c.best[h.document] = 0
	}
	return t.weight * idf
}

func (c *Corpus) raise(hits []hit, weight float32) {
	for _, h := range hits {
		if score := weight * h.frequency / (h.frequency + saturation); score > c.best[h.document] {
			c.best[h.document] = score
		}
	}
}

// lookUp appends the documents that have stem to c.hits, and returns them.
func (c *Corpus) lookUp(stem string) []hit {
	hits, start, term := c.hits, len(c.hits), hash(stem)
	first, previous := 0, -1
	for _, x := range c.indexes {
		all := x.postings()
		for i := all.search(term); i < all.len() && all.at(i).term() == term; i++ {
			p := all.at(i)
			document := first + p.document()
			frequency := float32(p.count()) * c.worth[document][p.field()]
			if document == previous {
				hits[len(hits)-1].frequency += frequency
			} else {
				hits = append(hits, hit{int32(document), frequency})
			}
			previous = document
		}
		first += x.documents()
	}
	c.hits = hits
	return hits[start:]
}

// idf is the inverse document frequency of a term with these hits.
func (c *Corpus) idf(hits []hit) float32 {
	return float32(math.Log(1 + (float64(len(c.worth)-len(hits))+0.5)/(float64(len(hits))+0.5)))
}
