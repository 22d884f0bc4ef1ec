package manifest

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// clockChangeYears is enough for a date to meet each weekday.
const clockChangeYears = 11

// clockChangeWarning says what a zone's changes of the clock do to a schedule, if anything.
// Temporal goes by the wall clock: it never fires at a time that is skipped, and fires
// twice at one that is repeated.
func clockChangeWarning(expression, zoneName string, from time.Time) string {
	zone, err := time.LoadLocation(zoneName)
	spec, ok := wallClockSchedule(expression)
	const everyHour = 1<<24 - 1
	if err != nil || !ok || spec.Hour&everyHour == everyHour {
		return ""
	}
	var skipped, repeated string
	for at, until := from.In(zone), from.AddDate(clockChangeYears, 0, 0); at.Before(until); {
		_, change := at.ZoneBounds()
		if change.IsZero() {
			break
		}
		if !change.After(at) {
			// Where a zone's years follow a rule, ZoneBounds ends a leap year a day early.
			at = at.Add(24 * time.Hour)
			continue
		}
		_, before := at.Zone()
		_, after := change.Zone()
		// The times on the wall between the two offsets, written as if they were UTC.
		start := change.UTC().Add(time.Duration(min(before, after)) * time.Second)
		end := change.UTC().Add(time.Duration(max(before, after)) * time.Second)
		tick, fires := firstTick(spec, start, end)
		if fires && after > before && skipped == "" {
			skipped = "does not fire on " + tick.Format("2006-01-02 at 15:04") + ", when the clocks go forward"
		}
		if fires && after < before && repeated == "" {
			repeated = "fires twice on " + tick.Format("2006-01-02 at 15:04") + ", when the clocks go back"
		}
		at = change
	}
	if skipped != "" && repeated != "" {
		skipped += ", and "
	}
	if skipped+repeated == "" {
		return ""
	}
	return fmt.Sprintf("%s%s in %s: choose another hour, or UTC", skipped, repeated, zoneName)
}

// wallClockSchedule reports false for an interval, and for an expression that is not valid.
func wallClockSchedule(expression string) (*cron.SpecSchedule, bool) {
	fields := strings.Fields(expression)
	if len(fields) == 5 {
		days := strings.Split(fields[4], ",")
		for i, day := range days {
			if day == "7" {
				days[i] = "0"
			} else if start, isRange := strings.CutSuffix(day, "-7"); isRange {
				days[i] = start + "-6,0"
			}
		}
		fields[4] = strings.Join(days, ",")
	}
	schedule, _ := cron.ParseStandard(strings.Join(fields, " "))
	spec, ok := schedule.(*cron.SpecSchedule)
	return spec, ok
}

// firstTick needs the day and the weekday both to match, as Temporal does.
func firstTick(spec *cron.SpecSchedule, start, end time.Time) (time.Time, bool) {
	has := func(set uint64, n int) bool { return set&(1<<n) != 0 }
	for t := start; t.Before(end); t = t.Add(time.Minute) {
		today := has(spec.Month, int(t.Month())) && has(spec.Dom, t.Day()) && has(spec.Dow, int(t.Weekday()))
		if today && has(spec.Hour, t.Hour()) && has(spec.Minute, t.Minute()) {
			return t, true
		}
	}
	return time.Time{}, false
}
