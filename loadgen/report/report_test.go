package report

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/leveretmq/leveret/loadgen"
)

// flatOut is an entry with a run at each rate, of a broker that uses a whole core.
func flatOut(broker string, rates ...float64) *Entry {
	e := &Entry{Broker: broker, Workload: loadgen.Workload{Name: "small", Size: 16, Duration: time.Second}}
	for _, rate := range rates {
		e.Runs = append(e.Runs, Run{Result: loadgen.Result{
			Broker: broker + " 1.0", Published: 10, Verified: 10, Received: 10, MessagesPerSecond: rate, BrokerCPUPerMessage: time.Duration(1e9 / rate),
		}})
	}
	return e
}

// paced is an entry with a run at each median latency.
func paced(broker string, p50s ...time.Duration) *Entry {
	e := &Entry{Broker: broker, Workload: loadgen.Workload{Name: "latency", Rate: 1000, Duration: time.Second}}
	for _, p50 := range p50s {
		memory := loadgen.Memory{HeapBytes: 8 << 20}
		e.Runs = append(e.Runs, Run{Result: loadgen.Result{
			MessagesPerSecond: 1000, BrokerPeakMemory: memory,
			Latency: loadgen.Latency{P50: p50, P99: 2 * p50, Curve: []loadgen.Percentile{{Percent: 50, Value: p50}, {Percent: 99, Value: 2 * p50}}},
			Timeline: []loadgen.Interval{
				{End: time.Second, MessagesPerSecond: 990, P99: p50, BrokerMemory: memory},
				{End: 2 * time.Second, MessagesPerSecond: 1010, P99: 2 * p50, BrokerMemory: memory},
			},
		}})
	}
	return e
}

func aiming(e *Entry, t Target) *Entry {
	e.Target = t
	return e
}

func resultsOf(cases ...*Case) *Results {
	return &Results{Version: Version, Title: "T", Groups: []*Group{{Name: "g", Title: "G", Setup: "S", Baseline: "old", Cases: cases}}}
}

func caseOf(name string, entries ...*Entry) *Case { return &Case{Name: name, Entries: entries} }

// hostile is a name that would act on a page, in Markdown and on a terminal.
const hostile = "</text></svg><img src=x onerror=alert(1)>|\"\x1b[2J\n"

// everyChart has each kind of chart, with name in each place that a user or a broker fills.
func everyChart(name string) *Results {
	failed := &Entry{Broker: name, Note: name, Runs: []Run{{Error: name}}}
	r := resultsOf(
		caseOf("small", flatOut("old", 100, 110), aiming(flatOut(name, 4000, 4400), Target{Rate: 10})),
		caseOf("slow", flatOut("old", 100), flatOut(name, 50)),
		caseOf(name, paced("old", time.Millisecond), paced(name, 40*time.Microsecond)),
		caseOf("broken", failed, &Entry{Broker: "old", Skipped: name}),
	)
	r.Title, r.Loadgen = name, name
	g := r.Groups[0]
	g.Title, g.Setup = name, name
	for _, x := range []float64{16, 1024, 1 << 20} {
		g.Cases = append(g.Cases,
			&Case{Name: "size", Point: Point{name, "size", x}, Entries: []*Entry{flatOut("old", 1e7/x), flatOut(name, 1e8/x)}},
			&Case{Name: "rate", Point: Point{"load", "rate", x}, Entries: []*Entry{paced("old", time.Duration(x)*time.Microsecond)}})
	}
	return r
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestMarkdownHasMediansRangesRatiosAndTargets(t *testing.T) {
	quorum := flatOut("old", 1000, 2000)
	quorum.Note = "quorum"
	const µs = time.Microsecond
	r := resultsOf(
		caseOf("small", flatOut("old", 50_000, 40_000, 90_000), aiming(flatOut("new", 2e6, 2_504_000, 2.5e6), Target{Rate: 40})),
		caseOf("durable", quorum, aiming(flatOut("new", 2250), Target{Rate: 2, CPU: 2})),
		caseOf("latency", paced("old", 120*µs), aiming(paced("new", 40*µs, 30*µs, 50*µs), Target{P50: 3, P99: 2})),
	)
	wantIn(t, written(t, r.WriteMarkdown), `
| Workload | old, msg/s | new, msg/s | Ratio | Target | old, CPU µs/msg | new, CPU µs/msg | old, heap MiB | new, heap MiB |
| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |
| small | 50,000 (40,000–90,000) | 2,500,000 (2,000,000–2,500,000) | 50.0x | 40x | 20.0 | 0.400 | – | – |
| durable | 1,500 (1,000–2,000), quorum | 2,250 | 1.50x, 1/1.7 of the CPU | 2x or 1/2 of the CPU, MISSED | 750 | 444 | – | – |
| latency, p50 / p99 in µs | 120 / 240 | 40.0 (30.0–50.0) / 80.0 (60.0–100) | 1/3.0 of the p50, 1/3.0 of the p99 | 1/3 of the p50 and 1/2 of the p99 | – | – | 8.00 | 8.00 |
`, "old 1.0; new 1.0. S.", "90 were published")
	if r.Missed() != 1 {
		t.Errorf("%d targets count as missed", r.Missed())
	}
}

func TestAPacedEntrySaysWhereItTrails(t *testing.T) {
	// Of 1,000 publishes a second to 20 queues, this delivers a twentieth.
	fanout := paced("new", 4*time.Millisecond)
	fanout.Runs[0].Result.Workload = loadgen.Workload{Routing: loadgen.Fanout, Queues: 20}
	r := resultsOf(caseOf("fanout", paced("old", time.Millisecond), fanout))
	wantIn(t, written(t, r.WriteTables), "4.0x the p50, 4.0x the p99  fell behind, at 1,000 msg/s")
}

func TestTwoBuildsOfOneProductAreBothNamed(t *testing.T) {
	old := flatOut("Leveret", 1)
	old.Broker = "Leveret-against"
	wantIn(t, written(t, resultsOf(caseOf("a", old, flatOut("Leveret", 1))).WriteTables), "Leveret-against is Leveret 1.0; Leveret is Leveret 1.0.")
}

func TestBenchstatGetsALineForEachRun(t *testing.T) {
	got := written(t, resultsOf(caseOf("small/size=16", flatOut("a b", 1000, 2000), &Entry{Runs: []Run{{Error: "x"}}})).WriteBenchstat)
	const name = "BenchmarkLoadgen/group=g/workload=small,size=16/broker=a_b-1 10 "
	if want := "Unit msg/s better=higher\nsetup: S\n" + name + "1000.0 msg/s 1000000.0 cpu-ns/msg\n" + name + "2000.0 msg/s 500000.0 cpu-ns/msg\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestNamesStayText(t *testing.T) {
	r := everyChart(hostile)
	for _, write := range []func(io.Writer) error{r.WriteTables, r.WriteBenchstat, Compare(r, r, nil, DefaultTolerance).Write} {
		if text := written(t, write); strings.Contains(text, "\x1b") {
			t.Errorf("an escape in:\n%q", text)
		}
	}
	for _, write := range []func(io.Writer) error{r.WriteHTML, r.WriteSVG, r.WriteMarkdown} {
		if text := written(t, write); strings.Contains(strings.ReplaceAll(text, `\<`, ""), "<img") || strings.Contains(text, "\x1b") {
			t.Errorf("markup in:\n%q", text)
		}
	}
}

func TestMergeAddsGroupsAndReplacesCases(t *testing.T) {
	r, later := resultsOf(caseOf("a", flatOut("x", 1)), caseOf("b", flatOut("x", 1))), resultsOf(caseOf("b", flatOut("x", 2)), caseOf("c"))
	later.Groups = append(later.Groups, &Group{Name: "h"})
	replaced, err := r.Merge(later)
	if cases := r.Groups[0].Cases; err != nil || strings.Join(replaced, " ") != "g/b" || len(r.Groups) != 2 || len(cases) != 3 || cases[1].Entries[0].median(rate) != 2 {
		t.Errorf("replaced %v, %v, and left %+v", replaced, err, cases)
	}
	later.Groups[0].Setup = "another machine"
	if _, err := r.Merge(later); err == nil {
		t.Error("figures of two machines share a table")
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "not loadgen's", "{}": "no version", `{"version":2,"groups":7}`: "of version 2", `{"version":1,"groups":[null]}`: "null",
		`{"rate":5,"steps":[{}]}`: "run it in a campaign",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// FuzzResults checks that whatever loads can be written, with charts that are sound.
func FuzzResults(f *testing.F) {
	var seed strings.Builder
	if err := everyChart(hostile).WriteJSON(&seed); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.String())
	f.Add(`{"workload":{"name":"small"},"messages_per_second":1e308,"timeline":[{"end_ns":1,"messages_per_second":1e-300}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parse([]byte(text))
		if err != nil {
			return
		}
		for _, write := range []func(io.Writer) error{r.WriteTables, r.WriteMarkdown, r.WriteBenchstat, r.WriteJSON, Compare(r, r, nil, 0).Write} {
			written(t, write)
		}
		for _, svg := range strings.Split(written(t, r.WriteHTML), "<svg")[1:] {
			svg, _, _ = strings.Cut(svg, "</svg>")
			if err := xml.Unmarshal([]byte("<svg"+svg+"</svg>"), new(struct{})); err != nil || strings.Contains(svg, `"NaN`) || strings.Contains(svg, ",NaN ") {
				t.Error(errors.Join(err, errors.New(svg)))
			}
		}
	})
}

func TestASliverAtTheEndOfATimelineIsNoSpike(t *testing.T) {
	e := paced("old", time.Millisecond)
	result := &e.Runs[0].Result
	result.Timeline = append(result.Timeline, loadgen.Interval{End: 2*time.Second + time.Millisecond, MessagesPerSecond: 5000, P99: time.Second})
	c := caseOf("w", e)
	charts := resultsOf(c).caseCharts(c)
	if rates, tails := charts[1].lines[0].points, charts[2].lines[0].points; len(rates) != 2 || tails[1].y != 1e6 {
		t.Errorf("rates %v and p99s %v", rates, tails)
	}
}
