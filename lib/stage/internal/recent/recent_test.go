package recent

import "testing"

func TestTheOldestGoFirstAndTheNewestStays(t *testing.T) {
	m := Map[int]{MaxCount: 3, MaxBytes: 10}
	for _, step := range []struct {
		key  string
		size int
		want string
	}{
		{"a", 1, "a"}, {"b", 1, "ab"}, {"c", 1, "abc"}, {"a", 2, "abc"}, {"d", 1, "acd"}, {"b", 8, "bd"}, {"c", 99, "c"},
	} {
		m.Put(step.key, 0, step.size)
		got := ""
		for _, key := range "abcd" {
			if _, ok := m.Get(string(key)); ok {
				got += string(key)
			}
		}
		if got != step.want {
			t.Fatalf("after %s it holds %s, want %s", step.key, got, step.want)
		}
	}
}
