package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Target is how many times better than the baseline a broker should be. Either
// of Rate and CPU is enough, and P50 and P99 must both hold. Zero asks nothing.
type Target struct {
	Rate float64 `json:"rate,omitempty"`
	CPU  float64 `json:"cpu,omitempty"`
	P50  float64 `json:"p50,omitempty"`
	P99  float64 `json:"p99,omitempty"`
}

// String is the target as tables show it.
func (t Target) String() string {
	part := func(format string, value float64) string {
		if value == 0 {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	return join(" and ", join(" or ", part("%gx", t.Rate), part("1/%g of the CPU", t.CPU)), part("1/%g of the p50", t.P50), part("1/%g of the p99", t.P99))
}

// join leaves empty parts out.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

// lead is how many times better e is than the baseline. A figure that either
// lacks is zero.
func (g *Group) lead(c *Case, e *Entry) Target {
	if e.Broker == g.Baseline || e.Restart != "" {
		return Target{}
	}
	base := c.entry(g.Baseline)
	times := func(a, b *Entry, m metric) float64 {
		if b.median(m) <= 0 {
			return 0
		}
		return a.median(m) / b.median(m)
	}
	return Target{times(e, base, rate), times(base, e, brokerCost), times(base, e, p50), times(base, e, p99)}
}

// missed also holds if a figure that the target needs is lacking.
func (g *Group) missed(c *Case, e *Entry) bool {
	if len(e.Runs) == 0 {
		return false
	}
	t, lead := e.Target, g.lead(c, e)
	enough := t.Rate == 0 && t.CPU == 0 || t.Rate > 0 && lead.Rate >= t.Rate || t.CPU > 0 && lead.CPU >= t.CPU
	return !enough || lead.P50 < t.P50 || lead.P99 < t.P99
}

// Missed counts the entries that fall short of their targets.
func (r *Results) Missed() (n int) {
	r.each(func(g *Group, c *Case, e *Entry) {
		if g.missed(c, e) {
			n++
		}
	})
	return n
}

// ratio is the lead in the figures that the entry is judged by.
func (g *Group) ratio(c *Case, e *Entry) string {
	lead := g.lead(c, e)
	var speed, latency, cost string
	if lead.Rate > 0 && !e.paced() {
		speed = multiple(lead.Rate)
	}
	if lead.P50 > 0 && lead.P99 > 0 && (e.paced() || e.Target.P50+e.Target.P99 > 0) {
		latency = fraction(lead.P50, "p50") + ", " + fraction(lead.P99, "p99")
	}
	if lead.CPU > 0 && e.Target.CPU > 0 {
		cost = fraction(lead.CPU, "CPU")
	}
	return cmp.Or(join(", ", speed, latency, cost), absent)
}

func multiple(times float64) string {
	if times < 2 {
		return fmt.Sprintf("%.2fx", times)
	}
	return fmt.Sprintf("%.1fx", times)
}

// fraction is a cost that is so many times lower.
func fraction(times float64, cost string) string {
	if times < 1 {
		return multiple(1/times) + " the " + cost
	}
	return fmt.Sprintf("1/%.1f of the %s", times, cost)
}
