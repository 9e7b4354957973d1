package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/leveretmq/leveret/loadgen"
)

func rateAxis(title string) axis { return axis{title: title, base: 10, label: countLabel} }
func timeAxis(title string) axis { return axis{title: title, base: 10, label: timeLabel} }

func loadChart(name string) *lineChart {
	return &lineChart{title: "Latency against load: " + name, x: rateAxis("messages a second, as offered"), y: timeAxis("p99, and p50 dashed"), dots: true}
}

// addLoad draws a broker's p99, and its p50 dashed.
func (c *lineChart) addLoad(k key, p50s, p99s []point) {
	c.add(k, p99s)
	c.add(key{colour: k.colour, dashed: true}, p50s)
}

// sweepCharts draws each sweep of the group.
func (r *Results) sweepCharts(g *Group) (charts []*lineChart) {
	var drawn []string
	for _, first := range g.Cases {
		sweep := first.Point
		if sweep.Sweep == "" || slices.Contains(drawn, sweep.Sweep) {
			continue
		}
		drawn = append(drawn, sweep.Sweep)
		chart := &lineChart{
			title: fmt.Sprintf("Throughput by %s: %s", sweep.Key, sweep.Sweep), dots: true,
			x: rateAxis(sweep.Key), y: rateAxis("messages a second"),
		}
		switch {
		case sweep.Key == "rate":
			chart = loadChart(sweep.Sweep)
		case sweep.Key == "size":
			chart.x = axis{title: "body size", base: 4, label: bytesLabel}
		case slices.ContainsFunc(g.Cases, func(c *Case) bool { return c.Point.Sweep == sweep.Sweep && c.Point.Value == 0 }):
			chart.x.base = 0
		}
		for _, broker := range g.brokers() {
			points := func(m metric) (points []point) {
				for _, c := range g.Cases {
					if c.Point.Sweep == sweep.Sweep {
						points = append(points, point{c.Point.Value, c.entry(broker).median(m)})
					}
				}
				return points
			}
			if sweep.Key == "rate" {
				chart.addLoad(r.key(broker), points(p50), points(p99))
			} else {
				chart.add(r.key(broker), points(rate))
			}
		}
		charts = append(charts, chart)
	}
	return charts
}

// caseCharts draws each broker's typical run.
func (r *Results) caseCharts(c *Case) []*lineChart {
	timeline := func(title string, y axis) *lineChart {
		return &lineChart{title: "Timeline of " + title + ": " + c.Name, x: axis{title: "seconds, with the warm-up", label: countLabel}, y: y}
	}
	search := loadChart(c.Name)
	percentiles := &lineChart{title: "Latency by percentile: " + c.Name, x: axis{title: "percentile", base: 10, label: percentileLabel}, y: timeAxis("latency")}
	rates := timeline("throughput", rateAxis("messages a second"))
	latencies := timeline("latency", timeAxis("p99"))
	memory := timeline("memory", axis{title: "the broker's heap, MiB", label: countLabel})
	for _, e := range c.Entries {
		if e.paced() || e.Restart != "" || e.Workload.Backlog > 0 {
			rates.y.base = 0 // Dips matter here, down to zero.
		}
		k, run := r.key(e.Broker), e.typical()
		var p50s, p99s, speeds, tails, heaps []point
		for _, step := range run.Search.Steps {
			p50s = append(p50s, point{float64(step.Offered), micros(step.Latency.P50)})
			p99s = append(p99s, point{float64(step.Offered), micros(step.Latency.P99)})
		}
		search.addLoad(k, p50s, p99s)
		percentiles.add(k, curve(run.Result.Latency))
		percentiles.add(key{k.name + ", confirms", k.colour, true}, curve(run.Result.ConfirmLatency))
		for _, at := range withoutSliver(run.Result.Timeline) {
			if at.Phase == loadgen.Draining && e.Workload.Messages+e.Workload.Backlog == 0 && e.Restart == "" {
				break // The load has ended.
			}
			speeds = append(speeds, point{at.End.Seconds(), at.MessagesPerSecond})
			tails = append(tails, point{at.End.Seconds(), micros(at.P99)})
			if at.BrokerMemory.HeapBytes > 0 { // It is not read after a restart.
				heaps = append(heaps, point{at.End.Seconds(), float64(at.BrokerMemory.HeapBytes) / (1 << 20)})
			}
		}
		rates.add(k, speeds)
		latencies.add(k, tails)
		memory.add(k, heaps)
	}
	if len(search.lines) > 0 {
		return []*lineChart{search, percentiles}
	}
	return []*lineChart{percentiles, rates, latencies, memory}
}

// withoutSliver drops a last interval that is too short for its rate to mean
// anything. The one before it takes its p99, if that is higher.
func withoutSliver(timeline []loadgen.Interval) []loadgen.Interval {
	last := len(timeline) - 1
	if last < 1 || timeline[last].End-timeline[last-1].End >= timeline[0].End/4 {
		return timeline
	}
	kept := slices.Clone(timeline[:last])
	kept[last-1].P99 = max(kept[last-1].P99, timeline[last].P99)
	return kept
}

// curve puts each percentile at 1/(1-p), so that every further nine takes as much room.
func curve(l loadgen.Latency) (points []point) {
	for _, p := range l.Curve {
		if p.Percent <= 99.99 {
			points = append(points, point{100 / (100 - p.Percent), micros(p.Value)})
		}
	}
	return points
}

func percentileLabel(x float64) string {
	return strconv.FormatFloat(math.Round(1e6-1e6/x)/1e4, 'f', -1, 64) + "%"
}
