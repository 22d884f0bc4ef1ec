package service

import (
	"cmp"
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

const usualDays, maxDays = 30, 3660

// DayUsage is what a process did on one day.
type DayUsage struct {
	// Day is the date in UTC, such as 2026-03-01.
	Day     string `json:"day"`
	Runs    int64  `json:"runs"`
	Rewinds int64  `json:"rewinds"`
	journal.Tokens
}

// Usage returns those of the last days that had any use, oldest first. Zero days means 30.
// An agent's figures include its threads', and neither a rewind nor an erasure lowers them.
func (s *Service) Usage(ctx context.Context, name string, days int) ([]DayUsage, error) {
	if days < 0 || days > maxDays {
		return nil, fault.New(fault.InvalidField, "usage is given for 1 to %d days, not %d", maxDays, days)
	}
	since := record.Day(time.Now()) - int64(cmp.Or(days, usualDays)) + 1
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]DayUsage, error) {
		all := []DayUsage{}
		for _, d := range tx.UsageSince(since) {
			date := time.Unix(0, 0).UTC().AddDate(0, 0, int(d.Day)).Format(time.DateOnly)
			all = append(all, DayUsage{Day: date, Runs: d.Runs, Rewinds: d.Rewinds, Tokens: journal.Tokens(d.Usage)})
		}
		return all, nil
	})
}
