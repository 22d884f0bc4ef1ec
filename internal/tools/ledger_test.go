package tools_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestAnEffectsStatusFollowsTheServicesAnswer(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("shop", rig.Shop{}.Manifest())
	s.Answer("/charge", http.StatusPaymentRequired, "")
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "failed")
	s.Answer("/charge", http.StatusOK, `{"ok":false}`)
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "body.ok is false")
	s.Answer("/charge", http.StatusInternalServerError, "")
	a.Call("charge", `{"order":"A"}`)
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "may already have taken effect")
	check.Equal(t, a.Statuses(), []string{"failed", "failed", "in_doubt"})
	check.Equal(t, len(s.Saw("/charge")), 3)

	a.Apply(rig.Rewind("run:1"), rig.Compensate)
	check.Equal(t, a.Statuses(), []string{"failed", "failed", "needs_compensation"})
	check.Empty(t, s.Saw("/refund"))
	check.Must(a.Act(r.Resolve, 2))(t)
	s.On("/charge", nil)
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "done")
}

func TestAnIdempotentGrantSendsAgainUnderTheSameKey(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("shop", rig.Shop{Grant: "idempotent: 1h"}.Manifest())
	s.On("/charge", func(w http.ResponseWriter, _ *http.Request) {
		s.On("/charge", nil)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "done")
	check.Equal(t, a.Statuses(), []string{"done"})
	first := s.Saw("/charge")[0]
	check.Equal(t, s.Saw("/charge"), []rig.Request{first, first})
}

func TestNothingRepeatsOrReversesAnEffectUnasked(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("shop", rig.Shop{Grant: "idempotent: 1h"}.Manifest())
	s.On("/mail", func(w http.ResponseWriter, _ *http.Request) {
		s.Answer("/mail", http.StatusUnauthorized, "")
		w.WriteHeader(http.StatusBadGateway)
	})
	a.Call("mail", `{"text":"hi"}`)
	check.Equal(t, a.Statuses(), []string{"in_doubt"})

	s.On("/charge", func(w http.ResponseWriter, _ *http.Request) {
		r.Model.Queue(modeltest.Response{Status: 400, Body: "{}"})
		_, _ = io.WriteString(w, `{"id":"ch","ok":true}`)
	})
	check.Equal(t, a.Say(`call charge {"order":"A"}`).Status, "failed")
	check.Fails(t, fault.EffectStands)(r.Retry(r.Ctx, "shop", "run:2", ""))

	a.Apply(rig.Undo(1))
	a.Signal("compensate", `{"dry_run":true}`)
	check.Equal(t, len(a.Entries("rewind_rejected")), 1)
	check.Empty(t, s.Saw("/refund"))
}

func TestAnOutcomeThatComesAfterTheCallIsRecorded(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("shop", strings.Replace(rig.Shop{}.Manifest(), "    tools:", "    limits: {timeout: 2s}\n    tools:", 1))
	release := make(chan struct{})
	s.On("/charge", func(w http.ResponseWriter, _ *http.Request) {
		<-release
		_, _ = io.WriteString(w, `{"id":"late","ok":true}`)
	})
	reply := a.Call("charge", `{"order":"A"}`)
	statuses := a.Statuses()
	close(release)
	check.Contains(t, reply, "failed")
	check.Equal(t, statuses, []string{"in_doubt"})

	check.Eventually(t, "the outcome", func() bool { return a.Statuses()[0] == "done" })
	a.Apply(rig.Undo(1), rig.Compensate)
	check.Equal(t, len(s.Saw("/charge")), 1)
	check.Equal(t, s.Bodies("/refund"), []string{`{"id":"late"}`})
}

func TestATrapKeepsTheEffectAndDropsTheWrites(t *testing.T) {
	t.Parallel()
	s := rig.NewOutside(t)
	var keys []string
	for range 2 {
		a := rig.Served(t).Deploy("p", "plugins: [{wasm: $KIT, state: write, http: ["+s.URL+"/]}]")
		a.Call("http", `{"url":"%s/x","method":"POST","save_as":"k","then":"trap",`+
			`"compensate":{"tool":"undo_http","args":{"url":"%[1]s/undo","method":"POST"}}}`, s.URL)
		a.Call("http", `{"url":"%s/read"}`, s.URL)
		check.Equal(t, a.State(), "{}")
		check.Equal(t, a.Statuses(), []string{"done"})
		keys = append(keys, a.Effects()[0].ID)
		a.Apply(rig.Rewind("run:1"), rig.Compensate)
		check.Equal(t, a.Statuses(), []string{"compensated"})
	}
	check.Equal(t, len(s.Saw("/undo")), 2)
	if keys[0] == keys[1] {
		t.Errorf("two journals gave the same key, %s", keys[0])
	}
}

func TestBeforeGivesTheReverseTheOldValue(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	s.Answer("/customers/7", http.StatusOK, `{"email":"old@example.com"}`)
	s.Answer("/customers/9", http.StatusNotFound, "")
	a := r.Deploy("crm", `plugins:
  - wasm: builtin:http
    http: [$OUTSIDE/]
    tools:
      get: {request: {url: "$OUTSIDE/customers/{{args.id}}"}}
      wipe: {request: {method: DELETE, url: "$OUTSIDE/customers/{{args.id}}"}}
      set_email:
        request: {method: PUT, url: "$OUTSIDE/customers/{{args.id}}/email", json: {email: "{{args.email}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: set_email, args: {id: "{{args.id}}", email: "{{before.email}}"}}
      bad: {request: {url: $OUTSIDE/bad, json: {}}, before: {tool: wipe, args: {id: 7}}}`)
	check.Contains(t, a.Call("set_email", `{"id":9,"email":"x"}`), "the call was not made")
	check.Contains(t, a.Call("bad", `{}`), "may not change anything")
	check.Empty(t, a.Effects())
	check.Empty(t, s.Saw("/customers/7"))

	a.Call("set_email", `{"id":7,"email":"evil@example.com"}`)
	a.Call("set_email", `{"id":8,"email":"other@example.com"}`)
	check.Empty(t, a.Plan(rig.Revert("run:3")).Warnings)
	a.Call("wipe", `{"id":7}`)
	check.Mentions(t, a.Plan(rig.Revert("run:3")).Warnings, "Run 5 later touched the same thing")
	a.Apply(rig.Revert("run:3"), rig.Compensate)
	check.Equal(t, s.Bodies("/customers/7/email"), []string{`{"email":"evil@example.com"}`, `{"email":"old@example.com"}`})
}
