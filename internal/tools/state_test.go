package tools_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestAToolCallIsATransaction(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "context: {state_tool: true, writable_keys: [k]}\nplugins: [{wasm: $KIT, state: write, limits: {timeout: 1s}}]")
	for call, want := range map[string]string{
		`set {"key":"k","value":1,"then":"trap"}`:       "failed",
		`set {"key":"k","value":1,"then":"fail"}`:       "failed",
		`set {"key":"k","value":1,"then":"loop"}`:       "failed",
		`var_set {"key":"k","value":"1","then":"trap"}`: "failed",
		`update_state {"key":"other","value":1}`:        `"other" is not writable`,
		`update_state {"value":1}`:                      "key",
		`update_state {"key":`:                          "not valid JSON",
		`undo_http {}`:                                  "there is no tool",
		`http {"url":"` + r.Outside().URL + `"}`:        "grant",
	} {
		check.Contains(t, a.Say("call "+call).Response, "failed: ", want)
	}
	check.Empty(t, a.Entries("context_update"))
	check.Fails(t, fault.WriteDenied)(r.SetState(r.Ctx, "p", map[string]json.RawMessage{"k": []byte("1"), "other": []byte("2")}, ""))
	check.Equal(t, a.State(), "{}")
}

func TestACallDoesNotLoseAnOperatorsWrite(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("p", "plugins: [{wasm: $KIT, state: write, http: [$OUTSIDE/]}]")
	s.On("/meanwhile", func(http.ResponseWriter, *http.Request) {
		s.On("/meanwhile", nil)
		if _, err := r.SetState(r.Ctx, "p", map[string]json.RawMessage{"k": []byte("100")}, "ops"); err != nil {
			t.Error(err)
		}
	})
	a.Call("add", `{"key":"k","via":"%s/meanwhile"}`, s.URL)
	check.Equal(t, a.State(), `{"k":101}`)
}
