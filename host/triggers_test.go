package host_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/trigger"
)

// post sends a body to the process's first webhook.
func (a process) post(body string, header http.Header) (status int, eventID string) {
	a.t.Helper()
	req := check.Must(http.NewRequestWithContext(a.ctx, http.MethodPost, a.status().Webhooks[0], strings.NewReader(body)))(a.t)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	check.OK(a.t, err)
	defer func() { _ = resp.Body.Close() }()
	var accepted struct {
		EventID string `json:"event_id"`
	}
	check.OK(a.t, json.NewDecoder(resp.Body).Decode(&accepted))
	return resp.StatusCode, accepted.EventID
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "context: {conversation_history: false}\ntriggers: [{type: webhook, webhook_path: /in, webhook_port: 0, hmac_secret: '${PAY_KEY}'}]")
	post := func(body, key string) (eventID string) {
		_, eventID = a.post(body, http.Header{trigger.SignatureHeader: {trigger.Sign(rig.PayKey, []byte(body))}, "Idempotency-Key": {key}})
		return eventID
	}
	first := post(`{"customer":"one"}`, "a")
	check.Equal(t, post(`{"customer":"one"}`, "a"), first)
	check.Equal(t, a.wait(post(`{"customer":"two"}`, "b")).Number, 2)
	prompt := w.prompt()
	check.Equal(t, len(prompt.Messages), 1)
	check.Contains(t, prompt.Messages[0].Content, "untrusted")
	check.Lacks(t, prompt.System()+prompt.Messages[0].Content, `"one"`)

	w.restart()
	check.Equal(t, post(`{"customer":"one"}`, "a"), first)
	check.Equal(t, a.status().Runs, 2)
	check.Equal(t, a.status().Queued, 0)
}

func TestGitHubsTypeOfEventReachesTheModel(t *testing.T) {
	t.Parallel()
	const body = `{"ref":"v1","ref_type":"tag"}`
	w := newWorld(t)
	a := w.deploy("p", "triggers: [{type: webhook, webhook_port: 0, signature_scheme: github, hmac_secret: '${PAY_KEY}', events: [delete]}]")
	for event, want := range map[string]int{"create": http.StatusOK, "delete": http.StatusAccepted} {
		status, _ := a.post(body, http.Header{"X-Hub-Signature-256": {trigger.Sign(rig.PayKey, []byte(body))}, "X-Github-Event": {event}})
		check.Equal(t, status, want)
	}
	w.heard("run.completed")
	check.Contains(t, w.prompt().Messages[0].Content, "Event type: delete\n"+body)
}

func TestAWebhookAndAWorkspaceForEachThread(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", `workspace: "./work/{{thread}}"
plugins: [{wasm: "builtin:files", files: write}]
triggers: [{type: webhook, webhook_port: 0, thread: "c-{{payload.customer.id}}"}]`)
	for body, want := range map[string]int{
		`{"customer":{"id":7}}`:    http.StatusAccepted,
		`{"customer":{}}`:          http.StatusUnprocessableEntity,
		`{"customer":{"id":null}}`: http.StatusUnprocessableEntity,
	} {
		status, _ := a.post(body, http.Header{"Content-Type": {"application/json"}})
		check.Equal(t, status, want)
	}
	a.thread("c-7").put("f", "seven")
	hostile := a.thread("../..")
	hostile.put("f", "dots")
	check.Equal(t, w.file("work/c-7/f"), "seven")
	check.Equal(t, filepath.Dir(hostile.status().Workspace), filepath.Join(w.dir, "work"))

	check.Must(w.Delete(w.ctx, "p/c-7", host.DeleteOptions{}))(t)
	check.Equal(t, w.file("work/c-7/f"), rig.Absent)
	left := check.Must(w.Threads(w.ctx, "p", host.ThreadQuery{}))(t)
	check.Equal(t, len(left), 1)
	check.Equal(t, left[0].Thread, "../..")
}

func TestCronDoesNotPileUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "triggers: [{type: cron, cron_expression: '@every 1s', cron_timezone: Europe/Berlin}]")
	a.until("a tick", func(s host.Status) bool { return s.Runs > 0 })
	a.suspend(host.ControlOptions{})
	var event record.Trigger
	check.OK(t, json.Unmarshal(a.entries("trigger_event")[0].Data, &event))
	schedule := w.temporal.ScheduleClient().GetHandle(w.ctx, a.workflowID()+":"+event.TriggerID)
	ticks := func() int { return check.Must(schedule.Describe(w.ctx))(t).Info.NumActions }
	from := ticks()
	check.Eventually(t, "more ticks", func() bool { return ticks() >= from+3 })
	check.Equal(t, a.status().Queued, 1)

	w.deploy("p", "")
	check.Eventually(t, "the schedule's end", func() bool {
		_, err := schedule.Describe(w.ctx)
		return err != nil
	})
}

func TestNotificationsAreSignedAndRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signatures := make(chan string, 9)
	w.outside.On("/hook", func(rw http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get(trigger.SignatureHeader)
		if len(w.outside.Saw("/hook")) == 1 {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	a := w.deploy("p", "notify: [{url: $OUTSIDE/hook, events: [process.rewound], secret: '${PAY_KEY}'}]")
	a.say("set k to 1")
	a.apply(host.Undo(1))
	<-signatures
	signature := <-signatures
	seen := w.outside.Saw("/hook")
	check.Equal(t, seen[1], seen[0])
	check.Equal(t, signature, trigger.Sign(rig.PayKey, []byte(seen[1].Body)))
	check.Contains(t, seen[1].Body, `"type":"process.rewound","severity":"warning","process_name":"p"`)
}
