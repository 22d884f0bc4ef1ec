//go:build linux

package faultsuite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func TestAHeldCallIsEitherCancelledOrSentAndMarked(t *testing.T) {
	t.Parallel()
	const hold, rounds = 200 * time.Millisecond, 16
	s := newStack(t, false)
	v := s.newService()
	s.write("model.yaml", script)
	_, err := s.Deploy(s.ctx, s.write("p.agent", fmt.Sprintf(`name: p
model: scripted:model.yaml
plugins: [{wasm: "builtin:http", http: [%s/], tools: {http_request: {hold: %s}}}]
`, v.url, hold)), host.StartOptions{})
	s.ok(err)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		s.ask("p", calls(call("http_request", `{"method":"POST","url":"%s/%d"}`, v.url, round)))
		var racing sync.WaitGroup
		if round%4 != 0 {
			// Temporal's timers are too coarse to race with, so most calls are made due by hand.
			held, err := s.Effects(s.ctx, "p", host.EffectQuery{Limit: 1})
			s.ok(err)
			racing.Go(func() { _, _ = s.Release(s.ctx, "p", []string{held[0].ID}, host.Settlement{}) })
		}
		if round == 1 {
			racing.Wait()
		}
		time.Sleep(time.Duration(random.Int64N(int64(hold / 5))))
		undo := wire.Request{Operation: wire.Undo, RequestID: fmt.Sprint(round)}
		if round%8 == 3 {
			racing.Go(func() { _, _ = s.Apply(s.ctx, "p", undo) })
			time.Sleep(time.Duration(random.Int64N(int64(hold / 5))))
			s.crash()
		}
		_, err := s.Apply(s.ctx, "p", undo)
		s.ok(err)
		racing.Wait()
	}
	s.eventually("the last call to end", func() bool {
		status, err := s.Status(s.ctx, "p")
		return err == nil && status.Held == 0
	})
	effects, err := s.Effects(s.ctx, "p", host.EffectQuery{})
	s.ok(err)
	s.equal(len(effects), rounds)
	for round, e := range effects {
		// A kill between the ledger and the wire leaves a doubt, and that is marked too.
		fates := []string{"cancelled cancelled 0", "needs_compensation done 1", "needs_compensation in_doubt 1", "needs_compensation in_doubt 0"}
		if fate := fmt.Sprint(e.Status, " ", e.Outcome, " ", len(v.saw(fmt.Sprint("/", round)))); !slices.Contains(fates, fate) {
			t.Errorf("round %d: %s", round, fate)
		}
	}
	t.Log(s.statuses("p"))
	s.verify("p")
}
