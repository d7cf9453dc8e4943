// Package rank finds the tools that fit a request in plain words.
//
// It is BM25F over word stems, so a word counts for more in a tool's name than
// in its small print. A word of the request also matches its synonyms, for less.
package rank

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// weights are in the order of [Document.texts].
var weights = [fields]float32{3, 1.5, 0.6, 0.4, 0.5}

const (
	saturation    = 2.0 // BM25's k1
	lengthEffect  = 0.5 // BM25's b
	synonymWeight = 0.5
)

// Search returns the documents that fit query best, best first. They are
// numbered on from one index to the next, and rank as they would in a single
// one. Each shares at least a word or a synonym with the query.
//
// No index is used once the next is asked for, so all may pass through one buffer.
func Search(indexes iter.Seq[Index], query string, limit int) []int {
	q := parseQuery(query)
	c := newCorpus(indexes, q.hashes())
	scores, best := make([]float32, c.size), make([]float32, c.size)
	for _, t := range q {
		c.match(t, best)
		for i, score := range best {
			scores[i] += score
		}
		clear(best)
	}
	var found []int
	better := func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) }
	cut := func() {
		slices.SortFunc(found, better)
		found = found[:min(limit, len(found))]
	}
	floor := float32(0)
	for i, score := range scores {
		if score > floor {
			if found = append(found, i); len(found)/2 > limit && limit > 0 {
				cut()
				floor = scores[found[limit-1]]
			}
		}
	}
	cut()
	return found
}

// A corpus is what some indexes, taken as one, say of some terms.
type corpus struct {
	indexes []Index
	size    int
	means   [fields]float32 // the length of each field, where it is not empty
	hits    []hit           // room for [corpus.match]
}

// A hit is a document that has a term.
type hit struct {
	document  int32
	frequency float32 // weighted by field and by length
}

func newCorpus(indexes iter.Seq[Index], terms []uint32) *corpus {
	c := &corpus{}
	var totals, filled [fields]float64
	for x := range indexes {
		for document := range x.documents() {
			for field := range fields {
				if length := x.length(document, field); length > 0 {
					totals[field] += float64(length)
					filled[field]++
				}
			}
		}
		c.indexes, c.size = append(c.indexes, x.only(terms)), c.size+x.documents()
	}
	for field := range fields {
		c.means[field] = float32(max(totals[field], 1) / max(filled[field], 1))
	}
	c.hits = make([]hit, 0, c.size)
	return c
}

// lookUp adds the documents that have stem to c.hits, and returns them.
func (c *corpus) lookUp(stem string) []hit {
	start, first, term := len(c.hits), 0, hash(stem)
	for _, x := range c.indexes {
		found := x.find(term)
		for i := range found.len() {
			p := found.at(i)
			if document := int32(first + p.document()); len(c.hits) == start || c.hits[len(c.hits)-1].document != document {
				c.hits = append(c.hits, hit{document: document})
			}
			relative := x.length(p.document(), p.field()) / c.means[p.field()]
			c.hits[len(c.hits)-1].frequency += float32(p.count()) * weights[p.field()] / (1 - lengthEffect + lengthEffect*relative)
		}
		first += x.documents()
	}
	return c.hits[start:]
}

// rarity is the inverse document frequency of a term with these hits.
func (c *corpus) rarity(hits []hit) float32 {
	return float32(math.Log(1 + (float64(c.size-len(hits))+0.5)/(float64(len(hits))+0.5)))
}

// match sets best to what t earns in each document: its best match alone,
// however many of its synonyms are there.
func (c *corpus) match(t term, best []float32) {
	c.hits = c.hits[:0]
	own := c.lookUp(t.stem)
	commonest := c.rarity(own)
	var others [][]hit
	for _, synonym := range synonyms()[t.stem] {
		hits := c.lookUp(synonym)
		others, commonest = append(others, hits), min(commonest, c.rarity(hits))
	}
	raise := func(hits []hit, weight float32) {
		for _, h := range hits {
			best[h.document] = max(best[h.document], t.weight*weight*h.frequency/(h.frequency+saturation))
		}
	}
	// A rare word for a common thing is less telling than it seems.
	rarity := (c.rarity(own) + commonest) / 2
	raise(own, rarity)
	for _, hits := range others {
		raise(hits, synonymWeight*min(rarity, c.rarity(hits)))
	}
}
