package activities

import (
	"errors"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

func TestWhichErrorsAreTriedAgain(t *testing.T) {
	e := &undo.Core{Config: undo.Config{Secrets: secret.NewStore(nil)}}
	const never, forEver = 1, 0
	for err, lastAttempt := range map[error]int{
		errors.New("unknown"):                        undo.MaxAttempts,
		fault.New(fault.Corrupt, "damaged"):          undo.MaxAttempts,
		fault.New(fault.ProcessNotFound, "gone"):     never,
		final(fault.New(fault.ProcessStopped, "no")): never,
		fault.New(fault.Unavailable, "down"):         forEver,
		final(fault.New(fault.QueueFull, "full")):    forEver,
		&undo.RetryError{Message: "busy"}:            forEver,
	} {
		got := forEver
		for attempt := 100; attempt > 0; attempt-- {
			if failed, _ := errors.AsType[*temporal.ApplicationError](failure(e, err, attempt)); failed.NonRetryable() {
				got = attempt
			}
		}
		if got != lastAttempt {
			t.Errorf("%v: the last attempt is %d, want %d", err, got, lastAttempt)
		}
	}
}
