// Package recent is a bounded map that drops its oldest entries first.
package recent

import (
	"container/list"
	"sync"
)

// A Map holds at most MaxCount entries and MaxBytes. The newest entry is kept
// whatever its size. A Map is safe for concurrent use.
type Map[T any] struct {
	MaxCount, MaxBytes int

	mu    sync.Mutex
	byKey map[string]*list.Element
	order list.List // of entry[T], oldest first
	bytes int
}

type entry[T any] struct {
	key   string
	value T
	size  int
}

// Put adds or renews an entry that holds size bytes.
func (m *Map[T]) Put(key string, value T, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey == nil {
		m.byKey = map[string]*list.Element{}
	}
	m.remove(key)
	m.byKey[key] = m.order.PushBack(entry[T]{key, value, size})
	m.bytes += size
	for len(m.byKey) > m.MaxCount || m.bytes > m.MaxBytes && len(m.byKey) > 1 {
		m.remove(m.order.Front().Value.(entry[T]).key)
	}
}

// Get returns the value of key.
func (m *Map[T]) Get(key string) (value T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	element, ok := m.byKey[key]
	if !ok {
		return value, false
	}
	return element.Value.(entry[T]).value, true
}

// Take removes key and returns its value.
func (m *Map[T]) Take(key string) (value T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.remove(key)
}

func (m *Map[T]) remove(key string) (value T, ok bool) {
	element, ok := m.byKey[key]
	if !ok {
		return value, false
	}
	removed := m.order.Remove(element).(entry[T])
	delete(m.byKey, key)
	m.bytes -= removed.size
	return removed.value, true
}
