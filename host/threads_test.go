package host_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/host/embedded"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

func (a agent) thread(key string) agent { return agent{a.world, a.name + "/" + key} }

func (a agent) threads(q host.ThreadQuery) (keys []string) {
	for _, s := range must(a.Threads(a.ctx, a.name, q))(a.world) {
		keys = append(keys, s.Thread)
	}
	return keys
}

func eachJournal(t *testing.T, test func(*world)) {
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind == "postgres" {
				kind = testjournal.Postgres(t)
			}
			test(newWorld(t, func(o *host.Options) { o.Journal = kind }))
		})
	}
}

func TestThreadsRunApartAndEndWhenIdle(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", ", approval: true")
	ada, bo := a.thread("ada"), a.thread("../Bo ✓")
	waiting := ada.send(`call charge {"order":"A"}`)
	ada.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	w.equal(bo.say("set k to 1").Status, "completed")
	w.lacks(w.sent(), "order\\\":\\\"A")
	w.equal([]any{ada.state(), bo.state(), a.state(), a.status().Runs}, `[{} {"k":1} {} 0]`)
	w.equal([]any{a.threads(host.ThreadQuery{}), a.threads(host.ThreadQuery{AwaitingApproval: true})}, "[[../Bo ✓ ada] [ada]]")
	event := w.heard("run.completed")
	w.equal([]string{event.Process, event.Thread, event.Response}, []string{"shop", "../Bo ✓", `done: {"updated":"k"}`})

	w.eventually("the end of its workflow", func() bool {
		return must(w.temporal.DescribeWorkflow(w.ctx, bo.status().WorkflowID, ""))(w).Status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED
	})
	w.lacks(bo.status().WorkflowID, "Bo")
	a.signal("undo", `{"thread":"../Bo ✓"}`)
	a.signal("approve", fmt.Sprintf(`{"thread":"ada","id":%q}`, ada.status().Approval.ID))
	a.signal("message", `{"thread":"cy","text":"hello"}`)
	a.signal("undo", `{"thread":"nobody"}`)
	w.equal(ada.wait(waiting).Status, "completed")
	bo.until("the undo", func(s host.Status) bool { return s.Rewinds == 1 })
	a.page("has no thread with that key")
	a.thread("cy").idleAfter(1)
	w.fails("INVALID_FIELD")(w.Send(w.ctx, "shop/"+strings.Repeat("k", 201), "hello", ""))
	w.fails("PROCESS_NOT_FOUND")(w.Send(w.ctx, "absent/k", "hello", ""))
}

func TestAnAgentsSuspensionAndDeployCoverItsThreads(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "instructions: first")
	ada := a.thread("ada")
	hung := ada.send("hang")
	ada.until("the run", func(s host.Status) bool { return s.OpenRun == 1 })
	must(w.Suspend(w.ctx, "p", host.ControlOptions{Interrupt: true}))(w)
	w.equal(ada.wait(hung).ErrorType, "interrupted")
	queued := ada.send("hello")
	w.deploy("p", "instructions: second")
	w.equal([]any{ada.status().State, ada.status().Queued}, "[suspended 1]")
	must(w.Resume(w.ctx, "p", host.ControlOptions{}))(w)
	w.equal([]any{ada.wait(queued).Deployment, w.prompt().Instructions}, "[2 second]")

	w.equal(must(w.Rollback(w.ctx, "p", 1, ""))(w).ManifestChanged, true)
	w.equal([]any{ada.say("hello").Deployment, w.prompt().Instructions}, "[3 first]")
	w.fails("NOT_FOUND")(w.Rollback(w.ctx, "p", 9, ""))
	must(w.Stop(w.ctx, "p", host.ControlOptions{}))(w)
	w.fails("PROCESS_STOPPED")(w.Send(w.ctx, "p/new", "hello", ""))
	w.equal(a.threads(host.ThreadQuery{}), "[ada]")
}

func TestLimitsHoldAcrossThreadsThatRace(t *testing.T) {
	t.Parallel()
	eachJournal(t, func(w *world) {
		s := newService(w.t)
		a := declare(w, s, "p", `      once: {request: {url: URL/once, json: {by: "{{thread}}"}}, once_per: "{{args.order}}"}
      capped: {request: {url: URL/capped, json: {by: "{{thread}}"}}, max_total_per_day: {amount: 30}}`, "budget: {max_runs_per_day: 10}")
		var racing sync.WaitGroup
		for i := range 12 {
			racing.Go(func() {
				_, _ = w.Ask(w.ctx, fmt.Sprint("p/", i), `calls [{"tool":"once","args":{"order":"A"}},{"tool":"capped","args":{"amount":10}}]`)
			})
		}
		racing.Wait()
		var runs []host.Run
		for page := must(w.Runs(w.ctx, "p", host.RunsQuery{AllThreads: true, Before: 0, Limit: 5}))(w); len(page) > 0; page = must(w.Runs(w.ctx, "p", host.RunsQuery{AllThreads: true, Before: page[0].Cursor, Limit: 5}))(w) {
			runs = append(runs, page...)
		}
		completed := slices.DeleteFunc(slices.Clone(runs), func(r host.Run) bool { return r.Status != "completed" })
		w.equal([]int{len(runs), len(completed), len(s.saw("/once")), len(s.saw("/capped"))}, "[12 10 1 3]")
		once := must(w.Effects(w.ctx, a.name, host.EffectQuery{AllThreads: true, Tool: "once", Limit: 1}))(w)
		w.equal(s.saw("/once")[0].body, fmt.Sprintf(`{"by":%q}`, once[0].Thread))
	})
}

func TestAnIncidentIsOneOperation(t *testing.T) {
	long(t)
	t.Parallel()
	eachJournal(t, func(w *world) {
		s := newService(w.t)
		a := shop(w, s, "", "")
		ada, bo, busy := a.thread("ada"), a.thread("bo"), a.thread("busy")
		ada.say("set k to 1")
		shop(w, s, ", idempotent: 1h", "")
		for _, member := range []agent{a, ada, bo, busy} {
			member.say("set k to 666")
		}
		ada.call("charge", `{"order":"A"}`)
		busy.send("hang")
		busy.until("the run", func(s host.Status) bool { return s.OpenRun == 2 })
		found := must(w.Search(w.ctx, a.name, host.SearchQuery{Text: "666", AllThreads: true, Limit: 3}))(w)
		rest := must(w.Search(w.ctx, a.name, host.SearchQuery{Text: "666", AllThreads: true, Before: found[0].Cursor}))(w)
		w.equal([]any{len(found), found[2].Thread, len(rest)}, "[3 busy 1]")

		incident := host.Revert()
		incident.Threads, incident.Deployment, incident.Compensate, incident.WaitTimeout = host.AllThreads, 2, true, new(0.0)
		plan := a.plan(incident)
		w.equal([]any{plan.Totals.Threads, plan.Effects[0].Thread}, "[4 ada]")
		single := incident
		single.Matching = "charge"
		if summary := a.plan(single).Summary; !strings.Contains(summary, " in 1 thread (") {
			t.Errorf("the summary is %q", summary)
		}
		w.fails("PLAN_STALE")(a.try(incident, func(op *host.Operation) { op.PlanID = "other" }))
		result := a.apply(incident, func(op *host.Operation) { op.PlanID = plan.PlanID })
		w.equal([]any{result.Plan.Totals.Threads, result.FailedTotal, result.Failed[0].Thread, result.Failed[0].Code}, "[3 1 busy REWIND_BUSY]")
		w.equal([]any{a.state(), ada.state(), bo.state(), busy.state(), ada.statuses()}, `[{} {"k":1} {} {"k":666} [compensated]]`)

		back := host.Revert(result.RewindEntryID[:15])
		back.Threads = host.AllThreads
		w.equal(must(w.Plan(w.ctx, a.name, back))(w).Totals.Threads, 3)
		w.equal([]any{a.apply(back).Plan.Totals.Threads, a.state(), ada.state(), bo.state()}, `[3 {"k":666} {"k":666} {"k":666}]`)

		incident.Deployment, incident.Matching, incident.Interrupt = 0, "666", true
		w.equal([]any{a.apply(incident).Plan.Totals.Threads, busy.state(), len(ada.roles())}, "[4 {} 4]")
		w.fails("NOTHING_TO_UNDO")(a.try(incident))
	})
}

func TestAWebhookAndAWorkspaceForEachThread(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", `workspace: "./work/{{thread}}"
plugins: [{wasm: "builtin:files", files: write}]
triggers: [{type: webhook, webhook_port: 0, thread: "c-{{payload.customer.id}}"}]`)
	post := func(body string) int {
		resp, err := http.Post(a.status().Webhooks[0], "application/json", strings.NewReader(body))
		w.ok(err)
		w.ok(resp.Body.Close())
		return resp.StatusCode
	}
	w.equal([]int{post(`{"customer":{"id":7}}`), post(`{"customer":{}}`), post(`{"customer":{"id":null}}`)}, "[202 422 422]")
	a.thread("c-7").put("f", "seven")
	hostile := a.thread("../..")
	hostile.put("f", "dots")
	w.equal([]string{w.file("work/c-7/f"), filepath.Dir(hostile.status().Workspace)}, []string{"seven", filepath.Join(w.dir, "work")})
	must(w.Delete(w.ctx, "p/c-7", host.DeleteOptions{}))(w)
	w.equal([]any{w.file("work/c-7/f"), a.threads(host.ThreadQuery{})}, "[absent [../..]]")
}

func TestADeletedThreadLeavesNoBytes(t *testing.T) {
	long(t)
	t.Parallel()
	const key, text = "zebulon", "quokka"
	dir := t.TempDir()
	server, err := embedded.Start(t.Context(), embedded.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	own, err := client.Dial(client.Options{HostPort: server.Address(), Logger: hclog.NewNullLogger()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	w, s := newWorld(t, func(o *host.Options) { o.Client, o.DataDir = own, dir }), newService(t)
	a := shop(w, s, "", `, once_per: "{{args.order}}"`)
	w.deploy("shop", strings.SplitN(w.file("shop.agent"), "\n", 4)[3]+fmt.Sprintf("notify: [{url: %s/hook, events: ['*']}]", s.url))
	gone, kept := a.thread(key), a.thread("kept")
	kept.say("set k to 1")
	gone.say("set k to " + text)
	gone.call("charge", `{"order":%q}`, text)
	gone.apply(host.Undo(1))
	gone.say("hello " + text)
	must(w.Prune(w.ctx, gone.name, host.PruneOptions{KeepRuns: 1}))(w)
	holding := func() (files []string) {
		w.ok(fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			if bytes.Contains(content, []byte(key)) || bytes.Contains(content, []byte(text)) || strings.HasPrefix(path, "archive/") {
				files = append(files, path)
			}
			return err
		}))
		return files
	}
	w.contains(fmt.Sprint(holding()), "temporal.db")

	w.fails("EFFECT_STANDS")(w.Delete(w.ctx, gone.name, host.DeleteOptions{}))
	w.equal(must(w.Delete(w.ctx, gone.name, host.DeleteOptions{Force: true}))(w).Runs, 3)
	w.equal(holding(), "[]")
	w.fails("PROCESS_NOT_FOUND")(w.Status(w.ctx, gone.name))
	w.equal([]any{kept.state(), gone.say("hello").Number}, `[{"k":1} 1]`)
	w.contains(kept.call("charge", `{"order":%q}`, text), "once_per")
}
