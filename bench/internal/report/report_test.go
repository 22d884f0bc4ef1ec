package report

import (
	"encoding/xml"
	"testing"
)

func timed(target Target) Result {
	return Result{
		Title: "a < b", Target: target,
		Over:  Series{"a", []float64{0.002, 0.030, 0.004}},
		Under: Series{"b", []float64{0.001, 0.020, 0.001}},
	}
}

func TestRatiosArePairedByRound(t *testing.T) {
	const want = `a < b
  2.00× (1.50 to 4.00 in 3 rounds), MISSED: at most 1.5×
     4.00 ms  a
     1.00 ms  b
`
	if got := timed(Target{Bound: 1.5}).String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestLeast(t *testing.T) {
	best, others := Least([]Series{{"slow", []float64{1, 9, 9}}, {"fast", []float64{2, 4}}})
	if best.Name != "fast" || best.Spread().Median != 3 || len(others) != 1 || others[0].Name != "slow" {
		t.Errorf("got %v and %v", best, others)
	}
}

func TestChartPutsMissesLeftOfTheTarget(t *testing.T) {
	var chart struct {
		Dots []struct {
			X float64 `xml:"cx,attr"`
		} `xml:"circle"`
	}
	results := []Result{timed(Target{Bound: 1.5}), timed(Target{}), timed(Target{Bound: 1.5, AtLeast: true})}
	if err := xml.Unmarshal([]byte(Chart(results, "R&D")), &chart); err != nil {
		t.Fatal(err)
	}
	if len(chart.Dots) != 2 || chart.Dots[0].X >= position(1) || chart.Dots[1].X <= position(1) {
		t.Errorf("the dots are at %v, and the target at %v", chart.Dots, position(1))
	}
}
