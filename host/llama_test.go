package host_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

const llamaManifest = `name: shop
model: openai:local
model_options: {base_url: %q, api_key: none, max_tokens: 80, temperature: 0}
instructions: You quote prices.
world: {discount_pct: 10, list_prices: {kettle: 40, toaster: 60}}
context: {tool_history: true}
budget: {max_llm_turns_per_run: 4}
plugins: [{wasm: %q, state: write}]
`

// TestLlamaCallsAToolIsRewoundAndGoesOn needs a llama.cpp server: see docs/models.md.
// Nothing forces the call, and only the tool can write last_offer.
func TestLlamaCallsAToolIsRewoundAndGoesOn(t *testing.T) {
	address := os.Getenv("UNSTITCH_TEST_LLAMA_URL")
	if address == "" {
		t.Skip("UNSTITCH_TEST_LLAMA_URL is not set")
	}
	manifest := fmt.Sprintf(llamaManifest, address, testwasm.Build(t, "../examples/pricing/quotes"))
	w := newWorld(t)
	// A model on one core needs longer than a script does.
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	w.ctx = ctx
	check.Must(w.Deploy(ctx, w.write("shop.agent", manifest), host.StartOptions{}))(t)
	a := w.process("shop")
	quote := func(product string) string {
		run := a.say("Please quote the product " + product + ".")
		t.Logf("run %d is %s: %q %s\nstate: %s", run.Number, run.Status, run.Response, run.Error, a.state())
		check.Equal(t, run.Status, "completed")
		return run.Response
	}

	before := a.state()
	check.Contains(t, quote("kettle"), "36")
	check.Contains(t, a.state(), `"last_offer":{"product":"kettle","price":36}`)

	a.apply(host.Rewind("run:1"))
	check.Equal(t, a.state(), before)
	check.Equal(t, a.status().Messages, 0)

	reply := quote("toaster")
	check.Contains(t, reply, "54")
	check.Lacks(t, reply, "36")
	check.Contains(t, a.state(), `"last_offer":{"product":"toaster","price":54}`)
}
