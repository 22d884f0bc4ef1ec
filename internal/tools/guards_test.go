package tools_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestLimitsAreNeverRewound(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("shop", rig.Shop{Charge: `once_per: "{{args.order}}", max_per_day: 2`}.Manifest())
	s.Answer("/charge", http.StatusPaymentRequired, "")
	a.Call("charge", `{"order":"A"}`)
	s.On("/charge", nil)
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "done")
	a.Apply(rig.Rewind("run:1"), rig.Compensate)
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "once_per")
	check.Contains(t, a.Call("charge", `{"order":"B","Order":"A"}`), "a key twice")
	check.Contains(t, a.Call("charge", `{"order":"B"}`), "done")
	check.Contains(t, a.Call("charge", `{"order":"C"}`), "max_per_day")
	check.Equal(t, len(s.Saw("/charge")), 3)

	a.Say(`calls [{"tool":"mail","args":{"text":"1"}},{"tool":"mail","args":{"text":"2"}},{"tool":"mail","args":{"text":"3"}}]`)
	check.Equal(t, s.Bodies("/mail"), []string{"text=1", "text=2"})
	check.Contains(t, r.Prompt().Turns[0].Results[2].Content, "max_irreversible_per_run")
	r.Heard("budget.exceeded")
}

func TestApproval(t *testing.T) {
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	a := r.Deploy("shop", rig.Shop{Charge: "approval: {above: {amount: 50}}"}.Manifest())
	check.Contains(t, a.Call("charge", `{"amount":50}`), "done")
	charge := func(args string) (eventID string) {
		eventID = a.Send("call charge " + args)
		check.Equal(t, string(a.Approval().Args), args)
		return eventID
	}

	approved := charge(`{"amount":50.01}`)
	id := a.Approval().ID
	r.Restart()
	check.Fails(t, fault.NotFound)(nil, r.Approve(r.Ctx, "shop", "00000000", service.Settlement{}))
	check.OK(t, r.Approve(r.Ctx, "shop", id, service.Settlement{}))
	check.Contains(t, a.Wait(approved).Response, "done")

	denied := charge(`{"amount":"1"}`)
	a.Signal("deny", fmt.Sprintf(`{"id":%q,"actor":"ops","note":"Too much."}`, a.Approval().ID))
	check.Contains(t, a.Wait(denied).Response, "denied by ops. Too much.")

	interrupted := charge(`{"amount":99}`)
	a.Apply(rig.Undo(1), rig.Interrupt)
	check.Equal(t, a.Wait(interrupted).ErrorType, "interrupted")

	r.Deploy("shop", rig.Shop{Charge: "approval: {timeout: 200ms}"}.Manifest())
	check.Contains(t, a.Call("charge", `{"amount":1}`), "denied by timeout")
	check.Equal(t, len(r.Outside().Saw("/charge")), 2)
}

func TestGuardsTheModelCannotTalkRound(t *testing.T) {
	t.Parallel()
	s := rig.NewOutside(t)
	r := rig.Served(t, rig.Options{Secrets: map[string]string{"PAY_URL": s.URL + "/t0ken-9f8e7d"}})
	a := r.Deploy("p", `plugins:
  - wasm: builtin:http
    http: ["${PAY_URL}/v1/"]
    tools:
      refund:
        request: {url: "${PAY_URL}/v1/refunds", form: {customer: "{{metadata.customer}}", amount: "{{args.amount}}", meta: "{{args.meta}}"}}
        max_total_per_day: {amount: 0.3}`)
	refund := func(args string) string {
		message := agent.Message{Text: "call refund " + args, Metadata: json.RawMessage(`{"customer":"c_1"}`)}
		return a.Wait(check.Must(a.Post(message))(t)).Response
	}
	check.Contains(t, a.Call("refund", `{"amount":0.1,"customer":"c_2"}`), "{{metadata.customer}} has no value")
	check.Contains(t, refund(`{"amount":0.1,"meta":{"a":"b","c":null,"d":[1]}}`), "done")
	for _, amount := range []string{"-5", `"0.1"`, "1e999999999", "0.21"} {
		check.Contains(t, refund(`{"amount":`+amount+`}`), "failed")
	}
	check.Contains(t, refund(`{"amount":0.2,"meta":null}`), "done")
	a.Apply(rig.Undo(1))
	check.Contains(t, refund(`{"amount":0.01}`), "max_total_per_day")
	check.Equal(t, s.Bodies("/t0ken-9f8e7d/v1/refunds"), []string{
		"amount=0.1&customer=c_1&meta%5Ba%5D=b&meta%5Bd%5D%5B0%5D=1",
		"amount=0.2&customer=c_1",
	})
	check.Equal(t, a.Effects()[0].Description, "POST ${PAY_URL}/v1/refunds")
	check.Lacks(t, a.Export().String(), "t0ken")
}

func TestLimitsHoldAcrossThreadsThatRace(t *testing.T) {
	t.Parallel()
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		a := r.Deploy("p", `plugins:
  - wasm: builtin:http
    http: [$OUTSIDE/]
    tools:
      once: {request: {url: $OUTSIDE/once, json: {by: "{{thread}}"}}, once_per: "{{args.order}}"}
      capped: {request: {url: $OUTSIDE/capped, json: {by: "{{thread}}"}}, max_total_per_day: {amount: 30}}
budget: {max_runs_per_day: 10}`)
		var racing sync.WaitGroup
		for i := range 12 {
			racing.Go(func() {
				_, err := a.Thread(fmt.Sprint(i)).Ask(`calls [{"tool":"once","args":{"order":"A"}},{"tool":"capped","args":{"amount":10}}]`)
				if err != nil {
					t.Error(err)
				}
			})
		}
		racing.Wait()

		statuses := map[string]int{}
		for query := (service.RunsQuery{AllThreads: true, Limit: 5}); ; {
			runs := check.Must(r.Runs(r.Ctx, "p", query))(t)
			if len(runs) == 0 {
				break
			}
			for _, run := range runs {
				statuses[run.Status]++
			}
			query.Before = runs[0].Cursor
		}
		check.Equal(t, statuses, map[string]int{"completed": 10, "failed": 2})
		check.Equal(t, len(r.Outside().Saw("/capped")), 3)
		once := check.Must(r.Effects(r.Ctx, "p", service.EffectQuery{AllThreads: true, Tool: "once", Limit: 1}))(t)
		check.Equal(t, r.Outside().Bodies("/once"), []string{fmt.Sprintf(`{"by":%q}`, once[0].Thread)})
	})
}

func TestNoToolRunsOnRedactedText(t *testing.T) {
	t.Parallel()
	const config = "key = " + modeltest.Key + "\nport = 1\n"
	const refusal = "stands for a secret"
	r := rig.Served(t)
	r.Write("work/config", config)

	// Until a secret has been taken out of something, the mark is only text.
	a := r.Deploy("a", rig.Files)
	a.Put("notes", "[REDACTED]")
	check.Equal(t, r.File("work/notes"), "[REDACTED]")

	shown := resultShown(r, a, "read_file", `{"path":"config"}`)
	check.Equal(t, shown, "key = [REDACTED]\nport = 1\n")
	check.Contains(t, a.Call("write_file", `{"path":"config","content":%q}`, shown), refusal)
	check.Contains(t, r.Deploy("b", rig.Files).Call("write_file", `{"path":"config","content":%q}`, config+"more"), refusal)
	instructed := r.Deploy("c", rig.Files+"\ncontext: {instruction_files: [config]}")
	check.Contains(t, instructed.Call("write_file", `{"path":"config","content":%q}`, shown), refusal)
	a.Call("edit_file", `{"path":"config","old":"port = 1","new":"port = 2"}`)
	check.Equal(t, r.File("work/config"), strings.Replace(config, "port = 1", "port = 2", 1))
}
