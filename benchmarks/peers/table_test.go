package main

import (
	"slices"
	"testing"
	"time"

	"github.com/leveretmq/leveret/loadgen"
)

func atRates(cost time.Duration, rates ...float64) (rs runs) {
	for _, rate := range rates {
		rs = append(rs, loadgen.Result{MessagesPerSecond: rate, BrokerCPUPerMessage: cost, CPUPerMessage: cost / 2})
	}
	return rs
}

func atLatency(p50, p99 time.Duration) runs {
	return runs{{Latency: loadgen.Latency{P50: p50 * time.Microsecond, P99: p99 * time.Microsecond}}}
}

func TestRowsShowMediansRangesAndRatios(t *testing.T) {
	tests := []struct {
		workload        string
		rabbit, leveret runs
		want            []string
	}{
		{
			"small", atRates(12*time.Microsecond, 90_000, 80_000, 70_049), atRates(200, 4e6, 5_123_456, 3e6),
			[]string{"small", "80,000 (70,000–90,000)", "4,000,000 (3,000,000–5,120,000)", "50.0x", "40x", "12.0", "0.200", "0.100"},
		},
		{
			"durable", atRates(50*time.Microsecond, 10_000, 20_000), nil,
			[]string{"durable", "15,000 (10,000–20,000), quorum", "–", "–", "12x", "50.0", "–", "–"},
		},
		{
			"delayed", atRates(50*time.Microsecond, 20_000), atRates(time.Microsecond, 1e6),
			[]string{"delayed", "20,000, TTL and dead-lettering", "1,000,000", "50.0x", "10x", "50.0", "1.00", "0.500"},
		},
		{
			"reply-to", atRates(50*time.Microsecond, 20_000), atRates(10*time.Microsecond, 60_000),
			[]string{"reply-to", "20,000", "60,000", "1/5.0 of the CPU", "1/2 of the CPU", "50.0", "10.0", "5.00"},
		},
		{
			"latency", atLatency(200, 1000), atLatency(50, 400),
			[]string{"latency, p50 / p99 in µs", "200 / 1,000", "50.0 / 400", "1/4.0 and 1/2.5", "1/3 and 1/4", "0", "0", "0"},
		},
	}
	for _, test := range tests {
		w, err := loadgen.Preset(test.workload)
		if err != nil {
			t.Fatal(err)
		}
		if got := (row{w, test.rabbit, test.leveret, nil}).cells(); !slices.Equal(got, test.want) {
			t.Errorf("got  %q\nwant %q", got, test.want)
		}
	}
}

func TestNativeIsSetBesideAMQP(t *testing.T) {
	got := nativeTable("Workload", []row{
		{workload: loadgen.Workload{Name: "small"}, leveret: atRates(250, 4e6), native: atRates(200, 5e6)},
		{workload: loadgen.Workload{Name: "tx"}, leveret: atRates(2000, 1e5)},
	})
	want := `| Workload | AMQP, msg/s | Native, msg/s | Ratio | AMQP, CPU µs/msg | Native, CPU µs/msg | loadgen on native, CPU µs/msg |
| --- | ---: | ---: | ---: | ---: | ---: | ---: |
| small | 4,000,000 | 5,000,000 | 1.25x | 0.250 | 0.200 | 0.100 |
| tx | 100,000 | – | – | 2.00 | – | – |
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestEveryCorePresetHasATarget(t *testing.T) {
	for _, w := range loadgen.CorePresets() {
		if coreTargets[w.Name] == "" {
			t.Errorf("%s has no target", w.Name)
		}
	}
}

func TestWorkloadsAreChosenByNameOrByTable(t *testing.T) {
	suites, err := chooseSuites([]string{"features", "kib"})
	if err != nil {
		t.Fatal(err)
	}
	if core := suites[0].workloads; len(core) != 1 || core[0].Name != "kib" || !slices.Equal(suites[1].workloads, loadgen.FeaturePresets()) {
		t.Errorf("got %+v", suites)
	}
	if _, err := chooseSuites([]string{"core", "tiny"}); err == nil {
		t.Error("an unknown name was accepted")
	}
}
