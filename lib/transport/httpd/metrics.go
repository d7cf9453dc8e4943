package httpd

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
)

// Clients choose the names of methods and tools, so not every name becomes a label.
const (
	otherLabel   = "other"
	maxToolLabel = 128 // bytes
	maxTools     = 200
	// Many servers answer a name that they do not know with a tool's error. So
	// only this many tools get their label from a call that failed.
	maxFailedTools = 20
)

var knownMethods = []string{
	mcp.CallTool, mcp.ListTools, mcp.Initialize, mcp.Discover, mcp.Ping, mcp.Listen,
	mcp.ListPrompts, mcp.GetPrompt, mcp.ListResources, mcp.ListTemplates, mcp.ReadResource,
	mcp.Subscribe, mcp.Unsubscribe, mcp.Complete, mcp.SetLevel,
}

// buckets are the upper bounds of the histogram, in seconds.
var buckets = [...]float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120}

// metrics counts what /metrics shows. It is safe for concurrent use.
type metrics struct {
	restarts atomic.Int64

	mu          sync.Mutex
	calls       map[callLabels]*tally
	durations   map[string]*histogram // by method
	refusals    map[int]int           // by status
	tools       map[string]string     // that have a label, each to a copy of its name
	failedTools int
}

type callLabels struct{ method, tool, outcome string }

type tally struct {
	count   int
	seconds float64
}

func (t *tally) add(seconds float64) {
	t.count++
	t.seconds += seconds
}

type histogram struct {
	tally
	within [len(buckets) + 1]int // the calls in each bucket, and beyond the last
}

func newMetrics() *metrics {
	return &metrics{
		calls: map[callLabels]*tally{}, durations: map[string]*histogram{},
		refusals: map[int]int{}, tools: map[string]string{},
	}
}

func (m *metrics) countCall(r *record, elapsed time.Duration) {
	labels := callLabels{method: otherLabel, outcome: r.outcome}
	if i := slices.Index(knownMethods, r.method); i >= 0 {
		labels.method = knownMethods[i]
	}
	seconds := elapsed.Seconds()
	bucket, _ := slices.BinarySearch(buckets[:], seconds)
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.method == mcp.CallTool {
		labels.tool = m.toolLabel(r.tool, r.outcome)
	}
	entryOf(m.calls, labels).add(seconds)
	durations := entryOf(m.durations, labels.method)
	durations.add(seconds)
	durations.within[bucket]++
}

// entryOf returns the value for key, which it adds if there is none.
func entryOf[K comparable, V any](entries map[K]*V, key K) *V {
	entry := entries[key]
	if entry == nil {
		entry = new(V)
		entries[key] = entry
	}
	return entry
}

// toolLabel gives a tool a label of its own once the server has shown that it knows the name.
func (m *metrics) toolLabel(name, outcome string) string {
	if label, ok := m.tools[name]; ok {
		return label
	}
	switch {
	case len(m.tools) == maxTools, len(name) > maxToolLabel, name != strings.ToValidUTF8(name, ""):
		return otherLabel
	case outcome == outcomeToolError && m.failedTools < maxFailedTools:
		m.failedTools++
	case outcome != outcomeOK:
		return otherLabel
	}
	label := strings.Clone(name)
	m.tools[label] = label
	return label
}

func (m *metrics) countRefusal(status int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusals[status]++
}

// serveMetrics writes Prometheus's text format, version 0.0.4.
func (s *Server) serveMetrics(x *exchange) *refusal {
	if x.r.Method != http.MethodGet {
		return wrongMethod(x, http.MethodGet)
	}
	var p metricsPage
	sessions, slots := s.table.count()
	p.family("sessions", "gauge", "Open sessions.")
	p.sample("", sessions)
	p.family("slots", "gauge", "Sessions and servers of stateless requests, which -max-sessions bounds.")
	p.sample("", slots)
	p.family("slots_max", "gauge", "The value of -max-sessions.")
	p.sample("", s.opts.MaxSessions)
	s.monitor.metrics.write(&p)
	x.w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	x.write(p.String())
	return nil
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (l callLabels) String() string {
	return fmt.Sprintf(`{method="%s",tool="%s",outcome="%s"}`, l.method, labelEscaper.Replace(l.tool), l.outcome)
}

func (m *metrics) write(p *metricsPage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p.family("restarts_total", "counter", "Servers that failed, each of which the next request starts again.")
	p.sample("", m.restarts.Load())
	p.family("refusals_total", "counter", "Requests that were refused before they reached a server.")
	for _, status := range slices.Sorted(maps.Keys(m.refusals)) {
		p.sample(fmt.Sprintf(`{status="%d"}`, status), m.refusals[status])
	}
	p.family("calls_total", "counter", "Calls that have ended.")
	for labels, calls := range m.calls {
		p.sample(labels.String(), calls.count)
	}
	p.family("call_seconds_total", "counter", "Time that those calls took.")
	for labels, calls := range m.calls {
		p.sample(labels.String(), calls.seconds)
	}
	p.family("call_duration_seconds", "histogram", "Time from a request to its answer.")
	for method, h := range m.durations {
		below := 0
		for i, bound := range buckets {
			below += h.within[i]
			p.sample(fmt.Sprintf(`_bucket{method=%q,le="%v"}`, method, bound), below)
		}
		p.sample(fmt.Sprintf(`_bucket{method=%q,le="+Inf"}`, method), h.count)
		p.sample(fmt.Sprintf(`_sum{method=%q}`, method), h.seconds)
		p.sample(fmt.Sprintf(`_count{method=%q}`, method), h.count)
	}
}

// A metricsPage is the text of a response to Prometheus.
type metricsPage struct {
	strings.Builder
	name string // of the family that is being written
}

func (p *metricsPage) family(name, kind, help string) {
	p.name = "mcp_http_" + name
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %s %s\n", p.name, help, p.name, kind)
}

func (p *metricsPage) sample(suffix string, value any) {
	fmt.Fprintf(p, "%s%s %v\n", p.name, suffix, value)
}
