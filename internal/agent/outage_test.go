package agent

import (
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func TestTheWaitForAProvider(t *testing.T) {
	now := time.Now()
	ending := &record.Outage{GivesUp: now.Add(time.Second)}
	for name, c := range map[string]struct {
		open        record.OpenRun
		model       string
		retryFor    time.Duration
		retryAfter  time.Duration
		least, most time.Duration // zero for giving up
	}{
		"the first pause":       {least: firstPause / 2, most: firstPause},
		"the pause doubles":     {open: record.OpenRun{Retries: 3}, least: time.Second, most: 2 * time.Second},
		"up to a bound":         {open: record.OpenRun{Retries: 99}, least: longestPause / 2, most: longestPause},
		"the provider's delay":  {retryAfter: time.Minute, least: time.Minute, most: time.Minute},
		"a delay past the end":  {retryAfter: time.Hour},
		"a last try at the end": {open: record.OpenRun{Retries: 9, Outage: ending}, least: time.Second, most: time.Second},
		"the time has run out":  {open: record.OpenRun{Outage: &record.Outage{GivesUp: now}}},
		"no waiting":            {retryFor: time.Nanosecond},
		"a script's fourth try": {model: "scripted:s", open: record.OpenRun{Retries: 3}, least: time.Second, most: 2 * time.Second},
		"a script's fifth try":  {model: "scripted:s", open: record.OpenRun{Retries: 4}},
	} {
		m := &manifest.Manifest{Model: c.model, ModelOptions: manifest.ModelOptions{RetryFor: c.retryFor}}
		outage, waits := nextAttempt(&c.open, m, &model.Error{RetryAfter: c.retryAfter}, now)
		pause := outage.NextAttempt.Sub(now)
		if waits != (c.most > 0) || waits && (pause < c.least || pause > c.most) {
			t.Errorf("%s: waits %v, for %s", name, waits, pause)
		}
	}
}
