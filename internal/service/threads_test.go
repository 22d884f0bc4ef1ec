package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/journal"
)

const desk = `workspace: "./work/{{thread}}"
plugins:
  - {wasm: 'builtin:files', files: write}
  - wasm: builtin:http
    http: [$OUTSIDE/]
    tools:
      mail: {hold: 1h, request: {url: $OUTSIDE/mail, json: {}}}
      pay: {request: {url: $OUTSIDE/pay, json: {}}}
      ask: {approval: true, request: {url: $OUTSIDE/ask, json: {}}}
`

func TestAnExportHasEveryThreadWithItsHeldCalls(t *testing.T) {
	t.Parallel()
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		a := r.Deploy("desk", desk)
		a.Say("set owner to agent")
		for _, key := range []string{"ann", "Bo / 2"} {
			a.Thread(key).Put("note", "the same in both")
			a.Thread(key).Call("mail", `{}`)
		}
		a.Thread("ann").Say("set owner to ann")

		copied := a.CopyTo(r, "copy")
		check.Equal(t, slices.Sorted(slices.Values(copied.Threads(service.ThreadQuery{}))), []string{"Bo / 2", "ann"})
		check.Equal(t, copied.State(), `{"owner":"agent"}`)
		check.Equal(t, copied.Thread("ann").State(), `{"owner":"ann"}`)
		check.Equal(t, copied.Statuses(), []string{"held", "held"})
		check.Equal(t, copied.Thread("ann").Status().State, record.Suspended)
		usage := func(name string) []service.DayUsage { return check.Must(r.Usage(r.Ctx, name, 0))(t) }
		check.Equal(t, usage("copy"), usage("desk"))

		copied.Resume()
		check.Equal(t, copied.Thread("ann").Status().State, record.Running)
		check.Equal(t, check.Must(copied.Act(r.Release, 0))(t).Status, "done")
		check.Equal(t, a.Statuses(), []string{"held", "held"})

		check.Equal(t, r.File("data/forks/copy/ann/note"), "the same in both")
		copied.Thread("ann").Apply(rig.Revert("run:1"))
		check.Equal(t, r.File("data/forks/copy/ann/note"), rig.Absent)
		check.Equal(t, r.File("work/ann/note"), "the same in both")
	})
}

func TestAThreadThatBecomesAnAgentKeepsItsFiles(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	ann := r.Deploy("desk", desk).Thread("ann")
	ann.Put("note", "ann's")
	check.Contains(t, ann.CopyTo(r, "copy").Call("read_file", `{"path":"note"}`), "ann's")
	fork := check.Must(ann.Fork(service.ForkOptions{Name: "fork"}))(t)
	check.Contains(t, fork.Call("read_file", `{"path":"note"}`), "ann's")
}

func TestAnImportThatFailsInAThreadLeavesNothing(t *testing.T) {
	t.Parallel()
	from, to := rig.New(t), rig.New(t)
	a := from.Deploy("desk", "")
	a.Thread("ann").Say("hello")
	a.Thread("bo").Say("hello")
	export := a.Export().String()
	for _, damaged := range []string{
		strings.Replace(export, `"thread":"bo"`, `"thread":"ann"`, 1),
		strings.Replace(export, `"thread":"bo"`, `"thread":""`, 1),
		strings.Replace(export, `{"again":{"hash":"`, `{"again":{"hash":"0`, 1),
		export[:len(export)-200],
	} {
		check.Fails(t, fault.InvalidField)(to.Import(to.Ctx, strings.NewReader(damaged), ""))
		check.Empty(t, check.Must(to.Processes(to.Ctx))(t))
	}
	check.Must(to.Import(to.Ctx, strings.NewReader(export), ""))(t)
	check.Equal(t, to.Agent("desk/bo").Roles(), []string{"user", "assistant"})
}

func TestAForkHasTheThreadsAsTheyWere(t *testing.T) {
	t.Parallel()
	for manifest, note := range map[string]string{desk: "ann/note", rig.Files: "note"} {
		r := rig.New(t)
		a := r.Deploy("desk", manifest)
		a.Thread("ann").Say("set k to 1")
		a.Thread("ann").Put("note", "then")
		then := time.Now().Format(time.RFC3339Nano)
		a.Thread("late").Put("note", "late")
		a.Thread("ann").Say("set k to 2")
		a.Thread("ann").Put("note", "now")

		past := check.Must(a.Fork(service.ForkOptions{Name: "past", Target: then}))(t)
		check.Equal(t, past.Threads(service.ThreadQuery{}), []string{"ann"})
		check.Equal(t, past.Thread("ann").State(), `{"k":1}`)
		check.Equal(t, r.File("data/forks/past/"+note), "then")
		past.Thread("ann").Put("note", "forked")
		check.Equal(t, r.File("data/forks/past/"+note), "forked")
		check.Equal(t, r.File("work/"+note), "now")
		past.Thread("ann").Call("pay", `{}`)
		check.Empty(t, r.Outside().Requests())

		present := check.Must(a.Fork(service.ForkOptions{Name: "present"}))(t)
		check.Equal(t, present.Thread("ann").State(), `{"k":2}`)
		check.Equal(t, present.Thread("late").Roles(), a.Thread("late").Roles())
	}
}

func TestAnAgentAnswersForWhatWaitsInItsThreads(t *testing.T) {
	t.Parallel()
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		a := r.Deploy("desk", desk)
		ann, bo := a.Thread("ann"), a.Thread("bo")
		a.Call("pay", `{}`)
		ann.Call("mail", `{}`)
		ann.Call("pay", `{}`)
		ann.Apply(rig.Undo(1))
		check.Equal(t, a.Statuses(), []string{"done", "held", "needs_compensation"})
		own := check.Must(r.Effects(r.Ctx, "desk", service.EffectQuery{Before: a.Status().LastSeq}))(t)
		check.Equal(t, len(own), 1)

		ann.Send("call ask {}")
		bo.Send("call ask {}")
		annAsks, boAsks := ann.Approval().ID, bo.Approval().ID
		for _, thread := range []rig.Agent{ann, bo} {
			check.Must(thread.Post(agent.Message{Text: "hello", EventID: "twice"}))(t)
		}
		once := bo.Send("hello")
		check.Equal(t, a.Status().InThreads, journal.Backlog{Queued: 3, Held: 1, OpenEffects: 1})

		check.Fails(t, fault.InvalidField)(nil, r.Drop(r.Ctx, "desk", "twice", ""))
		check.OK(t, r.Drop(r.Ctx, "desk", once, ""))
		var queued []string
		for _, e := range check.Must(r.Queue(r.Ctx, "desk", 0))(t) {
			queued = append(queued, e.Thread+" "+e.EventID)
		}
		check.Equal(t, queued, []string{"ann twice", "bo twice"})

		check.Fails(t, fault.NotFound)(nil, r.Approve(r.Ctx, "desk/bo", annAsks, service.Settlement{}))
		check.OK(t, r.Approve(r.Ctx, "desk", annAsks[:8], service.Settlement{}))
		check.OK(t, r.Deny(r.Ctx, "desk", boAsks, service.Settlement{}))
		r.Settle()
		check.Equal(t, len(r.Outside().Saw("/ask")), 1)
		check.Empty(t, bo.Effects())
	})
}

func TestPruneAndVerifyCoverThreads(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Deploy("desk", "")
	for i := range 6 {
		a.Thread(fmt.Sprint("t", i%2)).Say("hello")
	}
	check.Equal(t, check.Must(r.Prune(r.Ctx, "desk/t0", service.PruneOptions{KeepRuns: 2}))(t).Runs, 1)
	pruned := check.Must(r.Prune(r.Ctx, "desk", service.PruneOptions{KeepRuns: 1}))(t)
	check.Equal(t, []int64{pruned.Runs, pruned.Threads}, []int64{3, 2})

	r.Damaged = true
	check.OK(t, r.Core.Store.Write(r.Ctx, "desk/t1", func(tx *journal.Tx) error {
		tx.P.Queued++
		return nil
	}))
	report := check.Must(r.Verify(r.Ctx, "desk"))(t)
	check.Equal(t, report.Problems, []string{`in "desk/t1": 0 events wait, and the process counts 1`})
	check.Equal(t, len(report.Threads), 2)
	check.Empty(t, report.Own().Problems)
}
