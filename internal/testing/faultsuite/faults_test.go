//go:build linux

package faultsuite

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

const (
	// freezeFor is past the time-outs of a heartbeat and of a workflow task.
	freezeFor = 7 * time.Second
	// silenceEvery makes a silent network rare, since it takes half a minute to be noticed.
	silenceEvery = 100
)

// mishap is one kind of fault.
type mishap struct {
	name string
	deal func()
}

// dealFaults calls getBusy before each fault, so that each one hits some work.
func (s *stack) dealFaults(getBusy func()) map[string]int {
	random, dealt := rand.New(rand.NewPCG(*seed, processes)), map[string]int{}
	var deck []mishap
	for n := 1; n <= *faults; n++ {
		getBusy()
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		if len(deck) == 0 {
			deck = s.mishaps(random)
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		if s.proxy != nil && n%silenceEvery == 0 {
			deck = append([]mishap{{"silence", s.proxy.Silence}}, deck...)
		}
		dealt[deck[0].name]++
		deck[0].deal()
		deck = deck[1:]
	}
	return dealt
}

// mishaps returns one round of faults, in which every program is killed and one is frozen.
func (s *stack) mishaps(random *rand.Rand) (round []mishap) {
	for _, p := range s.programs {
		round = append(round, mishap{"kill " + strings.TrimRight(p.name, "01"), p.kill})
	}
	if s.proxy == nil {
		return append(round, round[0], round[0], mishap{"freeze host", s.host.freeze})
	}
	return append(round, mishap{"freeze worker", s.workers[random.IntN(len(s.workers))].freeze},
		mishap{"lost answers", func() { s.lose(testjournal.LostAnswer) }}, mishap{"lost commits", func() { s.lose(testjournal.LostCommit) }})
}

func (p *program) freeze() {
	p.signal(syscall.SIGSTOP)
	time.Sleep(freezeFor)
	p.signal(syscall.SIGCONT)
}

// lose breaks the connections of the next ten commits.
func (s *stack) lose(loss testjournal.Loss) {
	var seen atomic.Int64
	s.proxy.Lose(func() testjournal.Loss {
		if seen.Add(1) > 10 {
			return testjournal.NoLoss
		}
		return loss
	})
}
