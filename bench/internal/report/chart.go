package report

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's layout, in pixels. Its axis is logarithmic, and reaches this many
// doublings to either side of the target.
const (
	width, top, rowHeight = 960, 64, 40
	axisLeft, axisWidth   = 560, 376
	doublings             = 3
)

// Chart draws, as SVG, how far each result that has a target is from it.
func Chart(results []Result, caption string) string {
	results = slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Target.Bound == 0 })
	bottom := top + rowHeight*len(results)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#1f2328">`, width, bottom+56)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="28" font-size="16" font-weight="bold">Each result against its target</text>`)
	draw(`<text x="%.0f" y="54" text-anchor="end" fill="#59636e">missed ←</text>`, position(1)-8)
	draw(`<text x="%.0f" y="54" fill="#59636e">→ met</text>`, position(1)+8)
	for step := -doublings; step <= doublings; step++ {
		x, stroke, label := position(math.Exp2(float64(step))), "#d1d9e0", fmt.Sprintf("%d×", 1<<max(step, -step))
		if step == 0 {
			stroke, label = "#1f2328", "target"
		}
		draw(`<path d="M%.1f %dV%d" stroke="%s"/>`, x, top, bottom, stroke)
		draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%s</text>`, x, bottom+16, label)
	}
	for i, r := range results {
		y, ratio, colour := top+rowHeight*i+rowHeight/2, r.Ratio(), "#0969da"
		if r.Target.margin(ratio.Median) < 1 {
			colour = "#bc4c00"
		}
		at := func(ratio float64) float64 { return position(r.Target.margin(ratio)) }
		draw(`<text x="16" y="%d">%s</text>`, y-2, html.EscapeString(r.Title))
		draw(`<text x="16" y="%d" font-size="12" fill="%s">%s×, %s</text>`, y+13, colour, digits(ratio.Median), r.verdict())
		draw(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="2"/>`, at(ratio.Low), y, at(ratio.High), colour)
		draw(`<circle cx="%.1f" cy="%d" r="5" fill="%s"/>`, at(ratio.Median), y, colour)
	}
	draw(`<text x="16" y="%d" font-size="12" fill="#59636e">A dot is the median, and a line the range of the rounds, cut at the edges. %s</text>`,
		bottom+42, html.EscapeString(caption))
	draw(`</svg>`)
	return svg.String()
}

func position(margin float64) float64 {
	return axisLeft + axisWidth*(max(-doublings, min(doublings, math.Log2(margin)))+doublings)/(2*doublings)
}
