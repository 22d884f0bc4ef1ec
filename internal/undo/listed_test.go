package undo_test

import (
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func TestALongListHidesNothingThatCannotBeTakenBack(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it takes over 200 runs")
	}
	const charges = rewind.MaxListed + 10
	r := rig.New(t)
	a := r.Deploy("shop", rig.Shop{}.Manifest())
	ada := a.Thread("ada")
	ada.Call("mail", `{"text":"first"}`)
	for i := range charges {
		ada.Call("charge", `{"order":"%d"}`, i)
	}
	a.Thread("bo").Call("mail", `{"text":"last"}`)
	counts := func(shown review.Review) map[string]int {
		return map[string]int{
			"lasting": shown.Section(review.Lasting).Count(),
			"named":   len(shown.Section(review.Lasting).Rows),
			"marked":  shown.Section(review.Marked).Count(),
		}
	}
	planned := func(of rig.Agent, req wire.Request) map[string]int {
		return counts(review.OfPlan(of.Name, of.Plan(req), time.Now()))
	}
	all := wire.Request{Operation: wire.Revert, Threads: wire.AllThreads, Deployment: 1}
	check.Equal(t, planned(ada, rig.Rewind("run:1")), map[string]int{"lasting": 1, "named": 1, "marked": charges})
	check.Equal(t, planned(a, rig.With(all, rig.Compensate)), map[string]int{"lasting": 2, "named": 2, "marked": 0})
	want := map[string]int{"lasting": 2, "named": 2, "marked": charges}
	check.Equal(t, planned(a, all), want)
	check.Equal(t, counts(review.OfResult("shop", a.Apply(all), time.Now())), want)
}
