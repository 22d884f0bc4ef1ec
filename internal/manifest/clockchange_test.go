package manifest

import (
	"strings"
	"testing"
	"time"
)

func TestWhatAClockChangeDoesToASchedule(t *testing.T) {
	const berlin = "does not fire on 2026-03-29 at 02:30, when the clocks go forward, and fires twice on 2026-10-25 at 02:30"
	for _, c := range []struct{ expression, zone, want string }{
		{"30 2 * * *", "Europe/Berlin", berlin},
		{"30 2 * * 7", "Europe/Berlin", berlin},
		{"30 2 * * 5-7", "Europe/Berlin", berlin},
		{"30 2 25 3 *", "Europe/Berlin", "does not fire on 2029-03-25"},
		{"30 1 * * *", "America/New_York", "fires twice on 2026-11-01 at 01:30, when the clocks go back in America/New_York"},
		{"@daily", "America/Santiago", "does not fire on 2026-09-06 at 00:00"},
		{"30 2 * * 1-5", "Europe/Berlin", ""},
		{"0 3 * * *", "Europe/Berlin", ""},
		{"*/5 * * * *", "Europe/Berlin", ""},
		{"@every 90s", "Europe/Berlin", ""},
		{"30 2 * * *", "Asia/Tokyo", ""},
		{"30 2 * * *", "UTC", ""},
	} {
		got := clockChangeWarning(c.expression, c.zone, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
		if !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s in %s: got %q, want %q", c.expression, c.zone, got, c.want)
		}
	}
}

func TestClockChangesAreFoundBeyondALeapYear(t *testing.T) {
	// No zone database lists the changes of these years one by one.
	got := clockChangeWarning("30 2 * * *", "Europe/Berlin", time.Date(2040, 12, 1, 0, 0, 0, 0, time.UTC))
	if !strings.HasPrefix(got, "does not fire on 2041-03-31") {
		t.Errorf("got %q", got)
	}
}

func TestAScheduleThatAClockChangeSkipsDrawsAWarning(t *testing.T) {
	_, warnings, err := Parse([]byte("name: p\ntriggers: [{type: cron, cron_expression: '30 2 * * *', cron_timezone: Europe/Berlin}]"), "p.agent")
	if err != nil || !strings.Contains(strings.Join(warnings, "\n"), "when the clocks go forward") {
		t.Errorf("got %q and %v", warnings, err)
	}
}
