package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A lineChart draws lines over two axes.
type lineChart struct {
	title string
	x, y  axis
	// dots marks each point, with its values as a tooltip.
	dots  bool
	lines []line
}

type line struct {
	key
	points []point
}

type point struct{ x, y float64 }

// add leaves out the points that the axes cannot show, and a line that has no others.
func (c *lineChart) add(k key, points []point) {
	points = slices.DeleteFunc(points, func(p point) bool { return !c.x.shows(p.x) || !c.y.shows(p.y) })
	if slices.ContainsFunc(points, func(p point) bool { return p.x > 0 && p.y > 0 }) {
		slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
		c.lines = append(c.lines, line{k, points})
	}
}

// svg is empty if there is nothing to draw.
func (c *lineChart) svg() string {
	if len(c.lines) == 0 {
		return ""
	}
	const width, height, left, right, bottom = 560, 340, 74, 534, 296
	var keys []key
	low, high := point{math.MaxFloat64, math.MaxFloat64}, point{}
	for _, l := range c.lines {
		if l.name != "" {
			keys = append(keys, l.key)
		}
		for _, p := range l.points {
			low, high = point{min(low.x, p.x), min(low.y, p.y)}, point{max(high.x, p.x), max(high.y, p.y)}
		}
	}
	c.x.fit(low.x, high.x)
	c.y.fit(low.y, high.y)
	if c.y.base > 0 {
		c.y.trim(high.y)
	}
	svg := newCanvas(width, height, c.title)
	top := svg.legend(keys, width)
	x := func(value float64) float64 { return left + (right-left)*c.x.share(value) }
	y := func(value float64) float64 { return bottom - (bottom-top)*c.y.share(value) }

	for _, tick := range c.x.ticks {
		svg.rule(x(tick), top, x(tick), bottom, 0.15)
		svg.text(x(tick), bottom+17, "middle", c.x.label(tick))
	}
	for _, tick := range c.y.ticks {
		svg.rule(left, y(tick), right, y(tick), 0.15)
		svg.text(left-7, y(tick)+4, "end", c.y.label(tick))
	}
	svg.rule(left, bottom, right, bottom, 0.7)
	svg.text((left+right)/2, height-7, "middle", c.x.title)
	svg.WriteString(`<g transform="rotate(-90)">`)
	svg.text(-(top+bottom)/2, 11, "middle", c.y.title)
	svg.WriteString("</g>")

	for _, l := range c.lines {
		fmt.Fprintf(svg, `<polyline fill="none" stroke-linejoin="round" %s points="`, l.stroke())
		for _, p := range l.points {
			fmt.Fprintf(svg, "%.1f,%.1f ", x(p.x), y(p.y))
		}
		svg.WriteString("\"/>\n")
		for _, p := range l.points {
			if c.dots && !l.dashed || len(l.points) == 1 {
				fmt.Fprintf(svg, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"><title>%s</title></circle>`+"\n",
					x(p.x), y(p.y), l.colour, escapeXML(l.name+": "+c.y.label(p.y)+" at "+c.x.label(p.x)))
			}
		}
	}
	return svg.finish()
}
