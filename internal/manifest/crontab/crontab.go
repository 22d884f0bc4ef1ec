// Package crontab makes a Temporal Schedule fire as classic cron does. Temporal needs a day and
// a weekday both to match, never fires at a time that the clocks skip, and fires twice at one
// that they repeat.
package crontab

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// yearsAhead is how far a schedule's skipped times are worked out. A host does that anew
// each time that it starts.
const yearsAhead = 10

// The places of the fields in an expression.
const (
	dayField     = 2
	weekdayField = 4
	fieldCount   = 5
)

// Schedule is a valid cron expression in its zone.
type Schedule struct {
	Expression string
	Zone       *time.Location
}

// Spec is what a Temporal Schedule is given. It fires once at each time that any expression has.
type Spec struct {
	Expressions []string
	ZoneName    string
}

// ForTemporal returns the schedule's spec. Where the clocks skip a time, it fires as they go forward.
func (s Schedule) ForTemporal(now time.Time) Spec {
	spec := Spec{Expressions: s.alternatives(), ZoneName: s.Zone.String()}
	changes := s.changes(now, now.AddDate(yearsAhead, 0, 0))
	if len(changes) > 0 && s.isSameInUTC(changes) {
		// East of Greenwich, Temporal would leave out one of the two hours that are named alike.
		spec.ZoneName = "UTC"
		return spec
	}
	for _, change := range changes {
		if change.shift > 0 && s.firesBetween(wall(change.at).Add(-change.shift), wall(change.at)) {
			at := change.at
			// A sixth field is the year.
			spec.Expressions = append(spec.Expressions, fmt.Sprintf("%d %d %d %d * %d", at.Minute(), at.Hour(), at.Day(), at.Month(), at.Year()))
		}
	}
	return spec
}

// isSameInUTC reports whether the schedule names only minutes, in a zone whose minutes are UTC's.
func (s Schedule) isSameInUTC(changes []clockChange) bool {
	for _, change := range changes {
		if change.at.Minute() != change.at.UTC().Minute() || change.shift%time.Hour != 0 {
			return false
		}
	}
	return s.Expression == "@hourly" || strings.HasSuffix(s.Expression, " * * * *")
}

// First returns the tick that a tick repeats because the clocks go back, or else the tick.
func (s Schedule) First(tick time.Time) time.Time {
	const longestShift = 24 * time.Hour
	if len(s.timesOfDay()) == 0 {
		return tick
	}
	for _, change := range s.changes(tick.Add(-longestShift), tick.Add(longestShift)) {
		earlier := tick.Add(change.shift)
		if change.shift >= 0 || !earlier.Before(change.at) {
			continue
		}
		// East of Greenwich, Temporal also repeats the hour before the one that the clocks do.
		early := tick.Sub(change.at) >= change.shift && !s.firesAt(tick) && s.firesAt(earlier)
		if early || !tick.Before(change.at) {
			return earlier
		}
	}
	return tick
}

func (s Schedule) firesAt(t time.Time) bool {
	shown := wall(t.In(s.Zone))
	return s.firesBetween(shown, shown.Add(time.Minute))
}

// alternatives splits an expression that has both a day and a weekday, since either is enough.
// As in classic cron, a field that starts with "*" only narrows the other.
func (s Schedule) alternatives() []string {
	fields := strings.Fields(s.Expression)
	if len(fields) != fieldCount || fields[dayField][0] == '*' || fields[weekdayField][0] == '*' {
		return []string{s.Expression}
	}
	without := func(field int) string {
		rest := strings.Fields(s.Expression)
		rest[field] = "*"
		return strings.Join(rest, " ")
	}
	return []string{without(weekdayField), without(dayField)}
}

// timesOfDay parses the alternatives. It returns none for a schedule that fires in every hour
// or at an interval, which follows the time that passes and so needs no help.
func (s Schedule) timesOfDay() []*cron.SpecSchedule {
	const everyHour = 1<<24 - 1
	var specs []*cron.SpecSchedule
	for _, expression := range s.alternatives() {
		parsed, _ := cron.ParseStandard(sundayAsZero(expression))
		spec, ok := parsed.(*cron.SpecSchedule)
		if ok && spec.Hour&everyHour != everyHour {
			specs = append(specs, spec)
		}
	}
	return specs
}

// firesBetween takes two times on the wall, of which the second is left out.
func (s Schedule) firesBetween(start, end time.Time) bool {
	has := func(set uint64, n int) bool { return set&(1<<n) != 0 }
	for _, spec := range s.timesOfDay() {
		for t := start; t.Before(end); t = t.Add(time.Minute) {
			today := has(spec.Month, int(t.Month())) && has(spec.Dom, t.Day()) && has(spec.Dow, int(t.Weekday()))
			if today && has(spec.Hour, t.Hour()) && has(spec.Minute, t.Minute()) {
				return true
			}
		}
	}
	return false
}

// sundayAsZero rewrites the 7 that cron allows for Sunday, and the parser does not.
func sundayAsZero(expression string) string {
	fields := strings.Fields(expression)
	if len(fields) != fieldCount {
		return expression
	}
	days := strings.Split(fields[weekdayField], ",")
	for i, day := range days {
		var from, step int
		if day == "7" || day == "7-7" {
			days[i] = "0"
		} else if start, isRange := strings.CutSuffix(day, "-7"); isRange {
			days[i] = start + "-6,0"
		} else if _, err := fmt.Sscanf(day, "%d-7/%d", &from, &step); err == nil && step > 0 {
			days[i] = fmt.Sprintf("%d-6/%d", from, step)
			if (7-from)%step == 0 {
				days[i] += ",0"
			}
		}
	}
	fields[weekdayField] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

// clockChange is a moment at which a zone's clocks move.
type clockChange struct {
	at time.Time
	// shift is above zero if they go forward.
	shift time.Duration
}

// changes lists the zone's changes after from, up to and including until.
func (s Schedule) changes(from, until time.Time) []clockChange {
	var changes []clockChange
	for at := from.In(s.Zone); at.Before(until); {
		_, next := at.ZoneBounds()
		if next.IsZero() || next.After(until) {
			break
		}
		if !next.After(at) {
			// Where a zone's years follow a rule, ZoneBounds ends a leap year a day early.
			at = at.Add(24 * time.Hour)
			continue
		}
		_, before := at.Zone()
		_, after := next.Zone()
		changes = append(changes, clockChange{at: next, shift: time.Duration(after-before) * time.Second})
		at = next
	}
	return changes
}

// wall returns what the clocks show at a time, written as if that were UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
