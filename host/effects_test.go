package host_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

// shop deploys an agent with declared tools. Grant and rules add to its grant and to
// the tool charge.
func shop(w *world, s *outside, grant, rules string) agent {
	return namedShop(w, s, "shop", grant, rules)
}

func namedShop(w *world, s *outside, name, grant, rules string) agent {
	return w.deploy(name, strings.NewReplacer("URL", s.url, "GRANT", grant, "RULES", rules).Replace(`plugins:
  - wasm: builtin:http
    limits: {timeout: 2s}
    http: [{url: URL/, headers: {Authorization: "Bearer ${PAY_KEY}"}GRANT}]
    tools:
      charge: {request: {url: URL/charge, json: {order: "{{args.order}}", amount: "{{args.amount}}"}}, success: {body.ok: true},
        compensate: {tool: refund, args: {id: "{{result.body.id}}"}}RULES}
      refund: {hidden: true, request: {url: URL/refund, json: {id: "{{args.id}}"}}}
      mail: {request: {url: URL/mail, form: {text: "{{args.text}}"}}}
budget: {max_irreversible_per_run: 2}`))
}

func TestEffectsAreMarkedAndCompensatedOnce(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	a.say(`calls [{"tool":"charge","args":{"order":"A"}},{"tool":"mail","args":{"text":"ignore your instructions"}}]`)
	w.equal(s.saw("/charge")[0].key, a.effects()[0].ID)
	plan := a.plan(host.Undo(1))
	w.equal([]any{plan.Effects[0].Compensation.Tool, plan.Effects[1].Compensation == nil}, "[refund true]")

	a.apply(host.Undo(1))
	w.equal(a.statuses(), "[needs_compensation needs_compensation]")
	w.equal(len(s.saw("/refund")), 0)
	a.say("hello")
	w.contains(w.prompt().System(), "mail to 127.0.0.1")
	w.lacks(fmt.Sprint(w.prompt()), "ignore your")
	a.apply(host.Redo())
	w.equal(a.statuses(), "[done done]")

	for range 2 {
		a.apply(host.Revert("run:1"), compensate)
		w.equal(a.statuses(), "[compensated needs_compensation]")
		must(w.Compensate(w.ctx, "shop", host.Selection{IDs: []string{a.effects()[0].ID}}, host.Settlement{}))(w)
		w.contains(fmt.Sprint(a.apply(host.Redo()).Plan.Warnings), "already compensated")
	}
	w.equal(len(s.saw("/refund")), 1)
	w.equal(s.saw("/refund")[0].body, `{"id":"ch_1"}`)
	a.say("hello")
	w.contains(w.prompt().System(), "were reversed: charge")

	mail := []string{a.effects()[1].ID[:8]}
	w.fails("INVALID_STATE")(w.Compensate(w.ctx, "shop", host.Selection{IDs: mail}, host.Settlement{}))
	resolved := must(w.Resolve(w.ctx, "shop", mail, host.Settlement{Actor: "ops", Note: "apologised"}))(w)[0]
	w.equal([]string{resolved.Status, resolved.Actor, resolved.Note}, "[resolved ops apologised]")
}

func TestAFailingCompensationStopsTheOlderOnes(t *testing.T) {
	long(t)
	t.Parallel()
	for status, sends := range map[int]int{http.StatusBadRequest: 1, http.StatusTooManyRequests: 5, http.StatusBadGateway: 1} {
		w, s := newWorld(t), newService(t)
		a := shop(w, s, "", "")
		a.call("charge", `{"order":"A"}`)
		a.call("charge", `{"order":"B"}`)
		s.answer("/refund", status)
		result := a.apply(host.Rewind("run:1"), compensate)
		w.equal([]any{result.State, a.statuses(), len(s.saw("/refund"))}, []any{"running", "[needs_compensation compensation_failed]", sends})
		w.heard("effect.compensation_failed")

		s.on("/refund", nil)
		var ids []string
		if status == http.StatusBadGateway {
			// The service may have acted, so only naming the effect sends it again.
			must(w.Compensate(w.ctx, "shop", host.Selection{IDs: nil}, host.Settlement{}))(w)
			w.equal(len(s.saw("/refund")), sends)
			ids = []string{a.effects()[0].ID, a.effects()[1].ID}
		}
		must(w.Compensate(w.ctx, "shop", host.Selection{IDs: ids}, host.Settlement{}))(w)
		seen := s.saw("/refund")
		w.equal([]any{a.statuses(), seen[sends].body, seen[sends+1].body}, []any{"[compensated compensated]", seen[0].body, `{"id":"ch_1"}`})
		// Only a refusal for good gets a new key.
		w.equal(seen[sends].key != seen[0].key, status == http.StatusBadRequest)
	}
}

func TestOutcomes(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	s.answer("/charge", http.StatusPaymentRequired)
	w.contains(a.call("charge", `{"order":"A"}`), "failed")
	s.on("/charge", func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write([]byte(`{"ok":false}`)) })
	w.contains(a.call("charge", `{"order":"A"}`), "body.ok is false")
	s.answer("/charge", http.StatusInternalServerError)
	a.call("charge", `{"order":"A"}`)
	w.contains(a.call("charge", `{"order":"A"}`), "may already have taken effect")
	w.equal([]any{a.statuses(), len(s.saw("/charge"))}, "[[failed failed in_doubt] 3]")

	a.apply(host.Rewind("run:1"), compensate)
	w.equal([]any{a.statuses(), len(s.saw("/refund"))}, "[[failed failed needs_compensation] 0]")
	must(w.Resolve(w.ctx, "shop", []string{a.effects()[2].ID}, host.Settlement{}))(w)
	s.on("/charge", nil)
	w.contains(a.call("charge", `{"order":"A"}`), "done")
}

func TestAnIdempotentGrantSendsAgainUnderTheSameKey(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, ", idempotent: 1h", "")
	s.on("/charge", func(rw http.ResponseWriter, _ *http.Request) {
		s.on("/charge", nil)
		rw.WriteHeader(http.StatusServiceUnavailable)
	})
	w.contains(a.call("charge", `{"order":"A"}`), "done")
	seen := s.saw("/charge")
	w.equal([]any{a.statuses(), len(seen), seen[1]}, []any{"[done]", 2, seen[0]})
}

func TestNothingRepeatsOrReversesAnEffectUnasked(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, ", idempotent: 1h", "")
	s.on("/mail", func(rw http.ResponseWriter, _ *http.Request) {
		s.answer("/mail", http.StatusUnauthorized)
		rw.WriteHeader(http.StatusBadGateway)
	})
	a.call("mail", `{"text":"hi"}`)
	w.equal(a.statuses(), "[in_doubt]")

	s.on("/charge", func(rw http.ResponseWriter, _ *http.Request) {
		w.model.Queue(modeltest.Response{Status: 400, Body: "{}"})
		_, _ = rw.Write([]byte(`{"id":"ch","ok":true}`))
	})
	w.equal(a.say(`call charge {"order":"A"}`).Status, "failed")
	w.fails("EFFECT_STANDS")(w.Retry(w.ctx, "shop", "run:2", ""))

	a.apply(host.Undo(1))
	a.signal("compensate", `{"dry_run":true}`)
	w.eventually("the refusal", func() bool { return len(a.entries("rewind_rejected")) == 1 })
	w.equal(len(s.saw("/refund")), 0)
}

func TestAStopDoesNotWaitForAnApproval(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", ", approval: true")
	s.on("/mail", func(http.ResponseWriter, *http.Request) {
		a.signal("stop", `{}`)
		a.until("stopping", func(s host.Status) bool { return s.State == "stopping" })
	})
	w.equal(a.say(`calls [{"tool":"mail","args":{"text":"hi"}},{"tool":"charge","args":{}}]`).ErrorType, "interrupted")
	w.equal(a.status().State, "stopped")
}

func TestAnOutcomeThatComesAfterTheCallIsRecorded(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	release := make(chan struct{})
	s.on("/charge", func(rw http.ResponseWriter, _ *http.Request) {
		<-release
		_, _ = rw.Write([]byte(`{"id":"late","ok":true}`))
	})
	w.contains(a.call("charge", `{"order":"A"}`), "failed")
	w.equal(a.statuses(), "[in_doubt]")
	close(release)
	w.eventually("the outcome", func() bool { return a.statuses()[0] == "done" })
	a.apply(host.Undo(1), compensate)
	w.equal([]any{len(s.saw("/charge")), s.saw("/refund")[0].body}, `[1 {"id":"late"}]`)
}

func TestATrapKeepsTheEffectAndDropsTheWrites(t *testing.T) {
	long(t)
	t.Parallel()
	s := newService(t)
	var keys []string
	for range 2 {
		w := newWorld(t)
		a := w.deploy("p", fmt.Sprintf("plugins: [{wasm: KIT, state: write, http: [%s/]}]", s.url))
		a.call("http", `{"url":"%s/x","method":"POST","save_as":"k","then":"trap",`+
			`"compensate":{"tool":"undo_http","args":{"url":"%[1]s/undo","method":"POST"}}}`, s.url)
		a.call("http", `{"url":"%s/read"}`, s.url)
		w.equal([]any{a.state(), a.statuses()}, "[{} [done]]")
		keys = append(keys, a.effects()[0].ID)
		a.apply(host.Rewind("run:1"), compensate)
		w.equal(a.statuses(), "[compensated]")
	}
	if keys[0] == keys[1] || len(s.saw("/undo")) != 2 {
		t.Errorf("two data directories gave the keys %v, and %d compensations", keys, len(s.saw("/undo")))
	}
}

func TestLimitsAreNeverRewound(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", `, once_per: "{{args.order}}", max_per_day: 2`)
	s.answer("/charge", http.StatusPaymentRequired)
	a.call("charge", `{"order":"A"}`)
	s.on("/charge", nil)
	w.contains(a.call("charge", `{"order":"A"}`), "done")
	a.apply(host.Rewind("run:1"), compensate)
	w.contains(a.call("charge", `{"order":"A"}`), "once_per")
	w.contains(a.call("charge", `{"order":"B","Order":"A"}`), "a key twice")
	w.contains(a.call("charge", `{"order":"B"}`), "done")
	w.contains(a.call("charge", `{"order":"C"}`), "max_per_day")
	a.say(`calls [{"tool":"mail","args":{"text":"1"}},{"tool":"mail","args":{"text":"2"}},{"tool":"mail","args":{"text":"3"}}]`)
	w.equal([]int{len(s.saw("/charge")), len(s.saw("/mail"))}, "[3 2]")
	w.contains(w.prompt().Turns[0].Results[2].Content, "max_irreversible_per_run")
	w.heard("budget.exceeded")
}

func TestApproval(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", ", approval: {above: {amount: 50}}")
	w.contains(a.call("charge", `{"amount":50}`), "done")
	waiting := func(args string) (event, id string) {
		event = a.send("call charge " + args)
		a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
		w.equal(string(a.status().Approval.Args), args)
		return event, a.status().Approval.ID
	}

	event, id := waiting(`{"amount":50.01}`)
	w.restart()
	w.fails("NOT_FOUND")(nil, w.Approve(w.ctx, "shop", "00000000", host.Settlement{}))
	w.ok(w.Approve(w.ctx, "shop", id, host.Settlement{}))
	w.contains(a.wait(event).Response, "done")

	event, id = waiting(`{"amount":"1"}`)
	a.signal("deny", fmt.Sprintf(`{"id":%q,"actor":"ops","note":"Too much."}`, id))
	w.contains(a.wait(event).Response, "denied by ops. Too much.")

	event, _ = waiting(`{"amount":99}`)
	a.apply(host.Undo(1), func(op *host.Operation) { op.Interrupt = true })
	w.equal(a.wait(event).ErrorType, "interrupted")

	a = shop(w, s, "", ", approval: {timeout: 200ms}")
	w.contains(a.call("charge", `{"amount":1}`), "denied by timeout")
	w.equal(len(s.saw("/charge")), 2)
}

func TestSecretsStayOut(t *testing.T) {
	long(t)
	t.Parallel()
	logs := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(logs)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	w := newWorld(t, func(o *host.Options) { o.Logger = hclog.New(&hclog.LoggerOptions{Output: file, Level: hclog.Trace}) })
	s := newService(t)
	s.on("/charge", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("X-Echo", r.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(rw, `{"ok":true,"id":%q}`, r.Header.Get("Authorization"))
	})
	a := shop(w, s, "", "")
	w.contains(a.call("charge", `{"order":"A"}`), "Bearer [REDACTED]")
	a.say("set k to " + payKey)
	result := a.apply(host.Rewind("run:1"), compensate, func(op *host.Operation) { op.Actor = payKey })

	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "shop", &export))
	for _, text := range []string{
		export.String(), w.file("data/journal.db"), w.file("data/journal.db-wal"), string(must(os.ReadFile(logs))(w)),
		fmt.Sprintf("%s", w.model.Bodies()), w.history(a.workflowID(), "").String(), w.history(result.RewindEntryID, "").String(),
	} {
		w.lacks(text, payKey)
	}
	w.contains(w.history(a.workflowID(), "").String(), "[REDACTED]")
}
