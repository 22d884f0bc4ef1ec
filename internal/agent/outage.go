package agent

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	// defaultRetryFor is how long a run waits for its provider, unless the manifest says.
	defaultRetryFor = 15 * time.Minute
	// The pause between requests doubles from firstPause to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
	// scriptedAttempts takes the place of the default for a scripted model, so that a test
	// of a failure does not hang.
	scriptedAttempts = 5
	// garbledAttempts does so for replies that cannot be used, each of which is paid for.
	garbledAttempts = 5
)

// nextAttempt says when a run asks its provider again after a failure, or reports false
// if it has waited for long enough. The last attempt is made as the time runs out.
func nextAttempt(open *record.OpenRun, m *manifest.Manifest, failure *model.Error, now time.Time) (record.Outage, bool) {
	outage := record.Outage{Since: now, GivesUp: now.Add(cmp.Or(m.ModelOptions.RetryFor, defaultRetryFor))}
	if open.Outage != nil {
		outage = *open.Outage
	}
	_, scripted := m.Script()
	if scripted && open.Retries+1 >= scriptedAttempts || failure.Garbled && open.Retries+1 >= garbledAttempts {
		return outage, false
	}
	left := outage.GivesUp.Sub(now)
	if left < time.Millisecond || failure.RetryAfter > left {
		return outage, false
	}
	const maxDoublings = 10
	pause := min(firstPause<<min(open.Retries, maxDoublings), longestPause)
	// Jitter keeps a host's agents from all coming back at once.
	pause = pause/2 + rand.N(pause/2)
	outage.Cause, outage.NextAttempt = failure.Message, now.Add(min(max(pause, failure.RetryAfter), left))
	return outage, true
}
