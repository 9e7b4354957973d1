package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/leveretmq/leveret/internal/plain"
)

// WriteBenchstat writes a line for each run that measured something, in the
// format of Go's benchmarks.
func (r *Results) WriteBenchstat(w io.Writer) error {
	var b strings.Builder
	b.WriteString("Unit msg/s better=higher\n")
	setup := ""
	r.each(func(g *Group, c *Case, e *Entry) {
		if g.Setup != setup {
			setup = g.Setup
			fmt.Fprintln(&b, "setup:", plain.Text(setup))
		}
		// Benchstat takes a final -N for a count of processors, which this one absorbs.
		name := fmt.Sprintf("BenchmarkLoadgen/group=%s/workload=%s/broker=%s-1", g.Name, strings.ReplaceAll(c.Name, "/", ","), e.Broker)
		for _, run := range e.passed() {
			if rate(run) <= 0 {
				continue
			}
			fmt.Fprint(&b, strings.Join(strings.Fields(plain.Text(name)), "_"), " ", max(1, run.Result.Received))
			for _, m := range []struct {
				unit  string
				value float64
			}{
				{"msg/s", rate(run)},
				{"p50-ns", 1e3 * p50(run)},
				{"p99-ns", 1e3 * p99(run)},
				{"confirm-p99-ns", 1e3 * confirmP99(run)},
				{"cpu-ns/msg", 1e3 * brokerCost(run)},
				{"heap-B", heap(run) * (1 << 20)},
			} {
				if m.value > 0 {
					fmt.Fprintf(&b, " %.1f %s", m.value, m.unit)
				}
			}
			b.WriteByte('\n')
		}
	})
	_, err := io.WriteString(w, b.String())
	return err
}
