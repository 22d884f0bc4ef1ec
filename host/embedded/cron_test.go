package embedded

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"go.temporal.io/api/schedule/v1"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/service/worker/scheduler"

	"github.com/unstitch-dev/unstitch/internal/manifest/crontab"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// The ticks are those of the server's own scheduler, which is why this test is here.
func TestSchedulesFireAsClassicCronDoes(t *testing.T) {
	const berlin = "Europe/Berlin"
	for _, c := range []struct {
		expression, zone, from string
		want                   []string
	}{
		{"30 2 * * *", berlin, "2027-03-27 00:00", []string{"03-27 02:30 +01", "03-28 03:00 +02", "03-29 02:30 +02"}},
		{"30 2 * * *", berlin, "2027-10-30 00:00", []string{"10-30 02:30 +02", "10-31 02:30 +02", "11-01 02:30 +01"}},
		{"0 2 * * *", berlin, "2027-10-30 00:00", []string{"10-30 02:00 +02", "10-31 02:00 +02", "11-01 02:00 +01"}},
		{"0 3 * * *", berlin, "2027-10-31 00:00", []string{"10-31 03:00 +01", "11-01 03:00 +01"}},
		{"0 2,3 * * *", berlin, "2027-03-28 00:00", []string{"03-28 03:00 +02", "03-29 02:00 +02"}},
		{"30 2 * * 7", berlin, "2027-03-27 00:00", []string{"03-28 03:00 +02", "04-04 02:30 +02"}},
		{"30 2 * * 1-7/2", berlin, "2027-03-27 00:00", []string{"03-28 03:00 +02", "03-29 02:30 +02"}},
		{"30 2 * * 1-5", berlin, "2027-03-27 00:00", []string{"03-29 02:30 +02"}},
		{"30 2 28 * 1", berlin, "2027-03-27 00:00", []string{"03-28 03:00 +02", "03-29 02:30 +02"}},
		{"30 2 * * *", berlin, "2041-03-31 00:00", []string{"03-31 03:00 +02", "04-01 02:30 +02"}},
		{"30 * * * *", berlin, "2027-03-28 01:00", []string{"03-28 01:30 +01", "03-28 03:30 +02"}},
		{"30 * * * *", berlin, "2027-10-31 01:45", []string{"10-31 02:30 +02", "10-31 02:30 +01", "10-31 03:30 +01"}},
		{"30 2 * * *", "America/New_York", "2027-03-14 00:00", []string{"03-14 03:00 -04", "03-15 02:30 -04"}},
		{"30 1 * * *", "America/New_York", "2027-11-07 00:00", []string{"11-07 01:30 -04", "11-08 01:30 -05"}},
		{"@daily", "America/Santiago", "2027-09-04 12:00", []string{"09-05 01:00 -03", "09-06 00:00 -03"}},
		{"0 9 13 * 5", "UTC", "2027-07-08 00:00", []string{"07-09 09:00 +00", "07-13 09:00 +00", "07-16 09:00 +00"}},
		{"0 9 13 * 5", "UTC", "2027-08-12 00:00", []string{"08-13 09:00 +00", "08-20 09:00 +00"}},
		{"0 9 */31,1-7 * 1", "UTC", "2027-07-01 00:00", []string{"07-05 09:00 +00", "08-02 09:00 +00"}},
	} {
		t.Run(c.expression+" from "+c.from, func(t *testing.T) {
			zone := check.Must(time.LoadLocation(c.zone))(t)
			at := check.Must(time.ParseInLocation("2006-01-02 15:04", c.from, zone))(t)
			var got []string
			for _, run := range runs(t, crontab.Schedule{Expression: c.expression, Zone: zone}, at, len(c.want)) {
				got = append(got, run.Format("01-02 15:04 -07"))
			}
			check.Equal(t, got, c.want)
		})
	}
}

// runs returns the next ticks that are no repeats.
func runs(t *testing.T, cron crontab.Schedule, after time.Time, count int) []time.Time {
	plenty := dynamicconfig.GetIntPropertyFn(1 << 20)
	times := cron.ForTemporal(after.AddDate(-2, 0, 0))
	spec := &schedule.ScheduleSpec{CronString: times.Expressions, TimezoneName: times.ZoneName}
	compiled := check.Must(scheduler.NewSpecBuilder(plenty, plenty).NewCompiledSpec(spec))(t)
	var found []time.Time
	for len(found) < count {
		next := check.Must(compiled.GetNextTime("", after))(t).Nominal
		if !next.After(after) {
			t.Fatalf("%s in %s goes from %s to %s", cron.Expression, cron.Zone, after, next)
		}
		after = next
		run := cron.First(after).In(cron.Zone)
		if !slices.ContainsFunc(found, run.Equal) {
			found = append(found, run)
		}
	}
	return found
}

func TestADailyScheduleRunsOnceOnEachDayOfAYear(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "America/Havana", "America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Africa/Cairo"} {
		zone := check.Must(time.LoadLocation(name))(t)
		start := time.Date(2027, 1, 1, 0, 0, 0, 0, zone).Add(-time.Second)
		for _, hour := range []int{0, 1, 2, 3, 4, 22, 23} {
			for _, minute := range []int{0, 30} {
				cron := crontab.Schedule{Expression: fmt.Sprintf("%d %d * * *", minute, hour), Zone: zone}
				for day, run := range runs(t, cron, start, 365) {
					if run.YearDay() != day+1 {
						t.Errorf("%s in %s: run %d is at %s", cron.Expression, name, day+1, run)
						break
					}
				}
			}
		}
	}
}
