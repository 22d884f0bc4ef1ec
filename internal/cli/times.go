package cli

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// moment is a flag that takes a time as [typedTime] reads it, or bare seconds for that long ago.
type moment time.Time

func (*moment) Type() string   { return "time" }
func (*moment) String() string { return "" }

func (m *moment) Set(text string) error {
	var ago duration
	if at, ok := typedTime(text, time.Now()); ok {
		*m = moment(at)
	} else if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)))
	} else {
		return errors.New("give a time, as in 2h, 7d, yesterday, 2026-03-02 09:15 or RFC 3339")
	}
	return nil
}

// timeAgo matches a duration with a unit. Six hex digits or more are an entry's id instead.
var timeAgo = regexp.MustCompile(`^(\d{1,4}(\.\d+)?d|(\d+(\.\d+)?[hms])+)( ago)?$`)

// typedTime reads a time as people type it, in the zone of now: RFC 3339, how long ago, a date,
// "today" or "yesterday" with or without a time of day, or a time of today. A day begins at midnight.
func typedTime(text string, now time.Time) (time.Time, bool) {
	text = strings.TrimSpace(text)
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return at, true
	}
	text = strings.ToLower(text)
	var ago duration
	if timeAgo.MatchString(text) && ago.Set(strings.TrimSuffix(text, " ago")) == nil {
		return now.Add(-time.Duration(ago)), true
	}
	today := now.Format(time.DateOnly)
	text = strings.NewReplacer("today", today, "yesterday", now.AddDate(0, 0, -1).Format(time.DateOnly), "t", " ").Replace(text)
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime} {
		for _, whole := range []string{text, today + " " + text} {
			if at, err := time.ParseInLocation(layout, whole, now.Location()); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// exactTarget returns a target as the journal takes it. A typed time is read here, since only the
// command line knows the user's zone.
func exactTarget(target string, now time.Time) string {
	if at, ok := typedTime(target, now); ok {
		return at.Format(time.RFC3339Nano)
	}
	return target
}
