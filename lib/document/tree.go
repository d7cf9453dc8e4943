package document

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// Bounds on a decoded file, which YAML's aliases can make vast.
const (
	maxDepth    = 1000
	maxExpanded = 32 << 20
)

var errTooComplex = errors.New("nested deeper than 1,000 levels, or larger than 32 MiB with its aliases expanded")

// treeToJSON writes what the TOML or YAML decoder returned as JSON. Values
// that JSON lacks, such as dates and NaN, become strings.
func treeToJSON(tree any) (string, error) {
	var w treeWriter
	w.value(tree, 0)
	return w.String(), w.err
}

type treeWriter struct {
	strings.Builder
	err error
}

func (w *treeWriter) value(v any, depth int) {
	if w.err != nil || depth > maxDepth || w.Len() > maxExpanded {
		w.err = errTooComplex
		return
	}
	switch v := v.(type) {
	case map[string]any:
		var sorted yaml.MapSlice
		for _, key := range slices.Sorted(maps.Keys(v)) {
			sorted = append(sorted, yaml.MapItem{Key: key, Value: v[key]})
		}
		w.value(sorted, depth)
	case yaml.MapSlice:
		w.list("{", "}", len(v), func(i int) {
			w.WriteString(Quote(fmt.Sprint(v[i].Key)) + ":")
			w.value(v[i].Value, depth+1)
		})
	case []any:
		w.list("[", "]", len(v), func(i int) { w.value(v[i], depth+1) })
	default:
		w.WriteString(scalarToJSON(v))
	}
}

func (w *treeWriter) list(opening, closing string, n int, element func(i int)) {
	w.WriteString(opening)
	for i := 0; i < n && w.err == nil; i++ {
		if i > 0 {
			w.WriteByte(',')
		}
		element(i)
	}
	w.WriteString(closing)
}

func scalarToJSON(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool, int, int64, uint64:
		return fmt.Sprint(v)
	case float64:
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	}
	return Quote(fmt.Sprint(v))
}
