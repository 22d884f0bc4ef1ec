package rig_test

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestARigDoesWhatAHostDoes(t *testing.T) {
	for _, journal := range []string{"memory", "sqlite"} {
		t.Run(journal, func(t *testing.T) {
			r := rig.New(t, rig.Options{Journal: journal})
			listener := r.Deploy("listener", "triggers: [{type: message, topic: news}]")
			r.Deploy("sender", "plugins: [{wasm: 'builtin:messages'}]").Say("relay news hello")
			check.Equal(t, listener.Roles(), []string{"user", "assistant"})

			coder := r.Deploy("coder", rig.Files)
			coder.Put("f", "x")
			hung := coder.Begin("hang")
			ada := r.Deploy("shop", rig.Shop{Charge: "approval: true, hold: 1h"}.Manifest()).Thread("ada")
			charged := ada.Send(`call charge {"order":"A"}`)
			ada.Approval()
			r.Restart()

			coder.Interrupt()
			check.Equal(t, coder.Wait(hung).ErrorType, "interrupted")
			coder.Apply(rig.Rewind("run:1"))
			check.Equal(t, r.Tree("work"), nil)

			ada.Approve()
			check.Contains(t, ada.Wait(charged).Response, "scheduled")
			r.SendDue()
			check.Empty(t, r.Outside().Requests())
			check.Equal(t, check.Must(ada.Act(r.Release, 0))(t).Status, "done")
			ada.Apply(rig.Undo(1), rig.Compensate)
			check.Equal(t, r.Outside().Bodies("/refund"), []string{`{"id":"ch_1"}`})
		})
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		rig.New(b).Deploy("p", "")
	}
}
