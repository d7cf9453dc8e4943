package rank

import (
	"slices"
	"testing"
)

var tools = []Document{
	{Name: "lamp_on", Summary: "Powers a lamp."},
	{Name: "lamp_off", Summary: "Powers a lamp."},
	{Name: "parseHTMLPage", Summary: "Gives the elements of a page."},
	{Name: "GitHub__fork", Summary: "Forks a repository."},
	{Name: "remove_directory"},
	{Name: "tidy", Summary: "Tidies up.", Details: "It never touches a directory."},
	{Name: "forecast", Summary: "查询城市天气"},
	{Name: "resize", Parameters: "width The thumbnail's width"},
	{Name: "query", Context: "invoices"},
	{Name: "read_file"},
	{Name: "read_url"},
	{Name: "öffnen", Summary: "Öffnet die Tür."},
}

func TestSearch(t *testing.T) {
	index := func(tools []Document) Index { return New(len(tools), func(i int) Document { return tools[i] }) }
	x, parts := NewCorpus([]Index{index(tools)}), NewCorpus([]Index{index(tools[:5]), index(nil), index(tools[5:])})
	for query, want := range map[string]string{
		"turn the lamp off":           "lamp_off",
		"turn the lamp on":            "lamp_on",
		"parsing html":                "parseHTMLPage",
		"github":                      "GitHub__fork",
		"directories":                 "remove_directory",
		"erase a folder":              "remove_directory",
		"今天天气怎么样":                     "forecast",
		"weather in a town":           "forecast",
		"thumbnails":                  "resize",
		"invoice":                     "query",
		"read ~/lamp/off.txt":         "read_file",
		"read https://lamp.example/x": "read_url",
		"TÜR":                         "öffnen",
	} {
		if got, _ := x.Search(query, 1); len(got) != 1 || tools[got[0]].Name != want {
			t.Errorf("%q finds %v, want %s", query, got, want)
		}
		whole, _ := x.Search(query, 99)
		if pieced, _ := parts.Search(query, 99); !slices.Equal(whole, pieced) {
			t.Errorf("%q finds %v in one index and %v in several", query, whole, pieced)
		}
	}
	if got, _ := x.Search("the zebra", 5); len(got) > 0 {
		t.Errorf("words that no tool has find %v", got)
	}
}

// FuzzSearch checks that any text that has a term finds a document of that text.
func FuzzSearch(f *testing.F) {
	for _, seed := range []string{"", "getURLs", "天气a\xff", "/a/b.c http://x", "İ's"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var q query
		q.add(text, 1)
		got, _ := NewCorpus([]Index{New(1, func(int) Document { return Document{Summary: text} })}).Search(text, 2)
		if len(q) > 0 && len(text) <= maxQuery && !slices.Equal(got, []int{0}) {
			t.Fatalf("%q finds %v", text, got)
		}
	})
}
