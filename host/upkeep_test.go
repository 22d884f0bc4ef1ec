package host_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

func TestAStepThatKeepsFailingSaysWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hook := newService(t)
	w.write("work/a.txt", "a")
	a := w.deploy("p", fmt.Sprintf("workspace: ./work\nplugins: [{wasm: KIT, files: write}]\nnotify: [{url: %s/hook, events: [process.stuck]}]", hook.url))
	thread := agent{w, "p/t"}
	w.ok(os.Rename(filepath.Join(w.dir, "work"), filepath.Join(w.dir, "moved")))
	id := thread.send(`call files {"ops":[{"op":"write","path":"b.txt","content":"b"}]}`)

	thread.until("a problem", func(s host.Status) bool { return s.Problem != "" })
	w.contains(thread.status().Problem, filepath.Join(w.dir, "work"))
	moves := thread.entries("state_transition")
	w.contains(string(moves[len(moves)-1].Data), "stuck: ")
	w.equal(a.status().StuckThreads, 1)
	w.equal(len(must(w.Threads(w.ctx, "p", host.ThreadQuery{Stuck: true}))(w)), 1)
	w.contains(fmt.Sprint(must(w.Concerns(w.ctx, "stuck", 0, 0))(w)), thread.status().Problem)
	w.eventually("a notification", func() bool { return len(hook.saw("/hook")) > 0 })

	w.ok(os.Rename(filepath.Join(w.dir, "moved"), filepath.Join(w.dir, "work")))
	w.equal(thread.wait(id).Status, "completed")
	w.heard("process.unstuck")
	w.equal(len(must(w.Concerns(w.ctx, "stuck", 0, 0))(w)), 0)
	w.equal([]any{thread.status().Problem, a.status().StuckThreads, w.file("work/b.txt"), len(hook.saw("/hook"))}, []any{"", 0, "b", 1})
}

func TestLostAnswersToCommitsLeaveNoEffectInDoubt(t *testing.T) {
	t.Parallel()
	long(t)
	database, err := url.Parse(testjournal.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	proxy, shop := testjournal.NewProxy(t, database), newService(t)
	w := newWorld(t, func(o *host.Options) { o.Journal = proxy.URL.String() })
	a := w.deploy("p", fmt.Sprintf(`plugins: [{wasm: "builtin:http", http: [%s/]}]`, shop.url))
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
	const effects = 40
	for i := range effects {
		a.call("http_request", `{"method":"POST","url":"%s/pay","body":"%d"}`, shop.url, i)
		w.equal(a.statuses()[i], "done")
	}
	w.equal([]any{len(shop.saw("/pay")), proxy.Lost.Load() > effects/2}, []any{effects, true})
}

func TestTokensAreCountedByRunAndDayAndBoundedAcrossThreads(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	first := agent{w, "p/one"}.say("set a to 1")
	second := a.say("hello")
	a.apply(host.Undo(1))
	w.equal(w.heard("run.completed").InputTokens > 0, true)
	days := must(w.Usage(w.ctx, "p", 2))(w)
	var sum service.DayUsage
	for _, d := range days {
		sum.Runs, sum.Rewinds = sum.Runs+d.Runs, sum.Rewinds+d.Rewinds
		sum.InputTokens, sum.OutputTokens = sum.InputTokens+d.InputTokens, sum.OutputTokens+d.OutputTokens
	}
	w.equal([]int64{sum.Runs, sum.Rewinds, sum.InputTokens, sum.OutputTokens},
		[]int64{2, 1, first.InputTokens + second.InputTokens, first.OutputTokens + second.OutputTokens})
	w.fails("INVALID_FIELD")(w.Usage(w.ctx, "p", 100_000))

	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "p", &export))
	must(w.Import(w.ctx, &export, "copy"))(w)
	w.equal(must(w.Usage(w.ctx, "copy", 2))(w), days)

	w.deploy("p", fmt.Sprintf("max_consecutive_failures: 1\nbudget: {max_tokens_per_day: %d}", sum.InputTokens+sum.OutputTokens+1))
	w.equal(agent{w, "p/two"}.say("the last one").Status, "completed")
	asked, refused := len(w.model.Prompts()), a.say("one too many")
	if time.Now().UTC().Format(time.DateOnly) != days[0].Day {
		t.Skip("the day has ended meanwhile")
	}
	w.contains(refused.Error, "max_tokens_per_day")
	w.equal([]any{len(w.model.Prompts()), a.status().State}, []any{asked, "running"})
}

func TestAPrunedOperationIsNotAppliedAgain(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	once := func(op *host.Operation) { op.RequestID = "r-1" }
	a.say("set a to 1")
	id := a.apply(host.Undo(1), once).RewindEntryID
	a.say("set a to 2")
	must(w.Prune(w.ctx, "p", host.PruneOptions{KeepRuns: 1}))(w)

	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "p", &export))
	w.lacks(export.String(), `"ticket":"`+id)
	w.fails("ENTRY_PRUNED")(a.try(host.Undo(1), once))
	w.equal([]any{a.state(), len(w.Jobs())}, []any{`{"a":2}`, 0})
}
