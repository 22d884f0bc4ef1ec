package process

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// KeepCut notes how the open run's prompt was cut, now that the provider has taken it.
func KeepCut(tx *journal.Tx, fit record.Fit, window record.Window) error {
	open, err := openRun(tx)
	if err == nil {
		open.Fit, tx.P.Window = fit, window
	}
	return err
}

// Shrink has the open run's next prompt cut to a size. The process keeps that size only if
// the run then gets an answer, since the cause may be the run's own event.
func Shrink(tx *journal.Tx, bytes int) error {
	open, err := openRun(tx)
	if err == nil {
		open.Fit.Bytes, open.Fit.Rewritten, open.Outage = bytes, open.Turns, nil
	}
	return err
}

// AddSummary journals a summary. It belongs to no run, since it depends only on the
// messages that it covers.
func AddSummary(tx *journal.Tx, summary record.Summary) error {
	open, err := openRun(tx)
	if err == nil {
		tx.Append(0, summary)
		open.Retries, open.Outage = 0, nil
	}
	return err
}

// SkipSummary lets the open run drop the old turns that it could not have summarised.
func SkipSummary(tx *journal.Tx) error {
	open, err := openRun(tx)
	if err == nil {
		open.Fit.NoSummary, open.Retries, open.Outage = true, 0, nil
	}
	return err
}
