package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

func (a agent) act(verb func(context.Context, string, []string, host.Settlement) ([]host.Effect, error), effect int) ([]host.Effect, error) {
	return verb(a.ctx, a.name, []string{a.effects()[effect].ID}, host.Settlement{Actor: "ops"})
}

// declare deploys an agent with declared tools. URL stands for the service.
func declare(w *world, s *outside, name, tools, rest string) agent {
	return w.deploy(name, strings.ReplaceAll("plugins:\n  - wasm: builtin:http\n    http: [URL/]\n    tools:\n"+tools+"\n"+rest, "URL", s.url))
}

func TestAHeldCallIsCancelledOrSent(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", `, hold: 1h, once_per: "{{args.order}}"`)
	w.contains(a.call("charge", `{"order":"A"}`), "scheduled")
	w.contains(a.call("charge", `{"order":"A"}`), "once_per")
	held := a.effects()[0]
	a.page("**Held calls** (1 of 1)")
	w.equal(a.plan(host.Revert("run:1")).Effects[0].Status, "cancelled")
	w.fails("EFFECT_STANDS")(a.try(host.Revert("run:1"), mode(host.ConversationOnly), func(op *host.Operation) { op.Rerun = true }))

	a.apply(host.Revert("run:1"))
	w.equal([]any{a.statuses(), a.status().Held, a.status().OpenEffects}, "[[cancelled] 0 0]")
	w.fails("INVALID_STATE")(a.act(w.Release, 0))
	a.apply(host.Redo())
	w.equal([]any{a.statuses(), a.effects()[0].Due.After(held.Due), len(s.saw("/charge"))}, "[[held] true 0]")

	w.restart()
	must(w.Suspend(w.ctx, a.name, host.ControlOptions{}))(w)
	w.equal(must(a.act(w.Release, 0))(w)[0].Status, "done")
	w.equal([]any{s.saw("/charge")[0].key, a.effects()[0].Seq}, []any{held.ID, held.Seq})
	w.fails("INVALID_STATE")(a.act(w.Cancel, 0))
	must(w.Resume(w.ctx, a.name, host.ControlOptions{}))(w)
	a.apply(host.Revert("run:1"), compensate)
	w.equal([]any{a.statuses(), len(s.saw("/charge"))}, "[[compensated] 1]")

	// What an operator cancelled stays so, and the model hears of it.
	a.call("charge", `{"order":"B"}`)
	a.signal("cancel", fmt.Sprintf(`{"id":%q}`, a.effects()[1].ID))
	w.eventually("the cancellation", func() bool { return a.statuses()[1] == "cancelled" })
	a.apply(host.Undo(1))
	a.apply(host.Redo())
	a.say("hello")
	w.equal(a.statuses()[1], "cancelled")
	w.contains(w.prompt().System(), "were cancelled or failed: charge (1)")
}

func TestARedoBringsBackFilesWithAHeldCall(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := declare(w, s, "p", `      http_request: {hold: 1h}
  - {wasm: builtin:files, files: write}`, "workspace: ./work")
	a.say(fmt.Sprintf(`calls [{"tool":"write_file","args":{"path":"a","content":"x"}},{"tool":"http_request","args":{"method":"POST","url":"%s/do"}}]`, s.url))
	a.apply(host.Undo(1))
	w.equal([]any{a.statuses(), w.tree("work")}, "[[cancelled] ]")
	a.apply(host.Redo())
	w.equal([]any{a.statuses(), w.file("work/a")}, "[[held] x]")
	a.apply(host.Revert(a.entries("rewind")[1].ID))
	w.equal([]any{a.statuses(), w.tree("work")}, "[[cancelled] ]")
}

func TestAHeldCallLeavesWhenItIsDue(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := w.deploy("p", strings.ReplaceAll(`plugins:
  - wasm: builtin:http
    http: [URL/]
    tools: {http_request: {hold: 200ms}}`, "URL", s.url))
	s.answer("/no", http.StatusBadRequest)
	a.call("http_request", `{"method":"POST","url":"%s/yes"}`, s.url)
	a.call("http_request", `{"method":"POST","url":"%s/no"}`, s.url)
	a.call("http_request", `{"method":"POST","url":"http://127.0.0.1:1/ungranted"}`)
	w.eventually("all three", func() bool { return a.status().Held == 0 })
	w.equal([]any{a.statuses(), len(s.saw("/yes"))}, "[[done failed failed] 1]")
	w.contains(w.heard("effect.failed").Message, "no grant")
}

const crm = `      get: {request: {url: "URL/customers/{{args.id}}"}}
      wipe: {request: {method: DELETE, url: "URL/customers/{{args.id}}"}}
      set_email:
        request: {method: PUT, url: "URL/customers/{{args.id}}/email", json: {email: "{{args.email}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: set_email, args: {id: "{{args.id}}", email: "{{before.email}}"}}
      bad: {request: {url: URL/bad, json: {}}, before: {tool: wipe, args: {id: 7}}}`

func TestBeforeGivesTheReverseTheOldValue(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	s.on("/customers/7", func(rw http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(rw, `{"email":"old@example.com"}`) })
	s.answer("/customers/9", http.StatusNotFound)
	a := declare(w, s, "crm", crm, "")
	w.contains(a.call("set_email", `{"id":9,"email":"x"}`), "the call was not made")
	w.contains(a.call("bad", `{}`), "may not change anything")
	w.equal([]int{len(a.effects()), len(s.saw("/customers/7"))}, "[0 0]")

	a.call("set_email", `{"id":7,"email":"evil@example.com"}`)
	a.call("set_email", `{"id":8,"email":"other@example.com"}`)
	w.equal(a.plan(host.Revert("run:3")).Warnings, "[]")
	a.call("wipe", `{"id":7}`)
	w.contains(fmt.Sprint(a.plan(host.Revert("run:3")).Warnings), "Run 5 later touched the same thing")
	a.apply(host.Revert("run:3"), compensate)
	w.equal(s.saw("/customers/7/email")[1].body, `{"email":"old@example.com"}`)
}

func TestGuardsTheModelCannotTalkRound(t *testing.T) {
	long(t)
	t.Parallel()
	s := newService(t)
	w := newWorld(t, func(o *host.Options) {
		others := o.Secrets
		o.Secrets = func(name string) (string, bool) {
			if name == "PAY_URL" {
				return s.url + "/t0ken-9f8e7d", true
			}
			return others(name)
		}
	})
	a := w.deploy("p", `plugins:
  - wasm: builtin:http
    http: ["${PAY_URL}/v1/"]
    tools:
      refund:
        request: {url: "${PAY_URL}/v1/refunds", form: {customer: "{{metadata.customer}}", amount: "{{args.amount}}", meta: "{{args.meta}}"}}
        max_total_per_day: {amount: 0.3}`)
	refund := func(args string) string {
		in := host.Attachment{Metadata: json.RawMessage(`{"customer":"c_1"}`)}
		return a.wait(must(w.Send(w.ctx, "p", "call refund "+args, "", in))(w)).Response
	}
	w.contains(a.call("refund", `{"amount":0.1,"customer":"c_2"}`), "{{metadata.customer}} has no value")
	w.contains(refund(`{"amount":0.1,"meta":{"a":"b","c":null,"d":[1]}}`), "done")
	for _, amount := range []string{"-5", `"0.1"`, "1e999999999", "0.21"} {
		w.contains(refund(`{"amount":`+amount+`}`), "failed")
	}
	w.contains(refund(`{"amount":0.2,"meta":null}`), "done")
	a.apply(host.Undo(1))
	w.contains(refund(`{"amount":0.01}`), "max_total_per_day")
	sent := s.saw("/t0ken-9f8e7d/v1/refunds")
	w.equal([]any{len(sent), sent[0].body, sent[1].body}, "[2 amount=0.1&customer=c_1&meta%5Ba%5D=b&meta%5Bd%5D%5B0%5D=1 amount=0.2&customer=c_1]")
	w.equal(a.effects()[0].Description, "POST ${PAY_URL}/v1/refunds")
	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "p", &export))
	w.lacks(export.String(), "t0ken")
}

func TestAReverseThatWasRefusedGetsANewKey(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", `, once_per: "{{args.order}}"`)
	a.call("charge", `{"order":"A"}`)
	w.fails("EFFECT_STANDS")(a.act(w.Allow, 0))
	for _, status := range []int{http.StatusTemporaryRedirect, http.StatusBadRequest} {
		s.answer("/refund", status)
		w.equal(must(a.act(w.compensateByID, 0))(w)[0].Status, "compensation_failed")
	}
	s.answer("/refund", http.StatusOK)
	w.equal(must(a.act(w.compensateByID, 0))(w)[0].Status, "compensated")
	keys := map[string]bool{}
	for _, r := range s.saw("/refund") {
		keys[r.key] = true
	}
	w.equal(len(keys), 3)

	w.contains(a.call("charge", `{"order":"A"}`), "unstitch allow")
	must(a.act(w.Allow, 0))(w)
	w.contains(a.call("charge", `{"order":"A"}`), "done")
}

func TestCompensationIsPlannedAndSelected(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	a.call("charge", `{"order":"A"}`)
	a.apply(host.Undo(1))
	a.call("charge", `{"order":"B"}`)
	a.call("mail", `{"text":"hi"}`)
	second := a.apply(host.Revert("run:2..3"), func(op *host.Operation) { op.Note = "an injection" })
	w.contains(string(a.entries("rewind")[1].Data), `"runs":[2,3],"operator_note":"an injection"`)
	plan := func(which host.Selection) service.CompensationPlan {
		return must(w.PlanCompensation(w.ctx, a.name, which))(w)
	}
	all, which := plan(host.Selection{}), host.Selection{IDs: []string{second.RewindEntryID[:14]}}
	w.equal([]int{all.Total, plan(which).Total, plan(which).Left, plan(host.Selection{Tool: "mail"}).Total}, "[2 1 1 0]")
	must(w.Compensate(w.ctx, a.name, which, host.Settlement{}))(w)
	w.equal(a.statuses(), "[needs_compensation compensated needs_compensation]")
	w.fails("PLAN_STALE")(w.Compensate(w.ctx, a.name, host.Selection{PlanID: all.PlanID}, host.Settlement{}))
}

func TestNoPathRepeatsWhatAMessageLedTo(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	w.model = modeltest.Start(t, "openai", "rules:\n  - {when: {event: 'from the agent', turn: 1}, call: {tool: charge, args: {}}}\n"+strings.TrimPrefix(script, "rules:\n"))
	b := declare(w, s, "b", "      charge: {request: {url: URL/charge, json: {}}, compensate: {tool: refund}}\n      refund: {request: {url: URL/refund, json: {}}}",
		"triggers: [{type: message, topic: news}]")
	a := w.deploy("a", "plugins: [{wasm: 'builtin:messages'}]")
	a.say("relay news hello")
	b.idleAfter(1)
	rerun := func(op *host.Operation) { op.Rerun = true }
	cascade := func(op *host.Operation) { op.Cascade = true }
	w.fails("EFFECT_STANDS")(a.try(host.Rewind("run:1"), rerun))
	w.fails("EFFECT_STANDS")(a.try(host.Rewind("run:1"), rerun, cascade))

	// The receiver's own re-run of the message goes with the message.
	b.apply(host.Undo(1), rerun, compensate)
	b.idleAfter(2)
	a.apply(host.Undo(1), cascade)
	w.equal([]any{b.roles(), b.statuses()}, "[[] [compensated needs_compensation]]")
	a.say("hello")
	w.contains(w.prompt().System(), "but use the tools as usual for new work: charge to 127.0.0.1")

	a.apply(host.Redo())
	a.apply(host.Revert("run:1"), rerun, cascade, compensate)
	b.idleAfter(3)
	w.equal(b.statuses(), "[compensated compensated done]")
}

func TestARequestIDBelongsToOneRequest(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	id := func(op *host.Operation) { op.RequestID = "r1" }
	first := a.apply(host.Undo(1), id)
	w.fails("INVALID_STATE")(a.try(host.Redo(), id))
	w.fails("INVALID_STATE")(a.try(host.Undo(2), id))
	w.fails("INVALID_STATE")(a.try(host.Undo(1), id, compensate))
	w.fails("INVALID_STATE")(a.try(host.Undo(1), id, conflicts("overwrite")))
	w.equal(a.apply(host.Undo(1), id, mode(host.Both)).RewindEntryID, first.RewindEntryID)
	a.signal("redo", `{"request_id":"r1"}`)
	a.page("belongs to another request")
}

func TestACopyTouchesNothingOfItsOriginal(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	b := w.deploy("b", "triggers: [{type: message, topic: news}]")
	a := w.deploy("a", "workspace: ./work\nplugins: [{wasm: 'builtin:files', files: write}, {wasm: 'builtin:messages'}]")
	a.put("f", "x")
	a.say("relay news hello")
	b.idleAfter(1)
	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "a", &export))
	must(w.Import(w.ctx, &export, "copy"))(w)
	w.equal(w.file("data/forks/copy/f"), "x")
	agent{w, "copy"}.apply(host.Revert("run:1..2"), func(op *host.Operation) { op.Cascade = true })
	w.equal([]any{w.file("work/f"), w.file("data/forks/copy/f"), b.roles()}, "[x absent [user assistant]]")

	original := shop(w, s, "", `, once_per: "{{args.order}}"`)
	original.call("charge", `{"order":"A"}`)
	must(w.Fork(w.ctx, "shop", host.ForkOptions{Name: "fork", Target: "run:1", Effects: true}))(w)
	w.contains(agent{w, "fork"}.call("charge", `{"order":"A"}`), "once_per")
	w.contains(w.prompt().System(), "charge to 127.0.0.1")
}

func TestACallDoesNotLoseAnOperatorsWrite(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := w.deploy("p", "plugins: [{wasm: KIT, state: write, http: ["+s.url+"/]}]")
	s.on("/meanwhile", func(http.ResponseWriter, *http.Request) {
		if len(s.saw("/meanwhile")) == 1 {
			_, _ = w.SetState(w.ctx, "p", map[string]json.RawMessage{"k": json.RawMessage("100")}, "ops")
		}
	})
	a.call("add", `{"key":"k","via":"%s/meanwhile"}`, s.url)
	w.equal(a.state(), `{"k":101}`)
}

func (w *world) compensateByID(ctx context.Context, name string, ids []string, by host.Settlement) ([]host.Effect, error) {
	return w.Compensate(ctx, name, host.Selection{IDs: ids}, by)
}
