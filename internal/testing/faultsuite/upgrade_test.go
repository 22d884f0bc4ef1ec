//go:build linux

package faultsuite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/releases"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// Each released program leaves each kind of work in flight, on an agent of its own, and
// is killed. The current program must carry on with all of it.
func TestWorkInFlightSurvivesAnUpgrade(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	releases.Each(t, upgradeFrom)
}

func upgradeFrom(t *testing.T, commit string) {
	current := currentProgram(t)
	s := newStackOf(t, releases.Program(t, commit), false)
	s.write("model.yaml", script)

	// Each leaves its work in flight, and returns the checks for after the upgrade.
	scenarios := []struct {
		agent string
		leave func(s *stack, name string) (check func())
	}{
		{"approval", leaveRunAwaitingApproval},
		{"waiting", leaveRewindAwaitingRun},
		{"compensating", leaveRewindCompensating},
		{"notifying", leaveNotificationUndelivered},
		{"cron", leaveCronTicking},
	}
	var checks []func()
	for _, scenario := range scenarios {
		t.Log("the release starts:", scenario.agent)
		checks = append(checks, scenario.leave(s, scenario.agent))
	}

	s.host.kill()
	s.host.args[0] = current
	s.ready()

	for i, scenario := range scenarios {
		t.Log("after the upgrade:", scenario.agent)
		checks[i]()
		s.verify(scenario.agent)
	}
}

func leaveRunAwaitingApproval(s *stack, name string) (check func()) {
	payments := s.deployShop(name)
	events := []string{
		s.send(name, calls(setKey("old", 1), charge("small", 5))),
		s.send(name, calls(setKey("asked", 1), charge("large", 5000))),
		s.send(name, calls(setKey("last", 1))),
		s.send(name, calls(setKey("last", 2))),
	}
	before := s.until(name, "waits for approval", func(status host.Status) bool { return status.Approval != nil })
	s.equal([]any{before.OpenRun, before.Queued}, "[2 2]")
	// The small charge shows that releasedKey gives the key that the release sends.
	s.equal(payments.saw("/charge/small"), []string{s.releasedKey(name, 1, 1)})
	key := s.releasedKey(name, 2, 1)

	return func() {
		after := s.status(name)
		s.equal([]any{after.OpenRun, after.Queued, after.Approval != nil}, "[2 2 true]")
		s.equal(payments.saw("/charge/large"), "[]")
		s.ok(s.Approve(s.ctx, name, before.Approval.ID, host.Settlement{}))
		for i, event := range events {
			run := s.wait(name, event)
			s.equal([]any{run.Number, run.Status, run.Error}, []any{i + 1, "completed", ""})
		}
		s.equal(s.status(name).Runs, len(events))
		s.equal(payments.saw("/charge/large"), []string{key})
		s.equal(s.state(name), `{"asked":1,"last":2,"old":1}`)

		// This takes back runs of both programs, and the one that they shared.
		_, err := s.Apply(s.ctx, name, wire.Request{Operation: wire.Undo, Count: new(len(events)), Compensate: true})
		s.ok(err)
		s.equal([]any{s.state(name), s.statuses(name)}, "[{} [compensated compensated]]")
		for _, path := range []string{"/charge/small", "/charge/large", "/refund/small", "/refund/large"} {
			s.equal([]any{path, len(payments.saw(path))}, []any{path, 1})
		}
	}
}

func leaveRewindAwaitingRun(s *stack, name string) (check func()) {
	model := s.newGatedModel()
	s.deployManifest(name, fmt.Sprintf("model: %s\nmodel_options: {base_url: %q, api_key: %s}", model.spec, model.url, modeltest.Key))
	s.equal(s.ask(name, calls(setKey("reverted", 1))).Status, "completed")
	model.closed.Store(true)
	slow := s.send(name, calls(setKey("slow", 1)))
	s.eventually("the slow model's request", func() bool { return model.held.Load() > 0 })
	request := wire.Request{Operation: wire.Revert, TargetEntryID: "run:1", RequestID: "before-upgrade", WaitTimeout: new(600.0)}
	s.applyInBackground(name, request)
	s.eventually("the rewind's hold", func() bool { return s.exported(name).Hold != nil })
	behind := s.send(name, calls(setKey("behind", 1)))
	before := s.status(name)
	s.equal([]any{before.OpenRun, before.Queued, before.Rewinds}, "[2 1 0]")

	return func() {
		model.open()
		s.equal([]any{s.wait(name, slow).Status, s.wait(name, behind).Status}, "[completed completed]")
		rewind := s.finishedRewind(name, request)
		s.equal(s.state(name), `{"behind":1,"slow":1}`)
		// The rewind kept its place: after the run in flight, and before the next.
		starts := s.entries(name, "trigger_event")
		s.equal([]any{len(starts), starts[1].Seq < rewind.Seq, rewind.Seq < starts[2].Seq}, "[3 true true]")
	}
}

func leaveRewindCompensating(s *stack, name string) (check func()) {
	payments := s.deployShop(name)
	// Refunds go newest first, so one is done, one is in flight and one is yet to come.
	orders := []string{"oldest", "held", "newest"}
	s.ask(name, calls(setKey("k", 1), charge("oldest", 1), charge("held", 2), charge("newest", 3)))
	payments.hold("/refund/held")
	request := wire.Request{Operation: wire.Undo, RequestID: "before-upgrade", Compensate: true}
	s.applyInBackground(name, request)
	s.eventually("the refund that is held", func() bool { return len(payments.saw("/refund/held")) == 1 })
	s.equal(s.statuses(name), "[needs_compensation needs_compensation compensated]")

	return func() {
		s.finishedRewind(name, request)
		s.equal([]any{s.state(name), s.statuses(name)}, "[{} [compensated compensated compensated]]")
		for _, order := range orders {
			charges, refunds := payments.saw("/charge/"+order), payments.saw("/refund/"+order)
			s.equal([]any{order, len(charges), len(slices.Compact(slices.Clone(refunds)))}, []any{order, 1, 1})
			s.equal([]any{order, len(refunds) > 1}, []any{order, order == "held"})
		}
		s.equal(s.ask(name, "hello").Number, 2)
	}
}

func leaveNotificationUndelivered(s *stack, name string) (check func()) {
	var up atomic.Bool
	var mu sync.Mutex
	var refused, delivered []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notification := r.Header.Get("Idempotency-Key") + " " + string(body)
		mu.Lock()
		defer mu.Unlock()
		if up.Load() {
			delivered = append(delivered, notification)
			return
		}
		refused = append(refused, notification)
		// Without this the pauses double, and the test would sit out a long one.
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	s.t.Cleanup(receiver.Close)
	first := func(what string, list *[]string) (notification string) {
		s.eventually(what, func() bool {
			mu.Lock()
			defer mu.Unlock()
			if len(*list) > 0 {
				notification = (*list)[0]
			}
			return notification != ""
		})
		return notification
	}
	s.deployManifest(name, scriptedModel+fmt.Sprintf("notify: [{url: %q, events: [run.completed]}]", receiver.URL))
	s.ask(name, "hello")
	attempt := first("an attempt to notify", &refused)

	return func() {
		up.Store(true)
		s.equal(first("the notification", &delivered), attempt)
	}
}

func leaveCronTicking(s *stack, name string) (check func()) {
	s.deployManifest(name, scriptedModel+`triggers: [{type: cron, cron_expression: "@every 1s"}]`)
	s.until(name, "has ticked", func(status host.Status) bool { return status.Runs > 0 })

	return func() {
		// One tick may have been in the queue, and one on its way there.
		ticks := s.status(name).Runs + 3
		s.until(name, "ticks again", func(status host.Status) bool { return status.Runs > ticks })
		runs, err := s.Runs(s.ctx, name, host.RunsQuery{Before: ticks + 1, Limit: 500})
		s.ok(err)
		s.equal(len(runs), ticks)
		for _, run := range runs {
			s.equal([]any{run.Number, run.Trigger, run.Status}, []any{run.Number, "cron", "completed"})
		}
	}
}

const scriptedModel = "model: scripted:model.yaml\n"

// deployManifest starts an agent that has the state tool. These agents use built-in
// plugins alone, since the release may not load one that today's SDK builds.
func (s *stack) deployManifest(name, rest string) {
	manifest := fmt.Sprintf("name: %s\ncontext: {state_tool: true}\n%s\n", name, rest)
	_, err := s.Deploy(s.ctx, s.write(name+".agent", manifest), host.StartOptions{})
	s.ok(err)
}

// deployShop starts an agent that can charge and refund, and returns its service.
func (s *stack) deployShop(name string) *service {
	payments := s.newService()
	s.deployManifest(name, scriptedModel+strings.ReplaceAll(`plugins:
  - wasm: builtin:http
    limits: {timeout: 5m}
    http: [{url: "SERVICE/", idempotent: 1h}]
    tools:
      charge:
        input_schema: {type: object, properties: {order: {type: string}, amount: {type: integer}}}
        request: {method: POST, url: "SERVICE/charge/{{args.order}}"}
        approval: {above: {amount: 100}}
        compensate: {tool: refund, args: {order: "{{args.order}}"}}
      refund:
        hidden: true
        input_schema: {type: object, properties: {order: {type: string}}}
        request: {method: POST, url: "SERVICE/refund/{{args.order}}"}`, "SERVICE", payments.url))
	return payments
}

func setKey(key string, value int) string {
	return call("update_state", `{"key":%q,"value":%d}`, key, value)
}

func charge(order string, amount int) string {
	return call("charge", `{"order":%q,"amount":%d}`, order, amount)
}

// releasedKey returns the Idempotency-Key that the release gives to the first request
// of a call. It repeats the release's formula, so that a change to ours shows.
func (s *stack) releasedKey(name string, run, call int) string {
	return uuid.NewSHA1(s.exported(name).UUID, fmt.Appendf(nil, "run/%d/call/%d/effect/0", run, call)).String()
}

// exportedProcess is what the release tells of a process only in an export.
type exportedProcess struct {
	UUID uuid.UUID
	Hold *struct{}
}

func (s *stack) exported(name string) exportedProcess {
	var export bytes.Buffer
	s.ok(s.Export(s.ctx, name, &export))
	var line struct{ Process exportedProcess }
	lines := json.NewDecoder(&export)
	for line.Process.UUID == uuid.Nil {
		s.ok(lines.Decode(&line))
	}
	return line.Process
}

// applyInBackground asks for an operation whose answer the kill will cut off.
func (s *stack) applyInBackground(name string, request wire.Request) {
	go func() { _, _ = s.Apply(s.ctx, name, request) }()
}

// finishedRewind waits for an operation to end by itself, and returns its entry. Asking
// for it again, as a client that lost the answer would, must give that same entry.
func (s *stack) finishedRewind(name string, request wire.Request) host.Entry {
	s.t.Helper()
	s.until(name, "has been rewound and resumed", func(status host.Status) bool {
		return status.Rewinds > 0 && status.State == "running"
	})
	result, err := s.Apply(s.ctx, name, request)
	s.ok(err)
	rewinds := s.entries(name, "rewind")
	s.equal([]any{len(rewinds), rewinds[0].ID}, []any{1, result.RewindEntryID})
	return rewinds[0]
}

func (s *stack) entries(name, entryType string) []host.Entry {
	entries, err := s.Journal(s.ctx, name, host.JournalQuery{Type: entryType, Limit: 500})
	s.ok(err)
	return entries
}

func (s *stack) status(name string) host.Status {
	status, err := s.Status(s.ctx, name)
	s.ok(err)
	return status
}

func (s *stack) until(name, what string, done func(host.Status) bool) (status host.Status) {
	s.t.Helper()
	s.eventually(name+" "+what, func() bool {
		status = s.status(name)
		return done(status)
	})
	return status
}

// gatedModel is a model whose requests wait from when it is closed until it is opened.
type gatedModel struct {
	spec, url string
	closed    atomic.Bool
	held      atomic.Int32
	open      func()
}

func (s *stack) newGatedModel() *gatedModel {
	model := modeltest.Start(s.t, "openai", script)
	target, err := url.Parse(model.URL)
	s.ok(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	opened := make(chan struct{})
	gate := &gatedModel{spec: model.Spec, open: sync.OnceFunc(func() { close(opened) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate.closed.Load() {
			gate.held.Add(1)
			<-opened
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(func() {
		gate.open()
		server.Close()
	})
	gate.url = server.URL
	return gate
}
