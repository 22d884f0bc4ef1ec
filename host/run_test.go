package host_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/trigger"
)

func TestAToolCallIsATransaction(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "context: {state_tool: true, writable_keys: [k]}\nplugins: [{wasm: KIT, state: write, limits: {timeout: 1s}}]")
	for call, want := range map[string]string{
		`set {"key":"k","value":1,"then":"trap"}`:       "failed",
		`set {"key":"k","value":1,"then":"fail"}`:       "failed",
		`set {"key":"k","value":1,"then":"loop"}`:       "failed",
		`var_set {"key":"k","value":"1","then":"trap"}`: "failed",
		`update_state {"key":"other","value":1}`:        `"other" is not writable`,
		`update_state {"value":1}`:                      "key",
		`update_state {"key":`:                          "not valid JSON",
		`undo_http {}`:                                  "there is no tool",
		`http {"url":"http://127.0.0.1:1/"}`:            "grant",
	} {
		reply := a.say("call " + call).Response
		w.contains(reply, "failed: ")
		w.contains(reply, want)
	}
	w.equal(len(a.entries("context_update")), 0)
	w.fails("WRITE_DENIED")(w.SetState(w.ctx, "p", map[string]json.RawMessage{"k": []byte("1"), "other": []byte("2")}, ""))
	w.equal(a.state(), "{}")
}

func TestValuesAndVariablesAreRewoundExactly(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "plugins: [{wasm: KIT, state: write}]")
	a.say(`calls [{"tool":"set","args":{"key":"a","value":[9007199254740993,1.10,"","\u0000🧵"]}},` +
		`{"tool":"set","args":{"key":"n","value":null}},{"tool":"var_set","args":{"key":"v","value":"one"}}]`)
	const want = `{"a":[9007199254740993,1.10,"","\u0000🧵"],"n":null}`
	w.equal(a.state(), want)
	a.say(`calls [{"tool":"delete","args":{"key":"n"}},{"tool":"set","args":{"key":"a","value":0}},{"tool":"var_set","args":{"key":"v","value":"two"}}]`)
	w.equal(a.state(), `{"a":0}`)
	plan := a.apply(host.Undo(1)).Plan
	w.equal(string(must(json.Marshal(plan.State[1]))(w)), `{"key":"n","after":null}`)
	w.equal(plan.Variables, "[{conformance v}]")
	w.equal(a.state(), want)
	w.contains(a.call("var_get", `{"key":"v"}`), "one")
}

func TestModelFailures(t *testing.T) {
	long(t)
	t.Parallel()
	for _, provider := range modeltest.Providers {
		w := newWorld(t)
		w.model = modeltest.Start(t, provider, script)
		a := w.deploy("p", "budget: {max_llm_turns_per_run: 3}\nmax_consecutive_failures: 3")
		w.model.Queue(modeltest.Response{Status: 429, Body: "{}"}, modeltest.Response{Status: 500, Body: "{}"})
		w.equal(a.say("hello").Response, "ok")
		w.equal(a.say("go on forever").ErrorType, "budget_exceeded")
		w.equal(len(a.entries("tool_call")), 3)
		w.model.Queue(modeltest.Response{Status: 400, Body: `{"error":{"message":"too long"}}`})
		failed := a.say("set k to 2")
		w.contains(failed.Error, "too long")

		a.say("break")
		waiting := a.send("hello")
		w.equal([]any{a.status().State, a.status().Reason}, "[suspended 3 runs in a row failed]")
		again := must(w.Retry(w.ctx, "p", "run:3", ""))(w)
		w.equal(must(w.Retry(w.ctx, "p", "run:3", ""))(w), again)
		w.fails("INVALID_STATE")(w.Retry(w.ctx, "p", "run:1", ""))
		w.ok(w.Drop(w.ctx, "p", waiting, "ops"))
		w.equal(len(must(w.Queue(w.ctx, "p", 0))(w)), 1)
		must(w.Resume(w.ctx, "p", host.ControlOptions{}))(w)
		w.equal(a.wait(again).Number, 5)
		w.equal(a.state(), `{"k":2}`)
		w.equal(a.status().InputTokens > 0, true)

		// The server fails the test if any of these leaves a request that is not valid.
		for _, m := range []string{host.Summarize, host.ConversationOnly, host.CodeOnly} {
			a.apply(host.Rewind(a.entries("tool_call")[0].ID), mode(m))
			w.equal(a.say("hello").Response, "ok")
		}
	}
}

func TestSuspensionIsASetOfHolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "budget: {max_runs_per_day: 3}")
	a.say("set k to 1")
	hung := a.send("hang")
	a.until("the run", func(s host.Status) bool { return s.OpenRun == 2 })
	must(w.Suspend(w.ctx, "p", host.ControlOptions{Interrupt: true}))(w)
	w.equal(a.wait(hung).ErrorType, "interrupted")
	queued := a.send("hello")
	w.equal(a.apply(host.Rewind("run:1")).State, "suspended")
	w.equal(a.status().Queued, 1)
	must(w.Resume(w.ctx, "p", host.ControlOptions{}))(w)
	w.equal(a.wait(queued).Response, "ok")
	w.contains(a.say("one too many").Error, "max_runs_per_day")
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "context: {conversation_history: false}\ntriggers: [{type: webhook, webhook_path: /in, webhook_port: 0, hmac_secret: '${PAY_KEY}'}]")
	post := func(body, key string) string {
		req := must(http.NewRequestWithContext(w.ctx, http.MethodPost, a.status().Webhooks[0], strings.NewReader(body)))(w)
		req.Header.Set(trigger.SignatureHeader, trigger.Sign(payKey, []byte(body)))
		req.Header.Set("Idempotency-Key", key)
		resp, err := http.DefaultClient.Do(req)
		w.ok(err)
		defer func() { _ = resp.Body.Close() }()
		var accepted struct {
			EventID string `json:"event_id"`
		}
		w.ok(json.NewDecoder(resp.Body).Decode(&accepted))
		return accepted.EventID
	}
	first := post(`{"customer":"one"}`, "a")
	w.equal(post(`{"customer":"one"}`, "a"), first)
	w.equal(a.wait(post(`{"customer":"two"}`, "b")).Number, 2)
	w.equal(len(w.prompt().Messages), 1)
	w.contains(w.prompt().Messages[0].Content, "untrusted")
	w.lacks(fmt.Sprint(w.prompt()), `"one"`)
	w.restart()
	w.equal(post(`{"customer":"one"}`, "a"), first)
	w.equal([]int64{a.status().Runs, a.status().Queued}, "[2 0]")
}

func TestCronDoesNotPileUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "triggers: [{type: cron, cron_expression: '@every 1s', cron_timezone: Europe/Berlin}]")
	a.until("a tick", func(s host.Status) bool { return s.Runs > 0 })
	must(w.Suspend(w.ctx, "p", host.ControlOptions{}))(w)
	var event struct {
		TriggerID string `json:"trigger_id"`
	}
	w.ok(json.Unmarshal(a.entries("trigger_event")[0].Data, &event))
	schedule := w.temporal.ScheduleClient().GetHandle(w.ctx, a.workflowID()+":"+event.TriggerID)
	ticks := func() int { return must(schedule.Describe(w.ctx))(w).Info.NumActions }
	from := ticks()
	w.eventually("more ticks", func() bool { return ticks() >= from+3 })
	w.equal(a.status().Queued, 1)

	w.deploy("p", "")
	if _, err := schedule.Describe(w.ctx); err == nil {
		w.eventually("the schedule's end", func() bool { _, err := schedule.Describe(w.ctx); return err != nil })
	}
}

func TestNotificationsAreSignedAndRetried(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	signatures := make(chan string, 9)
	s.on("/hook", func(rw http.ResponseWriter, r *http.Request) {
		if signatures <- r.Header.Get(trigger.SignatureHeader); len(s.saw("/hook")) == 1 {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	a := w.deploy("p", fmt.Sprintf("notify: [{url: %s/hook, events: [process.rewound], secret: '${PAY_KEY}'}]", s.url))
	a.say("set k to 1")
	a.apply(host.Undo(1))
	<-signatures
	signature, seen := <-signatures, s.saw("/hook")
	w.equal(seen[1], seen[0])
	w.equal(signature, trigger.Sign(payKey, []byte(seen[1].body)))
	w.contains(seen[1].body, `"type":"process.rewound","severity":"warning","process_name":"p"`)
}

func TestAChangedPluginTakesEffectAtTheNextRun(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	wasm := string(must(os.ReadFile(testwasm.Conformance(t)))(w))
	w.write("kit.wasm", wasm)
	a := w.deploy("p", "plugins: [{wasm: ./kit.wasm}]")
	w.write("kit.wasm", "broken")
	w.contains(a.call("echo", `{"text":"old"}`), "done")
	w.equal(len(a.entries("deployed")), 0)

	// A custom section makes another module that does the same.
	w.write("kit.wasm", wasm+"\x00\x02\x01x")
	w.contains(a.call("echo", `{"text":"new"}`), "done")
	w.contains(string(a.entries("deployed")[0].Data), `"kit":"`)

	w.fails("INVALID_PLUGIN")(w.Deploy(w.ctx, w.write("q.agent", "{name: q, plugins: [{wasm: ./kit.wasm, sha256: "+strings.Repeat("a", 64)+"}]}"), host.StartOptions{}))
	w.fails("PROCESS_NOT_FOUND")(w.Status(w.ctx, "q"))
}

func TestACallIsARunWithNoModel(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	w.equal(must(w.Call(w.ctx, "p", "update_state", []byte(`{"key":"k","value":1}`)))(w).Status, "completed")
	w.equal(must(w.Call(w.ctx, "p", "nothing", nil))(w).ErrorType, "tool_error")
	w.equal([]any{a.state(), len(w.model.Prompts())}, `[{"k":1} 0]`)
	a.apply(host.Undo(2))
	w.equal(a.state(), "{}")
}
