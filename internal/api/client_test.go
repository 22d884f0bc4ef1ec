package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/api/server"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// described returns the operations of the OpenAPI description, as "METHOD path".
func described(t *testing.T) (operations []string) {
	var doc struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(must(os.ReadFile("server/openapi.json")), &doc); err != nil || len(doc.Paths) == 0 {
		t.Fatalf("openapi.json has no paths: %v", err)
	}
	for path, methods := range doc.Paths {
		for method := range methods {
			// A thread's routes are its agent's, under another path.
			if !strings.Contains(path, "{key}") {
				operations = append(operations, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return operations
}

func TestEveryRoute(t *testing.T) {
	w := newWorld(t)
	for _, tour := range []func(*world){tourTheView, tourTheStream, tourTheQueue, tourTheEffects, tourTheHistory, tourTheThreads, tourTheTurns, tourTheHost} {
		tour(w)
	}
	w.until("the last reply to be checked", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.served["POST /api/v1/shutdown"]
	})
	for _, operation := range described(t) {
		if !w.served[operation] {
			t.Errorf("%s never answered with a success", operation)
		}
	}
}

// tourTheTurns takes a turn as a client in any language would, and runs its reverse.
func tourTheTurns(w *world) {
	const agent, turn = "/api/v1/processes/own", "/api/v1/processes/own/turns"
	post := func(path, body string, texts ...string) { w.expect(full, "POST", path, body, 200, texts...) }
	post(agent+"/register", `{"tools":{"charge":{"reverse":true,"alarm":{"calls":1,"per":"1h"}}}}`)
	post(turn, `{"text":"charge","turn_id":"t1"}`, `"run":1`)
	post(turn+"/1/renew", `{}`)
	post(turn+"/1/calls", `{"call_id":"a","tool":"charge"}`, `"run"`)
	post(turn+"/1/calls/a", `{"result":{"id":7}}`)
	post(turn+"/1/calls", `{"call_id":"b","tool":"charge"}`, `"wait"`)
	post(turn+"/1/end", `{"error":"it gave up"}`)
	post(agent+"/alarms/charge/clear", `{}`)
	must(w.Apply(w.ctx, "own", wire.Request{Operation: wire.Undo, Compensate: true}))
	for reversed := false; !reversed; {
		var taken struct{ Work []journal.Work }
		_, reply := w.raw(full, "POST", agent+"/work", `{"functions":["charge.reverse"]}`)
		w.ok(json.Unmarshal([]byte(reply), &taken))
		for _, work := range taken.Work {
			post(agent+"/work/"+work.ID.String()+"/answer", `{"result":null}`)
			reversed = reversed || strings.Contains(string(work.Args), `"id":7`)
		}
	}
	w.until("the reverse", func() bool {
		status := must(w.Status(w.ctx, "own"))
		return status.OpenEffects == 0 && status.State == "running"
	})
	post(turn, `{"text":"hello","turn_id":"t2"}`, `"undone":["t1"]`)
	post(turn+"/2/end", `{"reply":"hi"}`)
	must(w.Delete(w.ctx, "own", host.DeleteOptions{}))
}

func tourTheView(w *world) {
	t, ctx := w.t, w.ctx
	equal(t, must(api.NewClient(w.url, alices).ConsoleLink(ctx)), "http://console/alice")
	w.ask("set a to 1", "write f.txt quokka")
	equal(t, must(w.Call(ctx, "shop", "read_file", json.RawMessage(`{"path":"f.txt"}`))).Number, 3)
	equal(t, must(w.SetState(ctx, "shop", map[string]json.RawMessage{"b": json.RawMessage("2")}, "bob"))[0], "b")
	equal(t, w.state(), `{"a":1,"b":2}`)
	equal(t, len(must(w.Tools(ctx, "shop"))), len(must(w.host.Tools(ctx, "shop"))))
	equal(t, must(w.Blame(ctx, "shop", "f.txt")).Run.Number, 2)
	equal(t, must(w.Runs(ctx, "shop", host.RunsQuery{Before: 3, Limit: 1}))[0].Number, 2)
	detail := must(service.NewestChanges(ctx, w.Client, "shop", false, host.RunQuery{Diff: true, Paths: []string{"f.txt", "g.txt"}}))
	equal(t, fmt.Sprint(detail.Number, detail.Files, detail.Deployment, " ", detail.Changes[0].Action, " ", detail.Steps[0].Type), "2 [f.txt] 1 create trigger_event")
	holds(t, detail.Changes[0].Diff, "+quokka")
	equal(t, must(w.Run(ctx, "shop", 2, host.RunQuery{})).Changes[0].Diff, "")
	equal(t, must(w.Journal(ctx, "shop", host.JournalQuery{After: 1, Before: 5, Limit: 2}))[0].Seq, 3)
	equal(t, must(w.Conversation(ctx, "shop", "run:2", 1))[0].Role, "assistant")

	req := wire.Request{Operation: wire.Revert, Targets: []string{"run:2", "run:3"}, Diff: true}
	plan := must(w.Plan(ctx, "shop", req))
	holds(t, plan.Files[0].Diff, "-quokka")
	req.PlanID = plan.PlanID
	must(w.Apply(ctx, "shop", req))
	equal(t, w.file("f.txt"), "absent")
	equal(t, len(must(w.Search(ctx, "shop", host.SearchQuery{Text: "quokka", IncludeUndone: true, Limit: 1}))), 1)
	must(w.Apply(ctx, "shop", wire.Request{Operation: wire.Redo}))
	w.expect(full, "GET", "~/rewind/plan?target_entry_id=run:2&mode=files_only&diff=true", "", 200, "-quokka")
	must(w.Apply(ctx, "shop", wire.Request{Operation: wire.Rewind, TargetEntryID: "run:2", Mode: host.CodeOnly}))
	equal(t, w.state(), `{"a":1}`)
}

func tourTheQueue(w *world) {
	t, ctx := w.t, w.ctx
	must(w.Suspend(ctx, "shop", host.ControlOptions{}))
	for _, id := range []string{"a/b c?", "..", "kept"} {
		equal(t, must(w.Send(ctx, "shop", "fail", id)), id)
	}
	w.ok(w.Drop(ctx, "shop", "a/b c?", ""))
	w.ok(w.Drop(ctx, "shop", "..", ""))
	equal(t, must(w.Queue(ctx, "shop", 0))[0].EventID, "kept")
	equal(t, must(w.Resume(ctx, "shop", host.ControlOptions{})).State, "running")
	failed := must(w.Wait(ctx, "shop", "kept"))
	equal(t, must(w.Wait(ctx, "shop", must(w.Retry(ctx, "shop", failed.EntryID, "")))).Number, failed.Number+1)
}

func tourTheEffects(w *world) {
	t, ctx := w.t, w.ctx
	for _, decide := range []func(context.Context, string, string, host.Settlement) error{w.Deny, w.Approve} {
		id := must(w.Send(ctx, "shop", "charge 500", ""))
		w.until("the approval", func() bool { return w.status().Approval != nil })
		w.ok(decide(ctx, "shop", w.status().Approval.ID, host.Settlement{}))
		must(w.Wait(ctx, "shop", id))
	}
	w.ask("charge 1", "charge 2", "charge 3")
	must(w.Apply(ctx, "shop", wire.Request{Operation: wire.Undo, Count: new(4)}))
	marked := must(w.Effects(ctx, "shop", host.EffectQuery{Status: "needs_compensation", Tool: "charge", Since: time.Unix(1, 0)}))
	w.expect(full, "POST", "~/effects/"+marked[0].ID+"/resolve", `{"note":"by phone"}`, 200, `"status":"resolved"`, `"note":"by phone"`)
	w.expect(full, "POST", "~/effects/"+marked[1].ID+"/compensate", "", 200, `"status":"compensated"`)
	equal(t, must(w.Resolve(ctx, "shop", []string{marked[2].ID}, host.Settlement{Actor: "bob"}))[0].Actor, "bob")
	equal(t, must(w.Compensate(ctx, "shop", host.Selection{}, host.Settlement{}))[0].ID, marked[3].ID)
	equal(t, w.requests(), "/charge /charge /charge /charge /refund /refund")

	w.ask("mail ada", "mail bo")
	held := must(w.Effects(ctx, "shop", host.EffectQuery{Status: "held"}))
	equal(t, must(w.Release(ctx, "shop", []string{held[0].ID}, host.Settlement{}))[0].Status, "done")
	equal(t, must(w.Cancel(ctx, "shop", []string{held[1].ID}, host.Settlement{}))[0].Status, "cancelled")
	must(w.Resolve(ctx, "shop", []string{held[0].ID}, host.Settlement{}))
	must(w.Allow(ctx, "shop", []string{held[0].ID}, host.Settlement{}))
	equal(t, must(w.PlanCompensation(ctx, "shop", host.Selection{})).Total, 0)
}

func tourTheHistory(w *world) {
	t, ctx := w.t, w.ctx
	equal(t, must(w.Fork(ctx, "shop", host.ForkOptions{Name: "fork", Target: "run:2"})).ForkOf, "shop")
	var export bytes.Buffer
	w.ok(w.Export(ctx, "shop", &export))
	equal(t, must(w.Import(ctx, &export, "copy")).Runs, w.status().Runs)
	w.ask("one", "two")
	equal(t, must(w.Prune(ctx, "shop", host.PruneOptions{KeepRuns: 1})).Runs, w.status().Runs-1)
	w.expect(full, "POST", "~/rewind", `{"target_entry_id":"run:1"}`, 410, "ENTRY_PRUNED")
	equal(t, strings.Join(must(w.Verify(ctx, "shop")).Problems, "\n"), "")
}

func tourTheThreads(w *world) {
	t, ctx := w.t, w.ctx
	text := "{name: desk, model: 'scripted:script.yaml', instructions: %s}"
	for _, instructions := range []string{"first", "second"} {
		w.expect(full, "POST", "/api/v1/processes", fmt.Sprintf(`{"manifest":%q,"dir":%q}`, fmt.Sprintf(text, instructions), w.dir), 200, `"changed":true`)
	}
	keys := []string{"..", "a/b?c#d%2F e", "名前\n"}
	for _, key := range keys {
		equal(t, must(w.Ask(ctx, "desk/"+key, "hello")).Thread, key)
	}
	w.expect(full, "POST", "/api/v1/processes/desk/messages", `{"text":"again","thread":"..","wait":true}`, 200, `"run":2`)
	w.expect(full, "POST", "/api/v1/processes/desk/messages", `{"text":"x","thread":""}`, 422, "1 to 200 bytes")
	w.expect(full, "GET", "/api/v1/processes/desk/runs?threads=some", "", 422)
	equal(t, must(w.Threads(ctx, "desk", host.ThreadQuery{Limit: 1}))[0].Name, "desk/..")
	equal(t, len(must(w.Runs(ctx, "desk", host.RunsQuery{AllThreads: true, Before: 0, Limit: 0}))), 4)
	equal(t, len(must(w.Search(ctx, "desk", host.SearchQuery{Text: "hello", AllThreads: true}))), 6)
	equal(t, strings.Contains(must(w.DiffDeployment(ctx, "desk", 2)), "-instructions: first\n+instructions: second\n"), true)
	equal(t, len(must(w.Deployments(ctx, "desk"))), 2)
	equal(t, must(w.Rollback(ctx, "desk", 1, "")).Deployment, 3)
	equal(t, must(w.Apply(ctx, "desk", wire.Request{Operation: wire.Revert, Threads: "all", Deployment: 2})).Plan.Totals.Threads, 3)
	equal(t, len(must(w.Usage(ctx, "desk", 2))) > 0, true)
	equal(t, len(must(w.Jobs(ctx))), 0)
	equal(t, must(w.Delete(ctx, "desk", host.DeleteOptions{})).Threads, 3)
}

func tourTheHost(w *world) {
	t, ctx := w.t, w.ctx
	equal(t, len(must(w.Processes(ctx))), 3)
	equal(t, must(w.Stop(ctx, "shop", host.ControlOptions{})).State, "stopped")
	equal(t, must(w.Start(ctx, "shop", host.StartOptions{Fresh: true})).Messages, 0)
	w.ok(errors.Join(w.Health(ctx), w.Ready(ctx)))
	for _, path := range []string{"/health", "/ready", "/metrics", "/api/v1/metrics"} {
		w.expect(full, "GET", path, "", 200)
	}
	w.expect(full, "GET", "/api/v1/openapi.json", "", 200, `"openapi":"3.1.0"`)
	w.ok(w.Shutdown(ctx))
	<-w.ended
}

func TestClientOfAHostWithNoTemporal(t *testing.T) {
	w := newWorld(t)
	w.ask("set a to 1")
	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "shop", &export))

	offline := must(host.Open(w.ctx, host.Options{}))
	defer func() { w.ok(offline.Close()) }()
	c := serve(t, offline, server.Config{})
	equal(t, must(c.Import(w.ctx, &export, "")).Name, "shop")
	equal(t, must(c.Plan(w.ctx, "shop", wire.Request{Operation: wire.Undo})).MessagesRemoved, 2)
	w.ok(c.Export(w.ctx, "shop", &export))
	holds(t, export.String(), "set a to 1")

	_, err := c.Apply(w.ctx, "shop", wire.Request{Operation: wire.Undo})
	refused(t, err, fault.Unavailable)
	refused(t, c.Ready(w.ctx), fault.Unavailable)
	refused(t, c.Export(w.ctx, "other", &export), fault.ProcessNotFound)
	refused(t, c.Shutdown(w.ctx), fault.InvalidState)

	_, want := offline.Status(w.ctx, "other")
	_, err = c.Status(w.ctx, "other")
	equal(t, *fault.As(err), *fault.As(want))

	_, err = c.Import(w.ctx, strings.NewReader("not an export\n"), "bad")
	if f := fault.As(err); f == nil || f.Code == fault.Internal {
		t.Errorf("importing something else gave %#v", err)
	}
}

func TestClientOfSomethingElse(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "export"):
			w.Header().Set("Content-Length", "100")
		case strings.HasSuffix(r.URL.Path, "ready"):
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write([]byte("<html>"))
	}))
	c := api.NewClient(server.URL+"/api/v1/", "")
	refused(t, c.Health(t.Context()), fault.Unavailable)
	refused(t, c.Ready(t.Context()), fault.Unavailable)
	refused(t, c.Export(t.Context(), "shop", &bytes.Buffer{}), fault.Unavailable)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, errors.Is(c.Health(ended), context.Canceled), true)
	server.Close()
	refused(t, c.Health(t.Context()), fault.Unavailable)
	refused(t, api.NewClient("no-scheme", "").Health(t.Context()), fault.InvalidField)
}
