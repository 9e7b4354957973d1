package report

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// A bar is one entry's lead over the baseline, or its rate.
type bar struct {
	name, broker, label string
	value, target       float64
}

// WriteSVG draws one chart of all the cases that are not part of a sweep: their
// ratios to the baseline or, if there is none, their throughput.
func (r *Results) WriteSVG(w io.Writer) error {
	svg := r.barChart(r.Groups...)
	if svg == "" {
		return errors.New("the results have no measurement outside a sweep to draw")
	}
	_, err := io.WriteString(w, svg)
	return err
}

// bars returns the group's leads, or its rates.
func (g *Group) bars(leads bool) (bars []bar) {
	for _, c := range g.Cases {
		for _, e := range c.Entries {
			b := bar{name: c.Name, broker: e.Broker, value: e.median(rate), label: figure(e.median(rate))}
			if leads {
				switch lead := g.lead(c, e); {
				case e.Target.CPU > 0 && (e.paced() || e.Target.Rate == 0):
					b.name, b.value, b.target = c.Name+", CPU", lead.CPU, e.Target.CPU
				case e.paced():
					b.name, b.value, b.target = c.Name+", p50", lead.P50, e.Target.P50
				case e.Target.CPU > 0: // The rate alone does not decide the target.
					b.value = lead.Rate
				default:
					b.value, b.target = lead.Rate, e.Target.Rate
				}
				b.label = multiple(b.value)
			}
			if (&axis{base: 10}).shows(b.value) && c.Point.Sweep+e.Restart == "" && (leads || !e.paced()) {
				bars = append(bars, b)
			}
		}
	}
	return bars
}

// barChart is empty if there is nothing to draw. Groups with another baseline than the first are left out.
func (r *Results) barChart(groups ...*Group) string {
	var bars []bar
	if i := slices.IndexFunc(groups, func(g *Group) bool { return len(g.bars(true)) > 0 }); i >= 0 {
		for _, g := range groups {
			if g.Baseline == groups[i].Baseline {
				bars = append(bars, g.bars(true)...)
			}
		}
		scale := axis{base: 10, label: func(x float64) string { return fmt.Sprintf("%.4gx", x) }}
		return r.drawBars("Times better than "+groups[i].Baseline+", in throughput unless named", scale, bars)
	}
	for _, g := range groups {
		bars = append(bars, g.bars(false)...)
	}
	return r.drawBars("Messages a second", axis{base: 10, label: countLabel}, bars)
}

// drawBars starts each bar at 1, so that one that trails the baseline points left.
func (r *Results) drawBars(title string, scale axis, bars []bar) string {
	if len(bars) == 0 {
		return ""
	}
	const width, right, pitch, maxNames = 760, 690, 22, 300
	var keys []key
	low, high, left, targets := 1.0, 1.0, 0.0, ""
	for _, b := range bars {
		if k := r.key(b.broker); !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
		if low, high = min(low, b.value), max(high, b.value); scale.shows(b.target) {
			low, high, targets = min(low, b.target), max(high, b.target), " A notch marks the target."
		}
		left = max(left, min(maxNames, 14+charWidth*float64(len(b.name))))
	}
	scale.fit(low, high)
	scale.trim(high)
	top := new(canvas).legend(keys, width)
	bottom := top + pitch*float64(len(bars))
	svg := newCanvas(width, bottom+44, title)
	svg.legend(keys, width)
	x := func(value float64) float64 { return left + (right-left)*scale.share(value) }
	for _, tick := range scale.ticks {
		svg.rule(x(tick), top, x(tick), bottom, 0.2)
		svg.text(x(tick), bottom+17, "middle", scale.label(tick))
	}
	svg.text((left+right)/2, bottom+37, "middle", "The scale is logarithmic."+targets)
	for i, b := range bars {
		y := top + pitch*float64(i)
		if i == 0 || bars[i-1].name != b.name {
			svg.text(left-8, y+15, "end", b.name)
		}
		from, to := x(min(1, b.value)), x(max(1, b.value))
		fmt.Fprintf(svg, `<rect x="%.1f" y="%.1f" width="%.1f" height="14" rx="2" fill="%s"/>`, from, y+4, max(1, to-from), r.key(b.broker).colour)
		if scale.shows(b.target) {
			fmt.Fprintf(svg, `<path d="M%.1f %.1fl4 -6h-8z" fill="currentColor"/>`, x(b.target), y+5)
		}
		svg.text(to+7, y+15, "start", b.label)
	}
	return svg.finish()
}

// key gives a broker the same colour in every chart.
func (r *Results) key(broker string) key {
	var brokers []string
	r.each(func(_ *Group, _ *Case, e *Entry) { brokers = appendNew(brokers, e.Broker) })
	return key{name: broker, colour: palette[slices.Index(brokers, broker)%len(palette)]}
}
