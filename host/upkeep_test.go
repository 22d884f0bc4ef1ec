package host_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

func TestAStepThatKeepsFailingSaysWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	work := filepath.Dir(w.write("work/a.txt", "a"))
	moved := filepath.Join(w.dir, "moved")
	a := w.deploy("p", rig.Files+"\nnotify: [{url: $OUTSIDE/hook, events: [process.stuck]}]")
	thread := a.thread("t")
	check.OK(t, os.Rename(work, moved))
	eventID := thread.send(`call write_file {"path":"b.txt","content":"b"}`)

	thread.until("a problem", func(s host.Status) bool { return s.Problem != "" })
	check.Contains(t, thread.status().Problem, work)
	moves := thread.entries("state_transition")
	check.Contains(t, string(moves[len(moves)-1].Data), "stuck: ")
	check.Equal(t, a.status().StuckThreads, 1)
	check.Equal(t, len(check.Must(w.Threads(w.ctx, "p", host.ThreadQuery{Stuck: true}))(t)), 1)
	check.Contains(t, fmt.Sprint(check.Must(w.Concerns(w.ctx, "stuck", 0, 0))(t)), thread.status().Problem)
	check.Eventually(t, "a notification", func() bool { return len(w.outside.Saw("/hook")) > 0 })

	check.OK(t, os.Rename(moved, work))
	check.Equal(t, thread.wait(eventID).Status, "completed")
	w.heard("process.unstuck")
	check.Empty(t, check.Must(w.Concerns(w.ctx, "stuck", 0, 0))(t))
	check.Equal(t, thread.status().Problem, "")
	check.Equal(t, a.status().StuckThreads, 0)
	check.Equal(t, w.file("work/b.txt"), "b")
	check.Equal(t, len(w.outside.Saw("/hook")), 1)
}

func TestLostAnswersToCommitsLeaveNoEffectInDoubt(t *testing.T) {
	long(t)
	t.Parallel()
	const effects = 40
	proxy := testjournal.NewProxy(t, check.Must(url.Parse(testjournal.Postgres(t)))(t))
	w := newWorld(t, func(o *host.Options) { o.Journal = proxy.URL.String() })
	a := w.deploy("p", `plugins: [{wasm: "builtin:http", http: [$OUTSIDE/]}]`)
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	proxy.Lose(func() testjournal.Loss {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(100) < 15 {
			return testjournal.LostAnswer
		}
		return testjournal.NoLoss
	})
	for i := range effects {
		a.call("http_request", `{"method":"POST","url":"%s/pay","body":"%d"}`, w.outside.URL, i)
		check.Equal(t, a.statuses()[i], "done")
	}
	check.Equal(t, len(w.outside.Saw("/pay")), effects)
	if lost := proxy.Lost.Load(); lost <= effects/2 {
		t.Errorf("only %d answers were lost", lost)
	}
}

func TestRetention(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "journal: {retention: {max_runs: 2}}")
	for i := range 4 {
		a.say(fmt.Sprint("set k to ", i))
	}
	check.Eventually(t, "pruning", func() bool { return len(check.Must(w.Runs(w.ctx, "p", host.RunsQuery{}))(t)) == 2 })
	check.Equal(t, a.state(), `{"k":3}`)
	check.Equal(t, a.status().Messages, 8)
}
