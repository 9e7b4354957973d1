package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/loadgen"
)

const absent = "–"

// A row is every run of one workload.
type row struct {
	workload                loadgen.Workload
	rabbit, leveret, native runs
}

type runs []loadgen.Result

// A metric picks one number from a result.
type metric func(loadgen.Result) float64

func rate(r loadgen.Result) float64       { return r.MessagesPerSecond }
func p50(r loadgen.Result) float64        { return micros(r.Latency.P50) }
func p99(r loadgen.Result) float64        { return micros(r.Latency.P99) }
func brokerCost(r loadgen.Result) float64 { return micros(r.BrokerCPUPerMessage) }
func loadCost(r loadgen.Result) float64   { return micros(r.CPUPerMessage) }

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func table(heading string, rows []row) string {
	return markdown(rows, row.cells, heading, "RabbitMQ, msg/s", "Leveret, msg/s", "Ratio", "Target",
		"RabbitMQ, CPU µs/msg", "Leveret, CPU µs/msg", "loadgen, CPU µs/msg")
}

// nativeTable sets Leveret's two protocols side by side.
func nativeTable(heading string, rows []row) string {
	return markdown(rows, row.nativeCells, heading, "AMQP, msg/s", "Native, msg/s", "Ratio",
		"AMQP, CPU µs/msg", "Native, CPU µs/msg", "loadgen on native, CPU µs/msg")
}

func markdown(rows []row, cells func(row) []string, headings ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "| %s |\n| --- |%s\n", strings.Join(headings, " | "), strings.Repeat(" ---: |", len(headings)-1))
	for _, r := range rows {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(cells(r), " | "))
	}
	return b.String()
}

// headline is the row's name, and what its runs are compared by.
func (r row) headline() (name string, metrics []metric) {
	if r.paced() {
		return r.workload.Name + ", p50 / p99 in µs", []metric{p50, p99}
	}
	return r.workload.Name, []metric{rate}
}

func (r row) nativeCells() []string {
	name, metrics := r.headline()
	ratio := absent
	if len(r.native) > 0 && !r.paced() {
		ratio = fmt.Sprintf("%.2fx", r.native.median(rate)/r.leveret.median(rate))
	}
	return []string{
		name, r.leveret.spread(metrics...), r.native.spread(metrics...), ratio,
		r.leveret.middle(brokerCost), r.native.middle(brokerCost), r.native.middle(loadCost),
	}
}

func (r row) cells() []string {
	name, metrics := r.headline()
	rabbit, leveret := r.rabbit.spread(metrics...), r.leveret.spread(metrics...)
	switch variant := rabbitVariant(r.workload); {
	case len(r.rabbit) == 0:
	case variant.QueueType != r.workload.QueueType:
		rabbit += ", " + variant.QueueType
	case variant.DelayBy != r.workload.DelayBy:
		rabbit += ", TTL and dead-lettering"
	}
	return []string{
		name, rabbit, leveret, r.ratio(), target(r.workload),
		r.rabbit.middle(brokerCost), r.leveret.middle(brokerCost), r.leveret.middle(loadCost),
	}
}

// paced workloads are compared by latency, since their rate is given.
func (r row) paced() bool { return r.workload.Rate > 0 }

func (r row) ratio() string {
	switch {
	case len(r.rabbit) == 0 || len(r.leveret) == 0:
		return absent
	case waits(r.workload):
		return fmt.Sprintf("1/%.1f of the CPU", r.rabbit.median(brokerCost)/r.leveret.median(brokerCost))
	case r.paced():
		return fmt.Sprintf("1/%.1f and 1/%.1f",
			r.rabbit.median(p50)/r.leveret.median(p50), r.rabbit.median(p99)/r.leveret.median(p99))
	}
	return fmt.Sprintf("%.1fx", r.leveret.median(rate)/r.rabbit.median(rate))
}

func (r row) versions() string {
	var names []string
	for _, rs := range []runs{r.rabbit, r.leveret} {
		if len(rs) > 0 {
			names = append(names, rs[0].Broker)
		}
	}
	return strings.Join(names, " and ")
}

func (rs runs) sorted(m metric) []float64 {
	values := make([]float64, len(rs))
	for i, r := range rs {
		values[i] = m(r)
	}
	slices.Sort(values)
	return values
}

func (rs runs) median(m metric) float64 {
	values := rs.sorted(m)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// middle is the median as a cell.
func (rs runs) middle(m metric) string {
	if len(rs) == 0 {
		return absent
	}
	return figure(rs.median(m))
}

// spread is the median of each metric with its range, as a cell.
func (rs runs) spread(metrics ...metric) string {
	if len(rs) == 0 {
		return absent
	}
	var parts []string
	for _, m := range metrics {
		part := rs.middle(m)
		if values := rs.sorted(m); len(values) > 1 {
			part += fmt.Sprintf(" (%s–%s)", figure(values[0]), figure(values[len(values)-1]))
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " / ")
}

// figure keeps three significant digits, which is more than runs agree on.
func figure(x float64) string {
	if x <= 0 {
		return "0"
	}
	exponent := int(math.Floor(math.Log10(x))) - 2
	if exponent < 0 {
		return fmt.Sprintf("%.*f", -exponent, x)
	}
	unit := math.Pow10(exponent)
	return humanize.Comma(int64(math.Round(x/unit) * unit))
}
