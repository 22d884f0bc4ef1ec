package cli

import (
	"testing"
	"time"
)

func TestTargetsAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 4, 15, 30, 0, 0, time.FixedZone("", 3600))
	for typed, want := range map[string]string{
		"2h":                   "2026-03-04T13:30:00+01:00",
		"1h30m ago":            "2026-03-04T14:00:00+01:00",
		"2d":                   "2026-03-02T15:30:00+01:00",
		"yesterday":            "2026-03-03T00:00:00+01:00",
		"Yesterday 18:05":      "2026-03-03T18:05:00+01:00",
		"9:15":                 "2026-03-04T09:15:00+01:00",
		"2026-03-02":           "2026-03-02T00:00:00+01:00",
		"2026-03-02 09:15":     "2026-03-02T09:15:00+01:00",
		"2026-03-02T09:15:07":  "2026-03-02T09:15:07+01:00",
		"2026-03-02T09:15:00Z": "2026-03-02T09:15:00Z",
		// These are no times.
		"run:3":    "run:3",
		"12345d":   "12345d",
		"20260302": "20260302",
	} {
		if got := exactTarget(typed, now); got != want {
			t.Errorf("%q is %q, want %q", typed, got, want)
		}
	}
}
