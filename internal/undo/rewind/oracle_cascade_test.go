package rewind_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// message is an event for a process. Its text is its own, and its run sets that as a key.
type message struct {
	text string
	to   testjournal.Process
	// run is zero until the message has been taken.
	run  int64
	sent []*message
	// undone reports that it was withdrawn, or that its run was reverted.
	undone bool
}

// cascadeGame plays on processes that message each other, in cycles too. Its oracle is the
// tree of which message led to which.
type cascadeGame struct {
	*testing.T
	random    *rand.Rand
	processes []testjournal.Process
	messages  []*message
	// standing holds, for each operation that has not been redone, what it undid. The first
	// message of each is that of the run which it named.
	standing [][]*message
}

func TestCascadesAgreeWithTheTreeOfMessages(t *testing.T) {
	eachSeed(t, func(t *testing.T, store *journal.Store, random *rand.Rand) {
		g := &cascadeGame{T: t, random: random}
		for _, name := range []string{"a", "b", "c"} {
			source := fmt.Sprintf("{name: %s, triggers: [{type: message, topic: %[1]s}]}", name)
			g.processes = append(g.processes, testjournal.Deploy(t, store, source))
		}
		for range 80 {
			switch n := random.IntN(10); {
			case n < 7:
				g.run(g.processes[random.IntN(len(g.processes))])
			case n < 9:
				g.revert(random.IntN(4) != 0)
			default:
				g.redo()
			}
			for _, p := range g.processes {
				g.compare(p)
			}
		}
	})
}

func (g *cascadeGame) newMessage(to testjournal.Process) *message {
	m := &message{text: fmt.Sprint("m", len(g.messages)), to: to}
	g.messages = append(g.messages, m)
	return m
}

func (g *cascadeGame) where(keep func(*message) bool) []*message {
	return slices.DeleteFunc(slices.Clone(g.messages), func(m *message) bool { return !keep(m) })
}

func (g *cascadeGame) run(p testjournal.Process) {
	if len(p.Queued()) == 0 {
		p.Queue(g.newMessage(p).text)
	}
	text := p.Queued()[0]
	taken := g.where(func(m *message) bool { return m.text == text })[0]
	call := testjournal.Call{Writes: []record.Write{{Key: text, Value: json.RawMessage("1")}}}
	for range g.random.IntN(4) {
		to := g.processes[g.random.IntN(len(g.processes))]
		if to.Name != p.Name {
			m := g.newMessage(to)
			taken.sent, call.Sends = append(taken.sent, m), append(call.Sends, record.Sent{Topic: to.Name, Text: m.text})
		}
	}
	taken.run = p.RunNext(call)
}

// undo takes out a message, and in a cascade all that it led to. It returns what it took.
func (m *message) undo(cascade bool) []*message {
	if m.undone {
		return nil
	}
	m.undone = true
	taken := []*message{m}
	for _, next := range m.sent {
		if cascade {
			taken = append(taken, next.undo(true)...)
		}
	}
	return taken
}

func (g *cascadeGame) revert(cascade bool) {
	live := g.where(func(m *message) bool { return m.run != 0 && !m.undone })
	if len(live) == 0 {
		return
	}
	m := live[g.random.IntN(len(live))]
	g.standing = append(g.standing, m.undo(cascade))
	g.Logf("revert %s on %s, cascade %v", m.text, m.to.Name, cascade)
	operate(m.to, wire.Request{Operation: wire.Revert, TargetEntryID: fmt.Sprintf("run:%d", m.run), Cascade: cascade}, nil)
}

func (g *cascadeGame) redo() {
	if len(g.standing) == 0 {
		return
	}
	last := len(g.standing) - 1
	taken := g.standing[last]
	g.standing = g.standing[:last]
	for _, m := range taken {
		m.undone = false
	}
	g.Logf("redo %s on %s", taken[0].text, taken[0].to.Name)
	operate(taken[0].to, wire.Request{Operation: wire.Redo}, nil)
}

func (g *cascadeGame) compare(p testjournal.Process) {
	var wantKeys, wantQueued, keys []string
	for _, m := range g.where(func(m *message) bool { return m.to.Name == p.Name && !m.undone }) {
		if m.run == 0 {
			wantQueued = append(wantQueued, m.text)
		} else {
			wantKeys = append(wantKeys, m.text)
		}
	}
	p.Read(func(tx *journal.Tx) { keys = slices.Collect(maps.Keys(tx.State(journal.End))) })
	queued := p.Queued()
	for _, list := range [][]string{wantKeys, wantQueued, keys, queued} {
		slices.Sort(list)
	}
	if !slices.Equal(keys, wantKeys) || !slices.Equal(queued, wantQueued) {
		g.Fatalf("%s has run %v, and %v wait; want %v and %v", p.Name, keys, queued, wantKeys, wantQueued)
	}
}
