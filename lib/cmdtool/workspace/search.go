package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	defaultResults = 200
	batchFiles     = 32
	maxPattern     = 4096 // bytes of a pattern or a query
	maxChoices     = 1000 // expansions of a pattern's braces, each of which is tried
)

type searchArgs struct {
	listArgs
	Pattern        string `json:"pattern,omitempty" jsonschema:"A glob for names, such as *.{c,h}; with a slash, for paths, such as src/**/*_test.go. A plain word finds the names that hold it. A leading ! excludes."`
	Query          string `json:"query,omitempty" jsonschema:"A regular expression (RE2) for the lines to find."`
	Literal        bool   `json:"literal,omitempty" jsonschema:"Take query as plain text."`
	IgnoreCase     bool   `json:"ignoreCase,omitempty"`
	IncludeIgnored bool   `json:"includeIgnored,omitempty" jsonschema:"Also search what .gitignore excludes."`
	MaxResults     int    `json:"maxResults,omitempty" jsonschema:"The default is 200."`
}

// A match is a line of a file, or with no Line, the file itself.
type match struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
	Text string `json:"text,omitempty"`
}

func (m match) String() string {
	if m.Line == 0 {
		return m.Path
	}
	return fmt.Sprintf("%s:%d:%s", m.Path, m.Line, m.Text)
}

type findings struct {
	Matches   []match `json:"matches"`
	Truncated bool    `json:"truncated,omitempty"`
	omissions
}

func (f findings) String() string {
	text := joinLines(f.Matches)
	if f.Truncated {
		text = withNotes(text, "there are more matches; narrow the search")
	} else if text == "" {
		text = withNotes(text, "no matches")
	}
	return withNotes(text, f.note())
}

// A search is one call of search_files.
type search struct {
	*walker
	findings
	top   string
	named func(path string) bool
	limit int
	left  quota
}

func (w *Workspace) searchFiles(r request, args searchArgs) (findings, error) {
	switch {
	case args.Pattern == "" && args.Query == "":
		return findings{}, errors.New("give a pattern for names, a query for content, or both")
	case max(len(args.Pattern), len(args.Query)) > maxPattern:
		return findings{}, errors.New("the pattern or query is over the limit of 4,096 bytes")
	case choices(args.Pattern) > maxChoices:
		return findings{}, errors.New("the braces of the pattern give more than the limit of 1,000 choices")
	case !doublestar.ValidatePattern(args.Pattern):
		return findings{}, fmt.Errorf("the pattern %q is not a glob; content is found with query", args.Pattern)
	case args.MaxResults < 0:
		return findings{}, errors.New("maxResults cannot be negative")
	}
	top, err := w.resolve(args.Path)
	if err != nil {
		return findings{}, err
	}
	walker, end := w.walker(r, args.IncludeIgnored)
	defer end()
	s := &search{
		walker: walker, findings: findings{Matches: []match{}},
		top: top, named: w.nameFilter(args.Pattern, top, args.IgnoreCase),
		limit: min(cmp.Or(args.MaxResults, defaultResults), maxOutput/itemCost), left: maxOutput,
	}
	if args.Query == "" {
		err = s.findNames()
	} else {
		err = s.findLines(args)
	}
	s.merge(s.omitted)
	if s.Truncated {
		return s.findings, nil
	}
	return s.findings, cmp.Or(err, context.Cause(s.ctx))
}

// choices returns about how many patterns without braces a pattern stands for.
func choices(pattern string) int {
	n := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		n = min(n*(1+strings.Count(group, ",")), maxChoices+1)
	}
	return n
}

// nameFilter returns a test for paths. A pattern with a slash may start at top,
// at the workspace or at the root of the machine: a model means any of them.
func (w *Workspace) nameFilter(pattern, top string, ignoreCase bool) func(path string) bool {
	fold := func(text string) string { return text }
	if ignoreCase {
		fold = strings.ToLower
	}
	pattern, negated := strings.CutPrefix(pattern, "!")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if rest, ok := w.cutWorkspace(pattern); ok {
		pattern = "/" + strings.TrimSuffix(rest, "/")
	}
	if !strings.ContainsAny(pattern, `*?[{/\`) {
		pattern = "*" + pattern + "*"
	}
	g := newGlob(fold(strings.TrimPrefix(pattern, "./")))
	return func(path string) bool {
		below, cut := strings.CutPrefix(path, top+"/")
		return negated != (g.matches(fold(path)) || cut && g.matches(fold(below)))
	}
}

// add adds m to the result, and reports whether it fitted.
func (s *search) add(m match) bool {
	s.Truncated = len(s.Matches) == s.limit || !s.left.spend(len(m.Path)+len(m.Text))
	if !s.Truncated {
		s.Matches = append(s.Matches, m)
	}
	return !s.Truncated
}

// each calls found with every path at or below top that matches the pattern, until it returns false.
func (s *search) each(found func(path string, isDir, isFile bool) bool) error {
	if info, err := s.root().Stat(s.top); err == nil && info.Mode().IsRegular() {
		if s.named(s.top) {
			found(s.top, false, true)
		}
		return nil
	}
	s.visit = func(n node) error {
		if s.named(n.path) && !found(n.path, n.kind.IsDir(), n.kind.IsRegular()) {
			return errFull
		}
		return nil
	}
	return s.walk(s.top)
}

func (s *search) findNames() error {
	return s.each(func(path string, isDir, _ bool) bool {
		if isDir {
			path += "/"
		}
		return s.add(match{Path: path})
	})
}

// findLines searches on every processor. It collects the matches in the order of
// the walk, so that a result that is cut short is the same each time.
func (s *search) findLines(args searchArgs) error {
	q, err := newQuery(args.Query, args.Literal, args.IgnoreCase)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	workers := runtime.GOMAXPROCS(0)
	work, ordered := make(chan *batch, 16*workers), make(chan *batch, 16*workers)
	var running sync.WaitGroup
	long := &longLines{grepper: newGrepper(ctx, q, s.limit, maxLine), reserveMemory: s.reserveMemory}
	for range workers {
		running.Go(func() {
			g := newGrepper(ctx, q, s.limit, shortLine)
			for b := range work {
				g.search(s.root(), b, long)
			}
		})
	}
	running.Go(func() {
		defer close(work)
		defer close(ordered)
		err = s.batches(func(b *batch) bool {
			work <- b
			ordered <- b
			return ctx.Err() == nil
		})
	})
	for b := range ordered {
		<-b.done
		if !s.collect(b) {
			stop()
		}
	}
	running.Wait()
	return err
}

// collect adds the matches of b to the result, and reports whether more would fit.
func (s *search) collect(b *batch) bool {
	s.merge(b.omitted)
	for _, m := range b.matches {
		if s.Truncated || !s.add(m) {
			break
		}
	}
	return !s.Truncated
}

// batches hands the files to send, until it returns false.
func (s *search) batches(send func(*batch) bool) error {
	var b *batch
	err := s.each(func(file string, _, isFile bool) (more bool) {
		if !isFile {
			return true
		}
		if s.checkRead(file) != nil {
			s.omitted.add(file, errSecret)
			return true
		}
		dir, name := path.Split(file)
		more = true
		if b != nil && (b.dir != dir || len(b.names) == batchFiles) {
			more = send(b)
			b = nil
		}
		if b == nil {
			b = &batch{dir: dir, done: make(chan struct{})}
		}
		b.names = append(b.names, name)
		return more
	})
	if b != nil {
		send(b)
	}
	return err
}
