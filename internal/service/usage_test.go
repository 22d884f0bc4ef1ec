package service_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestTokensAreCountedByRunAndDayAndBoundedAcrossThreads(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	first := a.Thread("one").Say("set a to 1")
	second := a.Say("hello")
	a.Apply(rig.Undo(1))
	if r.Heard("run.completed").InputTokens == 0 {
		t.Error("the event counts no tokens")
	}
	days := check.Must(r.Usage(r.Ctx, "p", 2))(t)
	var sum service.DayUsage
	for _, day := range days {
		sum.Runs += day.Runs
		sum.Rewinds += day.Rewinds
		sum.InputTokens += day.InputTokens
		sum.OutputTokens += day.OutputTokens
	}
	check.Equal(t, sum.Runs, 2)
	check.Equal(t, sum.Rewinds, 1)
	check.Equal(t, sum.InputTokens, first.InputTokens+second.InputTokens)
	check.Equal(t, sum.OutputTokens, first.OutputTokens+second.OutputTokens)
	check.Fails(t, fault.InvalidField)(r.Usage(r.Ctx, "p", 100_000))

	a.CopyTo(r, "copy")
	check.Equal(t, check.Must(r.Usage(r.Ctx, "copy", 2))(t), days)

	r.Deploy("p", fmt.Sprintf("max_consecutive_failures: 1\nbudget: {max_tokens_per_day: %d}", sum.InputTokens+sum.OutputTokens+1))
	check.Equal(t, a.Thread("two").Say("the last one").Status, "completed")
	asked := len(r.Prompts())
	refused := a.Say("one too many")
	if time.Now().UTC().Format(time.DateOnly) != days[0].Day {
		t.Skip("the day has ended meanwhile")
	}
	check.Contains(t, refused.Error, "max_tokens_per_day")
	check.Equal(t, len(r.Prompts()), asked)
	check.Equal(t, a.Status().State, "running")
}
