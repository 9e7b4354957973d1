package report

import (
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/internal/plain"
)

// These colours can be read on white and on black, and told apart by most of the colour-blind.
const ink = "#737d8a"

var palette = []string{"#d9730d", "#2f81f7", "#1a9e77", "#b565d9", "#d6455d", "#a08c00"}

// charWidth is a generous mean, in pixels.
const charWidth = 6.8

// A canvas is an SVG image in the making.
type canvas struct{ strings.Builder }

func escapeXML(text string) string { return html.EscapeString(plain.Text(text)) }

func newCanvas(width, height float64, title string) *canvas {
	c := &canvas{}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]g %[2]g" width="%[1]g" height="%[2]g" role="img" aria-label="%[3]s" `+
		`color="%[4]s" font-family="system-ui,sans-serif" font-size="12">`+"\n", width, height, escapeXML(title), ink)
	fmt.Fprintf(c, `<text y="16" font-size="14" font-weight="600" fill="currentColor" class="title">%s</text>`+"\n", escapeXML(title))
	return c
}

func (c *canvas) finish() string { return c.String() + "</svg>\n" }

func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="currentColor">%s</text>`+"\n", x, y, anchor, escapeXML(text))
}

func (c *canvas) rule(x1, y1, x2, y2, opacity float64) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fL%.1f %.1f" stroke="currentColor" opacity="%g"/>`+"\n", x1, y1, x2, y2, opacity)
}

// A key is one item of a legend.
type key struct {
	name, colour string
	dashed       bool
}

func (k key) stroke() string {
	if k.dashed {
		return `stroke="` + k.colour + `" stroke-width="2" stroke-dasharray="5 3"`
	}
	return `stroke="` + k.colour + `" stroke-width="2"`
}

// legend draws the keys under the title, and returns where they end.
func (c *canvas) legend(keys []key, width float64) (bottom float64) {
	x, y := 0.0, 38.0
	for _, k := range keys {
		length := 36 + charWidth*float64(len(k.name))
		if x > 0 && x+length > width {
			x, y = 0, y+17
		}
		fmt.Fprintf(c, `<path d="M%.1f %.1fh18" %s/>`, x, y-4, k.stroke())
		c.text(x+23, y, "start", k.name)
		x += length
	}
	return y + 16
}

// An axis maps values to a share of its length.
type axis struct {
	title string
	// base is that of a logarithmic axis's ticks. A linear axis, from zero, has none.
	base  float64
	label func(float64) string

	ticks []float64
	// end is where the axis stops, if that is past its last tick.
	end float64
}

const maxTicks = 8

// fit chooses round ticks that enclose the values from low to high.
func (a *axis) fit(low, high float64) {
	if a.base == 0 {
		step := math.Pow10(int(math.Floor(math.Log10(high / 5))))
		for _, factor := range []float64{2, 2.5, 2} {
			if high/step > maxTicks-2 {
				step *= factor
			}
		}
		for i := 0.0; i < maxTicks && (i-1)*step < high; i++ {
			a.ticks = append(a.ticks, i*step)
		}
		return
	}
	const slack = 1e-6 // for a logarithm that just misses a whole number
	first := math.Floor(math.Log(low)/math.Log(a.base) + slack)
	span := max(1, math.Ceil(math.Log(high)/math.Log(a.base)-slack)-first)
	stride := math.Ceil(span / maxTicks)
	for i := 0.0; i < span+stride; i += stride {
		a.ticks = append(a.ticks, math.Pow(a.base, first+i))
	}
}

// trim drops a last tick that is far beyond high.
func (a *axis) trim(high float64) {
	if last := len(a.ticks) - 1; last > 1 && a.ticks[last] > 2*high {
		a.ticks, a.end = a.ticks[:last], 1.2*high
	}
}

func (a *axis) share(value float64) float64 {
	low, high := a.ticks[0], max(a.end, a.ticks[len(a.ticks)-1])
	if a.base == 0 {
		return value / high
	}
	return math.Log(value/low) / math.Log(high/low)
}

// shows reports whether the axis has a place for value. Its bounds are far beyond any measurement.
func (a *axis) shows(value float64) bool {
	return value > 1e-9 && value < 1e18 || value == 0 && a.base == 0
}

func countLabel(x float64) string {
	if x < 1000 {
		return fmt.Sprintf("%.3g", x)
	}
	value, prefix := humanize.ComputeSI(x * 1.000001)
	return fmt.Sprintf("%.3g%s", value, prefix)
}

func bytesLabel(x float64) string {
	return strings.Replace(humanize.IBytes(uint64(math.Round(x))), ".0 ", " ", 1)
}

// timeLabel takes microseconds.
func timeLabel(x float64) string {
	value, prefix := humanize.ComputeSI(x * 1.000001e-6)
	return fmt.Sprintf("%.3g %ss", value, prefix)
}
