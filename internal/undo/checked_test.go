package undo_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const addressBook = `plugins:
  - wasm: builtin:http
    http: [{url: $OUTSIDE/}]
    tools:
      get: {request: {url: "$OUTSIDE/get?id={{args.id}}"}}
      set:
        request: {url: $OUTSIDE/set, json: {id: "{{args.id}}", address: "{{args.address}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: restore, args: {id: "{{args.id}}", address: "{{before.body.address}}"}}
      set_later:
        hold: 1h
        request: {url: $OUTSIDE/set, json: {id: "{{args.id}}", address: "{{args.address}}"}}
        before: {tool: get, args: {id: "{{args.id}}"}}
        compensate: {tool: restore, args: {id: "{{args.id}}", address: "{{before.body.address}}"}}
      add:
        request: {url: $OUTSIDE/add, json: {}}
        compensate: {tool: remove, args: {id: "{{result.body.id}}"}}
      remove: {request: {url: $OUTSIDE/remove, json: {id: "{{args.id}}"}}, before: {tool: get, args: {id: "{{args.id}}"}}}
      restore: {hidden: true, request: {url: $OUTSIDE/restore, json: {id: "{{args.id}}", address: "{{args.address}}"}}}
      mail: {hold: 1m, request: {url: $OUTSIDE/mail, json: {}}}
      ask: {approval: true, request: {url: $OUTSIDE/ask, json: {}}}
`

// book is a service that keeps an address for each id, which is "home" at first.
type book struct {
	addresses sync.Map
}

func newBook(r *rig.Rig) *book {
	b := &book{}
	r.Outside().On("/get", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"address":%q,"read_at":%d}`, b.of(req.URL.Query().Get("id")), time.Now().UnixNano())
	})
	r.Outside().On("/set", b.set)
	r.Outside().On("/restore", b.set)
	return b
}

func (b *book) of(id string) string {
	address, _ := b.addresses.LoadOrStore(id, "home")
	return address.(string)
}

func (b *book) set(_ http.ResponseWriter, req *http.Request) {
	var body struct{ ID, Address string }
	if json.NewDecoder(req.Body).Decode(&body) == nil && body.Address != "" {
		b.addresses.Store(body.ID, body.Address)
	}
}

func move(a rig.Agent, id, address string) { a.Call("set", `{"id":%q,"address":%q}`, id, address) }

func everything(options ...rig.Option) wire.Request {
	req := rig.With(rig.Revert(), options...)
	req.Threads = wire.AllThreads
	req.Since = time.Now().Add(-time.Hour)
	return req
}

// verdicts gives each effect's status, and says of a compensated one whether it was checked.
func verdicts(effects []journal.Effect) (all []string) {
	for _, e := range effects {
		if e.Checked != nil && *e.Checked {
			e.Status = "checked"
		}
		all = append(all, e.Status)
	}
	return all
}

func TestReversesRunInTheOppositeOrderAcrossThreads(t *testing.T) {
	t.Parallel()
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		b, a := newBook(r), r.Deploy("shop", addressBook)
		for i, key := range []string{"ann", "bo", "cy", "ann", "cy"} {
			move(a.Thread(key), "1", fmt.Sprint("street ", i))
		}
		result := a.Apply(everything(rig.Compensate))
		check.Equal(t, b.of("1"), "home")
		check.Equal(t, verdicts(result.Compensations), []string{"checked", "checked", "checked", "checked", "checked"})
	})
}

func TestAHeldCallIsReversedByWhenItLeft(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	a.Call("set_later", `{"id":"1","address":"last"}`)
	move(a, "1", "first")
	check.Must(a.Act(r.Release, 0))(t)
	check.Equal(t, b.of("1"), "last")
	a.Apply(rig.Undo(2), rig.Compensate)
	check.Equal(t, b.of("1"), "home")
	check.Equal(t, verdicts(a.Effects()), []string{"checked", "checked"})
}

func TestAReverseOverwritesACorrectionOnlyWhenTold(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	move(a, "1", "wrong")
	b.addresses.Store("1", "corrected")
	want := []journal.Field{{Path: "body.address", Before: []byte(`"home"`), After: []byte(`"wrong"`), Found: []byte(`"corrected"`)}}

	refused := a.Apply(rig.Undo(1), rig.Compensate).Compensations[0]
	check.Equal(t, refused.Status, "compensation_failed")
	check.Equal(t, refused.Changed, want)
	check.Contains(t, refused.Note, `address is "corrected", not "wrong"`)
	check.Empty(t, r.Outside().Saw("/restore"))

	forced := check.Must(r.Compensate(r.Ctx, "shop", service.Selection{Conflicts: "overwrite"}, service.Settlement{}))(t)
	check.Equal(t, verdicts(forced), []string{"checked"})
	check.Equal(t, forced[0].Overwrote, want)
	check.Equal(t, b.of("1"), "home")
}

func TestAReverseThatChangesNothingFailsUntilItIsCorrectedAndNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", strings.Replace(addressBook, `/restore, json: {id: "{{args.id}}", address:`, `/restore, json: {id: "{{args.id}}", adress:`, 1)) //nolint:misspell // The misspelling is the case.
	move(a, "1", "wrong")
	failed := a.Apply(rig.Undo(1), rig.Compensate).Compensations[0]
	check.Equal(t, failed.Status, "compensation_failed")
	check.Contains(t, failed.Note, `address is "wrong", not "home"`)

	r.Deploy("shop", addressBook)
	check.Equal(t, verdicts(check.Must(a.Compensate())(t)), []string{"compensation_failed"})
	check.Equal(t, len(r.Outside().Saw("/restore")), 1)
	check.Equal(t, verdicts(check.Must(a.Compensate(failed.ID))(t)), []string{"checked"})
	check.Equal(t, b.of("1"), "home")
}

func TestAReadSettlesAReverseWhoseAnswerWasLost(t *testing.T) {
	t.Parallel()
	for name, actsFirst := range map[string]bool{"after it acted": true, "before it acted": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			b, a := newBook(r), r.Deploy("shop", addressBook)
			move(a, "1", "wrong")
			r.Outside().On("/restore", func(w http.ResponseWriter, req *http.Request) {
				r.Outside().On("/restore", b.set)
				if actsFirst {
					b.set(w, req)
				}
				panic(http.ErrAbortHandler)
			})
			check.Equal(t, verdicts(a.Apply(rig.Undo(1), rig.Compensate).Compensations), []string{"checked"})
			check.Equal(t, b.of("1"), "home")
			check.Equal(t, len(r.Outside().Saw("/restore")) == 1, actsFirst)
		})
	}
}

func TestAReverseWithNoEvidenceIsSentAndNotChecked(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	move(a, "1", "wrong")
	r.Outside().Answer("/get", http.StatusServiceUnavailable, "")
	sent := a.Apply(rig.Undo(1), rig.Compensate).Compensations[0]
	check.Equal(t, sent.Status, "compensated")
	check.Equal(t, sent.Checked, new(false))
	check.Equal(t, b.of("1"), "home")
}

func TestAPlanWarnsOfALaterEffectInAnotherThread(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	newBook(r)
	a := r.Deploy("shop", addressBook)
	move(a.Thread("ann"), "1", "first")
	move(a.Thread("bo"), "1", "second")
	move(a.Thread("cy"), "2", "elsewhere")
	warnings := a.Thread("ann").Plan(rig.Undo(1)).Warnings
	check.Equal(t, len(warnings), 1)
	check.Mentions(t, warnings, `Run 1 of "shop/bo" later touched the same thing`)
	check.Mentions(t, a.Plan(everything(), func(req *wire.Request) { req.Matching = "first" }).Warnings, `"shop/bo" later touched`)
	check.Empty(t, a.Plan(everything()).Warnings)
}

func TestOneCommandCompensatesWhatARevertOfAllThreadsLeft(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	move(a.Thread("ann"), "1", "first")
	move(a.Thread("bo"), "1", "second")
	move(a.Thread("cy"), "2", "elsewhere")
	a.Apply(everything())
	plan := check.Must(r.PlanCompensation(r.Ctx, "shop", service.Selection{}))(t)
	check.Equal(t, []string{plan.Effects[0].Thread, plan.Effects[1].Thread, plan.Effects[2].Thread}, []string{"cy", "bo", "ann"})

	// A record that staff have corrected holds up the older reverses on it, and no other.
	b.addresses.Store("1", "corrected")
	check.Equal(t, verdicts(check.Must(a.Compensate())(t)), []string{"checked", "compensation_failed"})
	check.Equal(t, []string{b.of("1"), b.of("2")}, []string{"corrected", "home"})
	check.Equal(t, a.Thread("ann").Statuses(), []string{"needs_compensation"})
}

func TestThreadsThatRewroteOneFileAreRevertedAtOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Write("work/shared", "original\n")
	a := r.Deploy("team", rig.Files)
	for i, key := range []string{"a", "b", "c", "a", "d", "b"} {
		a.Thread(key).Put("shared", fmt.Sprintln("version", i))
	}
	plan := a.Plan(everything())
	result := a.Apply(everything(), rig.PlanID(plan.PlanID))
	check.Equal(t, result.FailedTotal, 0)
	check.Equal(t, result.Plan.Totals.Threads, 4)
	check.Equal(t, r.File("work/shared"), "original\n")

	back := rig.Revert(result.RewindEntryID)
	back.Threads = wire.AllThreads
	a.Apply(back)
	check.Equal(t, r.File("work/shared"), "version 5\n")
	a.Apply(everything())
	check.Equal(t, r.File("work/shared"), "original\n")
}

func TestHeldCallsWaitAfterARefusalAndABusyThreadDelaysNoOther(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	busy, idle := a.Thread("busy"), a.Thread("idle")
	busy.Call("mail", "{}")
	busy.Begin("hang")
	idle.Call("mail", "{}")
	move(idle, "1", "wrong")

	_, err := idle.Try(rig.Revert("run:9"))
	check.Contains(t, fault.Explain(err), "1 held call will leave from")
	check.Equal(t, time.Until(idle.Effects()[0].Due) > 4*time.Minute, true)

	ended := make(chan journal.Result)
	go func() {
		result, _ := a.Try(everything(rig.Compensate))
		ended <- result
	}()
	check.Eventually(t, "the idle thread is dealt with", func() bool { return b.of("1") == "home" })
	check.Equal(t, idle.Statuses()[0], "cancelled")
	check.Equal(t, time.Until(busy.Effects()[0].Due) > 4*time.Minute, true)
	busy.Interrupt()
	check.Equal(t, (<-ended).FailedTotal, 0)
	check.Equal(t, busy.Statuses(), []string{"cancelled"})
}

func TestACallThatWaitedMeetsTodaysGuards(t *testing.T) {
	t.Parallel()
	for name, waits := range map[string]string{"for approval": "approval: true", "held": "hold: 1h"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			a := r.Deploy("shop", rig.Shop{Charge: waits}.Manifest())
			event := a.Send(`call charge {"order":"A","amount":9000}`)
			r.Settle()
			r.Deploy("shop", rig.Shop{Charge: waits + ", max_total_per_day: {amount: 100}"}.Manifest())
			if name == "held" {
				check.Equal(t, check.Must(a.Act(r.Release, 0))(t).Status, "failed")
			} else {
				a.Approve()
				check.Contains(t, a.Wait(event).Response, "max_total_per_day")
			}
			check.Empty(t, r.Outside().Saw("/charge"))
		})
	}
}

func TestTheReverseOfACallThatChangedNothingOverwritesNobody(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	move(a, "1", "home")
	check.Equal(t, verdicts(a.Apply(rig.Undo(1), rig.Compensate).Compensations), []string{"compensated"})

	move(a, "1", "wrong")
	move(a, "1", "wrong")
	b.addresses.Store("1", "corrected")
	a.Apply(rig.Undo(2), rig.Compensate)
	check.Equal(t, b.of("1"), "corrected")

	a.Apply(rig.Redo())
	check.Equal(t, a.Statuses(), []string{"compensated", "done", "done"})
}

func TestARecordIsNotRemovedAheadOfAnotherThreadsUpdate(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	b, a := newBook(r), r.Deploy("shop", addressBook)
	r.Outside().Answer("/add", http.StatusOK, `{"id":"7"}`)
	a.Thread("ann").Call("add", `{}`)
	move(a.Thread("bo"), "7", "wrong")
	check.Mentions(t, a.Thread("ann").Plan(rig.Undo(1), rig.Compensate).Warnings, "later touched the same thing")
	b.addresses.Store("7", "corrected")
	a.Apply(everything(rig.Compensate))
	check.Empty(t, r.Outside().Saw("/remove"))
}

func TestARevertAcrossThreadsCountsWhatWasPruned(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	_, a := newBook(r), r.Deploy("shop", addressBook)
	move(a.Thread("ann"), "1", "old")
	move(a.Thread("ann"), "2", "new")
	check.Must(r.Prune(r.Ctx, "shop", service.PruneOptions{KeepRuns: 1}))(t)
	check.Mentions(t, a.Plan(everything(rig.Compensate)).Warnings, "1 effect standing")
	check.Equal(t, review.OfResult("shop", a.Apply(everything(rig.Compensate)), time.Now()).Outcome, review.Partial)
}

func TestOncePerMeetsARerunAndAnErasure(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Deploy("shop", addressBook+`      pay: {once_per: "{{args.id}}", request: {url: $OUTSIDE/pay, json: {}}, compensate: {tool: restore, args: {id: a, address: b}}}
      greet: {once_per: "{{args.id}}", hold: 1h, request: {url: $OUTSIDE/greet, json: {}}}
`)
	a.Call("pay", `{"id":"1"}`)
	check.Mentions(t, a.Plan(rig.Undo(1), rig.Compensate, rig.Rerun).Warnings, "once_per refuses a second pay")

	a.Thread("ann").Call("greet", `{"id":"1"}`)
	check.Must(r.Core.Erase(r.Ctx, "shop/ann", "test", true))(t)
	check.Contains(t, a.Thread("bo").Call("greet", `{"id":"1"}`), "scheduled")
}
