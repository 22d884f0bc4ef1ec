package console

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/service"
)

const (
	chartDays = 30
	// The sizes are in the units of a chart's viewBox.
	barStep, chartHeight = 10, 72
)

// chart has a bar for each of the last days, in UTC.
type chart struct {
	// Noun is what it counts, in the singular.
	Noun        string
	Total, Most int64
	Bars        []bar
}

type bar struct {
	Day   string
	Value int64
	X, Y  int64
}

// Height is from the bar's top to the axis.
func (b bar) Height() int64 { return chartHeight - b.Y }

func chartsOf(days []service.DayUsage, now time.Time) []chart {
	byDate := map[string]service.DayUsage{}
	for _, d := range days {
		byDate[d.Day] = d
	}
	charts := []chart{{Noun: "run"}, {Noun: "token"}, {Noun: "rewind"}}
	for i := range chartDays {
		date := now.UTC().AddDate(0, 0, i+1-chartDays)
		d := byDate[date.Format(time.DateOnly)]
		for which, value := range []int64{d.Runs, d.InputTokens + d.OutputTokens, d.Rewinds} {
			c := &charts[which]
			c.Bars = append(c.Bars, bar{Day: date.Format("2 Jan"), Value: value, X: int64(i * barStep), Y: chartHeight})
			c.Total, c.Most = c.Total+value, max(c.Most, value)
		}
	}
	for _, c := range charts {
		for i, b := range c.Bars {
			if b.Value > 0 {
				// The least use still shows.
				c.Bars[i].Y -= max(2, b.Value*chartHeight/c.Most)
			}
		}
	}
	return charts
}

func sum(days []service.DayUsage) (total service.DayUsage) {
	for _, d := range days {
		total.Runs += d.Runs
		total.Rewinds += d.Rewinds
		total.InputTokens += d.InputTokens
		total.OutputTokens += d.OutputTokens
	}
	return total
}
