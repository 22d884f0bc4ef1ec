package tools_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

const ownOrders = `plugins:
  - wasm: builtin:http
    http: [{url: $OUTSIDE/}]
    tools:
      get_order: {request: {url: "$OUTSIDE/order?id={{args.order}}"}}
      refund:
        request: {url: $OUTSIDE/refund, json: {order: "{{args.order}}", for: "{{metadata.email || thread}}"}}
        before: {tool: get_order, args: {id: "{{args.order}}"}}
        require: {before.body.customer: "{{thread}}"}
`

func TestRequireTiesACallToTheCallersOwnRecord(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Outside().On("/order", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, map[string]string{"A": `{"customer":"ada"}`, "B": `{"customer":"bo"}`, "C": `{}`}[req.URL.Query().Get("id")])
	})
	a := r.Deploy("shop", strings.Replace(ownOrders, `args: {id:`, `args: {order:`, 1))
	for _, args := range []string{`{"order":"B"}`, `{"order":"C"}`, `{"order":"B","thread":"bo","before":{"body":{"customer":"ada"}}}`} {
		check.Contains(t, a.Thread("ada").Call("refund", "%s", args), "failed: ")
	}
	check.Contains(t, a.Call("refund", `{"order":"A"}`), "(require)")
	check.Empty(t, r.Outside().Saw("/refund"))
	a.Thread("ada").Call("refund", `{"order":"A"}`)
	check.Contains(t, r.Outside().Bodies("/refund")[0], `"for":"ada"`)
}

func TestAReadOrAReverseThatDoesNotFitItsToolIsRefusedEarly(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	_, err := r.DeployText("shop", r.Manifest("shop", ownOrders))
	check.Contains(t, fault.Explain(err), `the before of refund gives get_order the argument "id", which it does not take`)
	_, err = r.DeployText("shop", r.Manifest("shop", strings.Replace(ownOrders, `args: {id: "{{args.order}}"}`, `args: {order: "{{args.ordr}}"}`, 1)))
	check.Contains(t, fault.Explain(err), "refers to {{args.ordr}}", `Did you mean "order"?`)
	d := check.Must(r.DeployText("shop", r.Manifest("shop", rig.Shop{}.Manifest())))(t)
	check.Equal(t, d.Unguarded(), []string{"mail"})
}

func TestAnAlarmCountsAcrossThreadsAndLeadsToTheSpree(t *testing.T) {
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		a := r.Deploy("shop", rig.Shop{Charge: "alarm: {calls: 2, per: 1h}"}.Manifest())
		a.Thread("a").Call("charge", `{"order":"1"}`)
		a.Thread("b").Say("hello")
		a.Thread("b").Call("charge", `{"order":"2"}`)
		a.Thread("c").Send(`call charge {"order":"3"}`)
		a.Thread("c").Approval()
		check.Equal(t, r.Heard("tool.alarm").Tool, "charge")
		check.Equal(t, a.Status().Alarms[0].Tool, "charge")
		check.Equal(t, len(r.Outside().Saw("/charge")), 2)

		check.Must(r.ClearAlarm(r.Ctx, "shop", "charge", service.Settlement{}))(t)
		a.Thread("d").Call("charge", `{"order":"4"}`)
		check.Equal(t, len(r.Outside().Saw("/charge")), 3)
		check.Empty(t, a.Status().Alarms)
	})
}
