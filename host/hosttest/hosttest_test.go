package hosttest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/host/hosttest"
)

const (
	support = "testdata/support.agent"
	script  = `
rules:
  - when: {event: 'refund (?P<order>\S+)'}
    call:
      - {tool: refund, args: {order: "{{match.order}}"}}
      - {tool: update_state, args: {key: refunds, value: 1}}
      - {tool: write_file, args: {path: notes/log.txt, content: "refunded {{match.order}}"}}
  - when: {event: overload}
    error: the model is down
  - reply: "run {{run}}"
`
)

var secrets = map[string]string{"PAY_KEY": "sk-test-4417"}

func TestUndoneRefund(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 2)
	pay := http.NewServeMux()
	pay.HandleFunc("POST pay.example.com/v1/refunds", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.Header.Get("Authorization") + " " + string(body)
		_, _ = io.WriteString(w, `{"id": "re_1"}`)
	})
	agent := hosttest.Start(t, support, hosttest.Options{
		Script: script, Transport: hosttest.Handler(pay), Secrets: secrets,
		Files: fstest.MapFS{"policy.md": {Data: []byte("Be kind.")}},
	})

	if run := agent.Ask("refund A-17"); run.Response != "run 1" {
		t.Errorf("the reply is %q", run.Response)
	}
	if len(requests) != 1 {
		t.Fatalf("the service saw %d requests, after:\n%s", len(requests), agent.LastPrompt())
	}
	if got := <-requests; got != `Bearer sk-test-4417 {"order":"A-17"}` {
		t.Errorf("the service saw %s", got)
	}
	prompt := agent.LastPrompt()
	if len(agent.Prompts()) != 2 || len(prompt.Calls) != 3 || !strings.Contains(prompt.Calls[0].Result, "re_1") ||
		!slices.Contains(prompt.Tools, "refund") || !strings.HasPrefix(prompt.System, "You settle complaints.") {
		t.Errorf("the last of %d prompts is %#v", len(agent.Prompts()), prompt)
	}
	expect(t, agent, "1", "done", map[string]string{"policy.md": "Be kind.", "notes/log.txt": "refunded A-17"})

	agent.Apply(host.Undo(1))
	expect(t, agent, "0", "needs_compensation", map[string]string{"policy.md": "Be kind."})
	agent.Ask("hello")
	if prompt := agent.LastPrompt(); strings.Contains(prompt.String(), "A-17") || prompt.Run != 2 ||
		!slices.Equal(prompt.Messages, []hosttest.Message{{Role: "user", Content: "hello"}}) {
		t.Errorf("after the undo, the prompt is:\n%s", prompt)
	}
	if _, err := os.Stat("testdata/work"); err == nil {
		t.Error("the manifest's own workspace was made")
	}
}

func expect(t *testing.T, agent *hosttest.Agent, refunds, status string, files map[string]string) {
	t.Helper()
	if got := agent.State()["refunds"]; got != refunds {
		t.Errorf("refunds is %s, want %s", got, refunds)
	}
	if got := agent.Effects(); len(got) != 1 || got[0].Status != status {
		t.Errorf("the effects are %+v, want one that is %s", got, status)
	}
	if got := agent.Files(); !maps.Equal(got, files) {
		t.Errorf("the files are %q, want %q", got, files)
	}
}

func TestAgentsOfOneManifestAreApart(t *testing.T) {
	t.Parallel()
	first := hosttest.Start(t, support, hosttest.Options{Script: script})
	second := hosttest.Start(t, support, hosttest.Options{Script: script})

	response, err := http.Post(second.Webhooks[0], "application/json", strings.NewReader(`{"ticket": 7}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var accepted struct {
		EventID string `json:"event_id"`
	}
	if err := json.NewDecoder(response.Body).Decode(&accepted); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Host.Wait(t.Context(), second.Name, accepted.EventID); err != nil {
		t.Fatal(err)
	}
	if prompt := second.LastPrompt().String(); !strings.Contains(prompt, `"ticket"`) {
		t.Errorf("the prompt lacks the payload:\n%s", prompt)
	}
	if len(first.Prompts()) != 0 || first.Workspace == second.Workspace {
		t.Errorf("the other agent has %d prompts, and the workspace %s", len(first.Prompts()), first.Workspace)
	}
}

// witness keeps the failures that the kit reports.
type witness struct {
	testing.TB
	mu       sync.Mutex
	failures []string
}

func (w *witness) Errorf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *witness) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

func TestMistakesFailTheTest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, ask, want string }{
		"no script":     {"", "", "set Options.Script"},
		"a bad script":  {"rules: [{replay: hi}]", "", "replay"},
		"no transport":  {script, "refund A-17", "nothing answers POST pay.example.com/v1/refunds"},
		"a failing run": {script, "overload", "run 1 failed: the model is down"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := &witness{TB: t}
			var test sync.WaitGroup
			test.Go(func() { hosttest.Start(w, support, hosttest.Options{Script: c.script, Secrets: secrets}).Ask(c.ask) })
			test.Wait()
			if len(w.failures) == 0 || !strings.Contains(w.failures[0], c.want) {
				t.Errorf("the failures are %q, want %q", w.failures, c.want)
			}
		})
	}
}
