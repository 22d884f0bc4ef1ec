// Package report owns the benchmark's results: their ratios, and their forms as text
// and as a chart.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Unit is what a series measures.
type Unit int

// The units. More is better only for PerSecond.
const (
	Seconds Unit = iota
	Bytes
	PerSecond
	Cores
	Count
)

// Series is one side's figure in each round.
type Series struct {
	Name   string
	Rounds []float64
}

// Target bounds a ratio. The zero value is no target.
type Target struct {
	Bound float64
	// AtLeast is set when a higher ratio is better.
	AtLeast bool
}

// Result is one row. Its ratio is Over to Under, round by round.
type Result struct {
	Title       string
	Unit        Unit
	Over, Under Series
	Target      Target
	// Others were measured in the same rounds, and are not in the ratio.
	Others []Series
	Notes  []string
}

// Spread is the median of some figures, with the lowest and the highest.
type Spread struct{ Low, Median, High float64 }

// Spread returns the spread of the rounds.
func (s Series) Spread() Spread {
	sorted := slices.Sorted(slices.Values(s.Rounds))
	n := len(sorted)
	return Spread{Low: sorted[0], Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, High: sorted[n-1]}
}

// Least returns the series with the lowest median, and the others.
func Least(all []Series) (Series, []Series) {
	best := 0
	for i, s := range all {
		if s.Spread().Median < all[best].Spread().Median {
			best = i
		}
	}
	return all[best], slices.Delete(slices.Clone(all), best, best+1)
}

// Ratio pairs the sides by round, so that a slow moment of the machine cancels out.
func (r Result) Ratio() Spread {
	var ratios Series
	for i, over := range r.Over.Rounds {
		ratios.Rounds = append(ratios.Rounds, over/r.Under.Rounds[i])
	}
	return ratios.Spread()
}

// margin is how many times better than the target a ratio is. Below 1 is a miss.
func (t Target) margin(ratio float64) float64 {
	if t.AtLeast {
		return ratio / t.Bound
	}
	return t.Bound / ratio
}

func (t Target) String() string {
	if t.AtLeast {
		return fmt.Sprintf("at least %g×", t.Bound)
	}
	return fmt.Sprintf("at most %g×", t.Bound)
}

func (r Result) verdict() string {
	switch {
	case r.Target.Bound == 0:
		return "no target"
	case r.Target.margin(r.Ratio().Median) >= 1:
		return "met: " + r.Target.String()
	}
	return "MISSED: " + r.Target.String()
}

func (r Result) String() string {
	var text strings.Builder
	ratio := r.Ratio()
	fmt.Fprintf(&text, "%s\n  %s×", r.Title, digits(ratio.Median))
	if rounds := len(r.Over.Rounds); rounds > 1 {
		fmt.Fprintf(&text, " (%s to %s in %d rounds)", digits(ratio.Low), digits(ratio.High), rounds)
	}
	fmt.Fprintf(&text, ", %s\n", r.verdict())
	for _, s := range append([]Series{r.Over, r.Under}, r.Others...) {
		fmt.Fprintf(&text, "  %10s  %s\n", r.Unit.Format(s.Spread().Median), s.Name)
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&text, "  %s\n", note)
	}
	return text.String()
}

// Format writes a figure with its unit. Sizes are in powers of 1,000.
func (u Unit) Format(v float64) string {
	names := []string{"B", "kB", "MB", "GB"}
	switch u {
	case PerSecond:
		return digits(v) + "/s"
	case Cores:
		return digits(v*100) + "% of a core"
	case Count:
		return fmt.Sprint(v)
	case Seconds:
		names, v = []string{"µs", "ms", "s"}, v*1e6
	}
	for len(names) > 1 && v >= 999.5 {
		names, v = names[1:], v/1000
	}
	return digits(v) + " " + names[0]
}

// digits writes three significant digits, and never an exponent.
func digits(v float64) string {
	if v <= 0 {
		return "0"
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v)))), 64)
}
